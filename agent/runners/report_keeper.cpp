#include "agent/runners/report_keeper.h"

#include "base/json_fields.h"
#include "base/os/log.h"

namespace podkeeper::agent {
namespace {

constexpr Duration kSaveRetryDelay = 2s;

}  // namespace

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
