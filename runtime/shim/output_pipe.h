#pragma once

#include <functional>

#include "base/os/files.h"

namespace podkeeper::runtime {

// The reading end of a pipe or a terminal that a child writes to.
class OutputPipe {
 public:
  using Sink = std::function<void(std::string_view)>;

  // Returns the end for the child.
  Result<UniqueFd> open(Sink sink);
  void adopt(UniqueFd reader, Sink sink);

  int fd() const { return reader_.get(); }
  // Reads at most 16 KiB, so that a flood of output delays no deadline. Returns the size read.
  std::size_t read();
  // Takes all that is in the pipe now.
  void drain();
  void close();

 private:
  UniqueFd reader_;
  Sink sink_;
};

}  // namespace podkeeper::runtime
