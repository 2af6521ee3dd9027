#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "cli/commands/commands.h"

namespace podkeeper::cli {

// The coordinator of `podkeeper run`: a child that is started again if it dies, and ends with its parent.
class LocalCoordinator {
 public:
  // Returns once the child is ready, or has failed.
  explicit LocalCoordinator(const Arguments& arguments);
  LocalCoordinator(const LocalCoordinator&) = delete;
  ~LocalCoordinator();

 private:
  void supervise(const std::vector<std::string>& argv);
  bool run_once(const std::vector<std::string>& argv);
  Result<pid_t> start(const std::vector<std::string>& argv, int output);
  void note_tried();

  std::mutex mutex_;
  std::condition_variable changed_;
  pid_t child_ = 0;
  bool has_tried_ = false;
  bool is_ending_ = false;
  std::thread thread_;
};

}  // namespace podkeeper::cli
