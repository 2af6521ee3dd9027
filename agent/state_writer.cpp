#include "agent/state_writer.h"

#include "base/log.h"
#include "base/state_file.h"

namespace podkeeper::agent {

void StateWriter::write(const Path& path, Content content, Done done) {
  if (jobs_.insert_or_assign(path, Job{std::move(content), std::move(done)}).second) order_.push_back(path);
  if (!busy_) start_next();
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

void StateWriter::start_next() {
  busy_ = !order_.empty();
  if (!busy_) return on_idle_ ? on_idle_() : void();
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
        if (done) {
          done(result);
        } else if (!result) {
          log::warn(result.error().message);
        }
        start_next();
      });
}

}  // namespace podkeeper::agent
