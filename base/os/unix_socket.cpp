#include "base/os/unix_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

namespace podkeeper {
namespace {

using Attach = int (*)(int, const sockaddr*, socklen_t);

Result<UniqueFd> attached_socket(const Path& path, std::string_view action, Attach attach) {
  // An address holds 107 bytes, so the directory is named by its descriptor.
  const UniqueFd directory{::open(path.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)};
  if (!directory) return os_error(action, path);
  const std::string short_path = path_through(directory) + "/" + path.filename().native();
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  short_path.copy(address.sun_path, sizeof address.sun_path - 1);

  UniqueFd socket{::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  // bind() gives the file the socket's own mode, so there is no moment in which others could connect.
  if (!socket || ::fchmod(socket.get(), 0600) != 0) return os_error(action, path);
  if (attach(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return os_error(action, path);
  return socket;
}

}  // namespace

Result<UniqueFd> listen_unix(const Path& path) {
  ::unlink(path.c_str());
  auto socket = attached_socket(path, "listen on", &::bind);
  if (socket && ::listen(socket->get(), SOMAXCONN) != 0) return os_error("listen on", path);
  return socket;
}

Result<UniqueFd> connect_unix(const Path& path) { return attached_socket(path, "connect to", &::connect); }

bool is_listening(int socket) {
  int listening = 0;
  socklen_t size = sizeof listening;
  return ::getsockopt(socket, SOL_SOCKET, SO_ACCEPTCONN, &listening, &size) == 0 && listening != 0;
}

UniqueFd accept_connection(int listener) {
  return UniqueFd{::accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
}

}  // namespace podkeeper
