#pragma once

#include "base/loop/channel.h"
#include "runtime/process/cgroup.h"
#include "runtime/protocol/shim_protocol.h"

namespace podkeeper::runtime {

// The agent's end of one shim, new or adopted. Destruction leaves the shim and its containers running.
class ShimLink {
 public:
  struct Callbacks {
    std::function<void(const ShimReport&)> on_report;
    // The shim is gone, and so is every process in `cgroups`. The link may be destroyed from here.
    Callback on_gone;
  };

  struct Launch {
    Path program;
    std::string label;
    int cgroup = -1;
  };

  ShimLink(EventLoop& loop, Path socket, std::vector<Path> cgroups, Callbacks callbacks);

  Result<void> launch(const Launch& launch);
  // Finds a shim that an earlier agent started, or else clears up after it.
  void adopt();

  void send(const ShimRequest& request);
  // For when the shim is too stuck to keep a deadline.
  void signal_container(std::size_t index, pid_t main_process, int signal) const;
  void kill_container(std::size_t index) const;

 private:
  Result<void> connect();
  void clear_up();

  EventLoop& loop_;
  Path socket_;
  std::vector<Path> cgroups_;
  Callbacks callbacks_;
  std::optional<Channel> channel_;
  Timer soon_;
  std::shared_ptr<bool> child_running_ = std::make_shared<bool>(false);
  std::optional<Cgroup> emptying_;
  std::optional<FdWatch> emptying_watch_;
};

}  // namespace podkeeper::runtime
