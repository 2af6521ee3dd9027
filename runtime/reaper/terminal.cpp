#include "runtime/reaper/terminal.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace podkeeper::runtime {

bool Terminal::open(posix_spawn_file_actions_t& actions) {
  const int master = ::posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
  const char* name = master >= 0 && ::unlockpt(master) == 0 ? ::ptsname(master) : nullptr;
  slave_ = name != nullptr ? ::open(name, O_RDWR | O_NOCTTY | O_CLOEXEC) : -1;
  if (slave_ < 0) return false;
  master_ = master;
  // The first terminal that a session's leader opens becomes the session's own.
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, name, O_RDWR, 0);
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) ::posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, fd);

  for (const int fd : {STDIN_FILENO, STDOUT_FILENO}) ::fcntl(fd, F_SETFL, O_NONBLOCK);
  copy_size();
  input_.join(STDIN_FILENO, master_);
  output_.join(master_, STDOUT_FILENO);
  return true;
}

void Terminal::copy_size() const {
  if (winsize size{}; is_open() && ::ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0) ::ioctl(master_, TIOCSWINSZ, &size);
}

void Terminal::advance() {
  input_.advance();
  output_.advance();
}

void Terminal::finish(int link) {
  if (!is_open()) return;
  // A process in the background could otherwise write for ever.
  ::tcflow(slave_, TCOOFF);
  while (output_.advance()) {
    std::array<pollfd, 2> entries{{{STDOUT_FILENO, POLLOUT, 0}, {link, POLLRDHUP, 0}}};
    if (::poll(entries.data(), entries.size(), -1) > 0 && entries[0].revents == 0) break;
  }
  for (const int fd : {master_, slave_}) ::close(fd);
  ::close_range(STDIN_FILENO, STDERR_FILENO, 0);
}

void Terminal::Flow::join(int from, int to) {
  from_ = from;
  to_ = to;
}

bool Terminal::Flow::advance() {
  if (unsent_.empty()) {
    const ssize_t count = from_ >= 0 ? ::read(from_, buffer_.data(), buffer_.size()) : 0;
    if (count == 0 || (count < 0 && errno != EAGAIN)) from_ = -1;
    if (count <= 0) return false;
    unsent_ = {buffer_.data(), static_cast<std::size_t>(count)};
  }
  const ssize_t written = ::write(to_, unsent_.data(), unsent_.size());
  if (written >= 0 || errno != EAGAIN) unsent_.remove_prefix(written >= 0 ? written : unsent_.size());
  return true;
}

}  // namespace podkeeper::runtime
