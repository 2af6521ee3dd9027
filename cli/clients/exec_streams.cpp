#include "cli/clients/exec_streams.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/os/files.h"

namespace podkeeper::cli {

Result<Streams> open_pipes() {
  Streams streams;
  const std::array ours{&streams.input, &streams.output, &streams.errors};
  for (std::size_t fd = 0; fd < ours.size(); ++fd) {
    auto pipe = make_pipe();
    if (!pipe) return pipe.error();
    // Opening /dev/stdout is checked against this mode, whichever user the command runs as.
    ::fchmod(pipe->reader.get(), 0666);
    if (fd == STDIN_FILENO) std::swap(pipe->reader, pipe->writer);
    *ours.at(fd) = std::move(pipe->reader);
    streams.theirs.at(fd) = std::move(pipe->writer);
  }
  return streams;
}

Result<Streams> open_terminal() {
  Streams streams{.output = UniqueFd{::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)}};
  if (!streams.output || ::unlockpt(streams.output.get()) != 0) return os_error("open", "a terminal");
  streams.input.reset(::fcntl(streams.output.get(), F_DUPFD_CLOEXEC, 0));
  for (UniqueFd& end : streams.theirs)
    end.reset(::ioctl(streams.output.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (!streams.input || !streams.theirs.back()) return os_error("open", "a terminal");
  return streams;
}

Result<std::array<UniqueFd, 2>> make_socket_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return os_error("make", "a socket pair");
  return std::array{UniqueFd{ends[0]}, UniqueFd{ends[1]}};
}

}  // namespace podkeeper::cli
