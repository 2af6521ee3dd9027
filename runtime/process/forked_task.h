#pragma once

#include <functional>
#include <memory>

#include "base/os/files.h"

namespace podkeeper::runtime {

// Work that may block, done by a fork of the shim. Destruction kills it. A thread would not do: a process that has one
// cannot change its mount namespace.
class ForkedTask {
 public:
  // `work` has none of the shim's descriptors, and what it changes in memory is lost.
  static Result<std::unique_ptr<ForkedTask>> start(const std::function<Result<void>()>& work);

  ForkedTask(pid_t pid, UniqueFd answer) : pid_{pid}, answer_{std::move(answer)} {}
  ForkedTask(const ForkedTask&) = delete;
  ~ForkedTask();

  // Readable once it has ended.
  int fd() const { return answer_.get(); }
  // False until then. It is not to be asked again after that.
  Result<bool> check() const;

 private:
  pid_t pid_;
  UniqueFd answer_;
};

}  // namespace podkeeper::runtime
