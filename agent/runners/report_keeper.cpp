#include "agent/runners/report_keeper.h"

#include "base/json_fields.h"
#include "base/os/log.h"
#include "base/os/state_file.h"

namespace podkeeper::agent {
namespace {

constexpr Duration kSaveRetryDelay = 2s;
constexpr Duration kBootRetryDelay = 10s;

template <class T>
Result<void> read_if_stored(const Path& path, std::optional<T>& value) {
  const auto stored = read_state_file(path);
  if (!stored && stored.error().is(ErrorKind::kNewerFormat)) return stored.error();
  if (!stored && !stored.error().is_errno(ENOENT)) log::warn(stored.error().message);
  if (stored) value = from_json<T>(*stored);
  return {};
}

}  // namespace

Result<shutdown::History> read_history(const StateDir& state) {
  shutdown::History history;
  if (auto read = read_if_stored(state.shutdown_report(), history.report); !read) return read.error();
  if (auto read = read_if_stored(state.boot_record(), history.last_boot); !read) return read.error();
  return history;
}

void ReportKeeper::restore(shutdown::History history) {
  stored_ = std::move(history);
  boot_ = stored_.record_for(node_.facts().boot(wall_now()));
  if (stored_.last_boot && boot_.unclean == stored_.last_boot->boot)
    log::warn("the last stop was not a clean one; see `podkeeper shutdown report`");
}

const shutdown::Report* ReportKeeper::last_report() const {
  return node_.shutdown().report() == nullptr && stored_.report ? &*stored_.report : node_.shutdown().report();
}

void ReportKeeper::record_boot(std::optional<bool> runs_pods) {
  boot_.runs_pods = runs_pods.value_or(boot_.runs_pods);
  if (stored_.last_boot == boot_) return;
  stored_.last_boot = boot_;
  save_boot();
}

void ReportKeeper::save_boot() {
  writer_.write(
      node_.facts().state.boot_record(), [this] { return to_json(boot_); },
      [this](const Result<void>& saved) {
        if (!saved) boot_retry_.set(monotonic_now() + kBootRetryDelay);
      });
}

void ReportKeeper::save() {
  asked_at_ = monotonic_now();
  writer_.write(
      path_, [this] { return to_json(*node_.shutdown().report()); },
      [this, asked_at = asked_at_](const Result<void>& saved) {
        if (asked_at_ == asked_at) asked_at_.reset();
        note(saved);
        if (!saved) retry_.set(monotonic_now() + kSaveRetryDelay);
      });
  writer_.hurry(path_);
}

void ReportKeeper::stop_waiting() {
  if (asked_at_ && warning_.empty()) note(Error{"the disk of " + path_.parent_path().native() + " does not answer"});
}

void ReportKeeper::note(const Result<void>& saved) {
  const std::string warning =
      saved ? "" : "the shutdown is not on record, and a new agent would not know of it: " + saved.error().message;
  if (std::exchange(warning_, warning) != warning && !saved) log::warn(warning);
}

}  // namespace podkeeper::agent
