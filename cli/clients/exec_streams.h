#pragma once

#include <array>

#include "base/os/unique_fd.h"
#include "base/result.h"

namespace podkeeper::cli {

// The standard streams of a command that is to run in a container, and our ends of them.
struct Streams {
  std::array<UniqueFd, 3> theirs;
  UniqueFd input;  // A terminal is both this and the output.
  UniqueFd output;
  UniqueFd errors;
};

Result<Streams> open_pipes();
Result<Streams> open_terminal();

Result<std::array<UniqueFd, 2>> make_socket_pair();

}  // namespace podkeeper::cli
