#include "runtime/shim/output_pipe.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

namespace podkeeper::runtime {

Result<UniqueFd> OutputPipe::open(Sink sink) {
  auto pipe = make_pipe();
  if (!pipe) return pipe.error();
  // Opening /dev/stdout is checked against this mode, whichever user the child has become.
  ::fchmod(pipe->writer.get(), 0622);
  adopt(std::move(pipe->reader), std::move(sink));
  return std::move(pipe->writer);
}

void OutputPipe::adopt(UniqueFd reader, Sink sink) {
  ::fcntl(reader.get(), F_SETFL, O_NONBLOCK);
  reader_ = std::move(reader);
  sink_ = std::move(sink);
}

std::size_t OutputPipe::read() {
  if (!reader_) return 0;
  std::array<char, 16384> buffer;
  const ssize_t count = ::read(reader_.get(), buffer.data(), buffer.size());
  if (count == 0 || (count < 0 && errno == EIO)) reader_.reset();
  if (count <= 0) return 0;
  sink_({buffer.data(), static_cast<std::size_t>(count)});
  return count;
}

void OutputPipe::drain() {
  // A process outside the container may hold the other end, and could write for ever.
  constexpr int kMostInATerminal = 128 << 10;
  const int pipe_size = ::fcntl(reader_.get(), F_GETPIPE_SZ);
  const int capacity = pipe_size > 0 ? pipe_size : kMostInATerminal;
  for (std::size_t taken = 0; std::cmp_less(taken, capacity);) {
    const std::size_t count = read();
    if (count == 0) break;
    taken += count;
  }
}

void OutputPipe::close() {
  drain();
  reader_.reset();
}

}  // namespace podkeeper::runtime
