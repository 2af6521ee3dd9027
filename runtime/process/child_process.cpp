#include "runtime/process/child_process.h"

#include <boost/asio/io_context.hpp>
#include <boost/process/v2/process.hpp>

namespace podkeeper::runtime {
namespace {

struct WatchedChild {
  WatchedChild(EventLoop& loop, pid_t pid) : process{loop.context().get_executor(), pid} {}
  WatchedChild(const WatchedChild&) = delete;
  // Boost's destructor would kill it.
  ~WatchedChild() { process.detach(); }

  boost::process::v2::process process;
};

}  // namespace

Result<pid_t> start_child(EventLoop& loop, const SpawnOptions& options, Callback on_exit) {
  // Boost's own launchers cannot start a child inside a cgroup, and leak descriptors and zombies when exec fails.
  auto pid = spawn(options);
  if (!pid) return pid.error();
  try {
    const auto child = std::make_shared<WatchedChild>(loop, *pid);
    child->process.async_wait([child, on_exit = std::move(on_exit)](boost::system::error_code, int) { on_exit(); });
  } catch (const boost::system::system_error& error) {
    ::kill(*pid, SIGKILL);
    ::waitpid(*pid, nullptr, 0);
    return os_error("watch", options.argv.front(), error.code().value());
  }
  return pid;
}

}  // namespace podkeeper::runtime
