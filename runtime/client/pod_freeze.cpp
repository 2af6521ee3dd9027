#include "runtime/client/pod_freeze.h"

#include <poll.h>

#include "base/os/unix_socket.h"
#include "base/text.h"
#include "runtime/process/cgroup.h"
#include "runtime/protocol/shim_protocol.h"
#include "runtime/protocol/wire.h"

namespace podkeeper::runtime {
namespace {

bool await_event(int fd, short events, Instant until) {
  pollfd entry{fd, events, 0};
  const Duration left = until - monotonic_now();
  return left > 0s && ::poll(&entry, 1, static_cast<int>(left / 1ms)) != 0;
}

// A process stops only once it is out of its system call.
bool await_frozen(const Path& path, Instant until) {
  const auto cgroup = Cgroup::open(path);
  // Asking populated() is what makes the next poll wait for a change.
  while (cgroup && cgroup->populated() && keyed_number(read_file(path / "cgroup.events").value_or(""), "frozen") == 0) {
    if (!await_event(cgroup->events_fd(), POLLPRI, until)) return false;
  }
  return true;
}

}  // namespace

Result<PodFreeze> PodFreeze::begin(const Path& shim_socket, const std::vector<std::string>& cgroups, Instant until) {
  const Error interrupted{"it is starting or stopping a container", ErrorKind::kInterrupted};
  auto socket = connect_unix(shim_socket);
  if (!socket) return interrupted;
  PodFreeze freeze{std::move(*socket)};
  freeze.shim_.send(to_wire(ShimRequest{.freeze_until = until}));
  std::optional<std::string> reply;
  while (!reply && !freeze.shim_.closed() && await_event(freeze.shim_.fd(), POLLIN, until))
    reply = freeze.shim_.receive();
  ExecResult result;
  if (!reply || !from_wire(*reply, result)) return interrupted;
  if (!result.error.empty()) return Error{result.error};
  if (!result.exit_code) return Error{"it was started by an earlier release of podkeeper; recreate it"};
  for (const std::string& cgroup : cgroups) {
    if (!await_frozen(cgroup, until)) return Error{"one of its processes does not stop, perhaps blocked on a disk"};
  }
  return freeze;
}

bool PodFreeze::holds() { return !shim_.receive() && !shim_.closed(); }

}  // namespace podkeeper::runtime
