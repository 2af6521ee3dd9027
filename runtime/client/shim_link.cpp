#include "runtime/client/shim_link.h"

#include <poll.h>

#include <tuple>

#include "base/os/unix_socket.h"
#include "runtime/process/cgroup_root.h"
#include "runtime/process/child_process.h"
#include "runtime/protocol/wire.h"

namespace podkeeper::runtime {
namespace {

constexpr Duration kReconnectDelay = 1s;

bool means_no_shim(const Error& error) { return error.is_errno(ENOENT) || error.is_errno(ECONNREFUSED); }

}  // namespace

ShimLink::ShimLink(EventLoop& loop, Path socket, std::vector<Path> cgroups, Callbacks callbacks)
    : loop_{loop},
      socket_{std::move(socket)},
      cgroups_{std::move(cgroups)},
      callbacks_{std::move(callbacks)},
      soon_{loop, [this] {
              const auto connected = connect();
              if (connected) return;
              // Running out of descriptors, say, proves nothing about the shim, and must not cost the pod its life.
              if (!means_no_shim(connected.error())) return soon_.set(monotonic_now() + kReconnectDelay);
              clear_up();
            }} {}

Result<void> ShimLink::launch(const Launch& launch) {
  if (auto made = make_directories(socket_.parent_path()); !made) return made;
  const auto listener = listen_unix(socket_);
  if (!listener) return listener.error();
  if (auto connected = connect(); !connected) return connected;
  auto started = start_child(
      loop_,
      {.argv = {launch.program, launch.label}, .descriptors = {-1, -1, -1, listener->get()}, .cgroup = launch.cgroup},
      [this, weak = std::weak_ptr{child_running_}] {
        if (weak.expired()) return;
        *child_running_ = false;
        if (!channel_) adopt();
      });
  *child_running_ = static_cast<bool>(started);
  return started ? Result<void>{} : started.error();
}

void ShimLink::adopt() { soon_.set(monotonic_now()); }

Result<void> ShimLink::connect() {
  auto socket = connect_unix(socket_);
  if (!socket) return socket.error();
  channel_.emplace(
      loop_, std::move(*socket),
      [this](const std::string& message) {
        if (ShimReport report; from_wire(message, report)) callbacks_.on_report(report);
      },
      [this] {
        channel_.reset();
        // Only a refused connection proves that an adopted shim has gone.
        if (!*child_running_) adopt();
      });
  send({.attach = true});
  return {};
}

void ShimLink::send(const ShimRequest& request) {
  if (channel_) channel_->send(to_wire(request));
}

void ShimLink::signal_container(std::size_t index, pid_t main_process, int signal) const {
  if (index >= cgroups_.size()) return;
  if (const auto cgroup = Cgroup::open(cgroups_[index]); cgroup && cgroup->holds(main_process))
    ::kill(main_process, signal);
}

void ShimLink::kill_container(std::size_t index) const {
  if (index >= cgroups_.size()) return;
  if (const auto cgroup = Cgroup::open(cgroups_[index])) cgroup->kill();
}

void ShimLink::clear_up() {
  emptying_watch_.reset();
  for (const Path& path : cgroups_) {
    const auto cgroup = Cgroup::open(path);
    if (!cgroup) continue;
    // A shim whose socket was deleted can still stop its containers properly.
    if (const auto shim = CgroupRoot::shim_of(*cgroup)) {
      ::kill(*shim, SIGTERM);
      soon_.set(monotonic_now() + kReconnectDelay);
    } else {
      cgroup->kill();
    }
  }
  for (const Path& path : cgroups_) {
    auto cgroup = Cgroup::open(path);
    if (!cgroup) continue;
    if (cgroup->populated()) {
      emptying_ = std::move(*cgroup);
      emptying_watch_.emplace(loop_, emptying_->events_fd(), POLLPRI, [this] { clear_up(); });
      return;
    }
    std::ignore = cgroup->remove();
  }
  ::unlink(socket_.c_str());
  const Callback gone = callbacks_.on_gone;
  gone();
}

}  // namespace podkeeper::runtime
