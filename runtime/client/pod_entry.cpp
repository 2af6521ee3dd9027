#include "runtime/client/pod_entry.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/socket.h>

#include <array>

#include "base/os/message_socket.h"
#include "base/os/unix_socket.h"

namespace podkeeper::runtime {
namespace {

constexpr int kShimAnswerMillis = 10'000;

bool becomes_readable(int fd, int millis) {
  pollfd entry{fd, POLLIN, 0};
  return TEMP_FAILURE_RETRY(::poll(&entry, 1, millis)) > 0;
}

// SO_PEERCRED would name the agent, which made the listener. But every shim answers an empty request, and the kernel
// adds the sender's pid to that answer.
Result<pid_t> pid_of_shim(const Path& shim_socket) {
  auto connection = connect_unix(shim_socket);
  if (!connection) return connection.error();
  MessageSocket shim{std::move(*connection)};
  const int enabled = 1;
  if (::setsockopt(shim.fd(), SOL_SOCKET, SO_PASSCRED, &enabled, sizeof enabled) != 0)
    return os_error("identify", shim_socket);
  shim.send("");
  if (!becomes_readable(shim.fd(), kShimAnswerMillis)) return Error{"the pod's shim does not answer"};

  char byte = 0;
  iovec piece{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control{};
  msghdr header{.msg_iov = &piece, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  const cmsghdr* attached = ::recvmsg(shim.fd(), &header, MSG_CMSG_CLOEXEC) > 0 ? CMSG_FIRSTHDR(&header) : nullptr;
  if (attached == nullptr || attached->cmsg_type != SCM_CREDENTIALS) return Error{"the pod is not running"};
  ucred sender{};
  std::memcpy(&sender, CMSG_DATA(attached), sizeof sender);
  if (sender.pid == 0) return Error{"the pod's shim is in another PID namespace"};
  return sender.pid;
}

}  // namespace

Result<UniqueFd> enter_pod_network(const Path& shim_socket, bool has_own_address) {
  // A shim keeps a connection that sends nothing for as long as it runs.
  auto lifeline = connect_unix(shim_socket);
  if (!lifeline) {
    const bool is_gone = lifeline.error().is_errno(ENOENT) || lifeline.error().is_errno(ECONNREFUSED);
    return is_gone ? Error{"the pod is not running"} : lifeline.error();
  }
  const auto pid = pid_of_shim(shim_socket);
  if (!pid) return pid.error();
  const auto theirs = open_file("/proc/" + std::to_string(*pid) + "/ns/net", O_RDONLY);
  // If the shim has exited, its pid may have been another process's by then.
  if (becomes_readable(lifeline->get(), 0)) return Error{"the pod is not running"};
  if (!theirs) return theirs.error();

  std::error_code failure;
  const bool is_ours = std::filesystem::equivalent(path_through(*theirs), "/proc/thread-self/ns/net", failure);
  if (failure) return os_error("compare", "network namespaces", failure.value());
  // A new shim is in the host's namespace until its first container starts, and the host's ports are not this pod's.
  if (is_ours && has_own_address) return Error{"the pod has no network yet"};
  if (!is_ours && ::setns(theirs->get(), CLONE_NEWNET) != 0) return os_error("enter", "the pod's network namespace");
  return lifeline;
}

}  // namespace podkeeper::runtime
