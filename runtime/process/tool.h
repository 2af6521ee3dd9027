#pragma once

#include <sys/types.h>

#include <functional>

#include "base/os/files.h"

namespace podkeeper::runtime {

inline constexpr const char* kSystemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

// Asked a few times a second whether to go on waiting for a program, which is killed if not.
using Supervisor = std::function<Result<void>()>;

// A program of the system, which dies with the thread that runs it.
struct Tool {
  std::vector<std::string> argv;
  std::string input;
  std::vector<std::string> environment;  // Beside PATH.
  std::string working_dir = "/";
  bool shows_output = false;  // On ours, instead of returning it.
  int kept_open = -1;
  Supervisor supervise;
  std::vector<int> tolerated_codes;  // They count as 0.
  bool outlives_us = false;
  std::string (*extract_error)(std::string_view errors) = nullptr;  // Instead of their first line.
};

// Blocks until it ends, and returns its output. If there is no such program, the error has the code ENOENT.
Result<std::string> run_tool(const Tool& tool);
// Empty if there is none.
Path find_tool(const std::string& name);

// For a child that spawn() has started. Returns its exit code.
Result<int> await_exit(pid_t child, const Supervisor& supervise);

// Standard streams that are files, so that neither side ever waits for the other.
Result<UniqueFd> memory_file(std::string_view content = "");
Result<std::string> read_from_start(const UniqueFd& file);

}  // namespace podkeeper::runtime
