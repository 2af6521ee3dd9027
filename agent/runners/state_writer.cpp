#include "agent/runners/state_writer.h"

#include "base/os/log.h"
#include "base/os/state_file.h"

namespace podkeeper::agent {
namespace {

// The worker is handed a share of a long queue, so that the disk does not wait for a busy loop after each file.
constexpr std::size_t kWaitingForEachHandedOver = 8;
constexpr std::size_t kMostHandedOver = 16;

}  // namespace

void StateWriter::write(const Path& path, Content content, Done done) {
  if (jobs_.insert_or_assign(path, Job{std::move(content), std::move(done)}).second) order_.push_back(path);
  hand_over();
}

void StateWriter::hurry(const Path& path) {
  if (std::erase(order_, path.native()) > 0) order_.push_front(path);
}

void StateWriter::remove(const Path& path) {
  const std::string inside = path.native() + "/";
  for (auto job = jobs_.lower_bound(inside); job != jobs_.end() && job->first.starts_with(inside);) {
    std::erase(order_, job->first);
    job = jobs_.erase(job);
  }
  write(path, nullptr);
}

void StateWriter::hand_over() {
  while (handed_over_ < kMostHandedOver && order_.size() > handed_over_ * kWaitingForEachHandedOver) start_next();
}

void StateWriter::start_next() {
  ++handed_over_;
  const Path path = order_.front();
  order_.pop_front();
  Job job = std::move(jobs_.extract(path).mapped());
  worker_.run(
      [path, text = job.content ? state_file_text(job.content()) : ""]() -> Result<void> {
        if (text.empty()) return remove_tree(path);
        if (auto made = make_directories(path.parent_path()); !made) return made;
        return write_durably(path, text);
      },
      [this, done = std::move(job.done)](const Result<void>& result) {
        if (result) last_success_ = monotonic_now();
        if (done) done(result);
        if (!done && !result) log::warn(result.error().message);
        --handed_over_;
        hand_over();
        if (idle() && on_idle_) on_idle_();
      });
}

}  // namespace podkeeper::agent
