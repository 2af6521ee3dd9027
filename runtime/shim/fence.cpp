#include "runtime/shim/fence.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/timerfd.h>

#include <array>

#include "runtime/process/cgroup.h"

namespace podkeeper::runtime {
namespace {

// Zero turns it off. Either way it is no longer readable for an earlier time.
void set_alarm(int alarm, Duration time) {
  const itimerspec when{.it_value = {time / 1s, (time % 1s).count()}};
  ::timerfd_settime(alarm, TFD_TIMER_ABSTIME, &when, nullptr);
}

// The guard process. It shares the timer with the shim, which moves it later at each renewal.
[[noreturn]] void guard(int alarm, int lifeline, const std::vector<std::string>& cgroups) {
  ::prctl(PR_SET_NAME, "podkeeper-fence");
  ::setsid();
  // With the shim's sockets open here, no agent could tell that the shim had died.
  std::array<pollfd, 2> entries{{{::dup2(alarm, 0), POLLIN, 0}, {::dup2(lifeline, 1), POLLIN, 0}}};
  ::close_range(3, ~0U, 0);
  while (true) {
    ::poll(entries.data(), entries.size(), -1);
    std::uint64_t expiries = 0;
    const bool is_alone = entries[1].revents != 0;
    if (::read(entries[0].fd, &expiries, sizeof expiries) <= 0 && !is_alone) continue;
    for (const std::string& path : cgroups) {
      if (const auto cgroup = Cgroup::open(path)) cgroup->kill();
    }
    if (is_alone) ::_exit(0);
  }
}

}  // namespace

Result<void> Fence::renew(const LeaseRequest& request) {
  if (!lease_ || request.lease.ends_at > lease_->ends_at) lease_ = request.lease;
  for (UniqueFd* alarm : {&alarm_, &guard_alarm_}) {
    if (!*alarm) *alarm = UniqueFd{::timerfd_create(CLOCK_BOOTTIME, TFD_NONBLOCK | TFD_CLOEXEC)};
    if (!*alarm) return os_error("create a timer for", "the lease");
  }
  set_alarm(guard_alarm_.get(), lease_->ends_at);
  return guard_ != 0 || request.cgroups.empty() ? Result<void>{} : start_guard(request.cgroups);
}

Result<void> Fence::start_guard(const std::vector<std::string>& cgroups) {
  auto lifeline = make_pipe();
  if (!lifeline) return lifeline.error();
  const pid_t pid = ::fork();
  if (pid < 0) return os_error("start the guard of", "the lease");
  if (pid == 0) guard(guard_alarm_.get(), lifeline->reader.get(), cgroups);
  guard_ = pid;
  lifeline_ = std::move(lifeline->writer);
  return {};
}

std::optional<Duration> Fence::check() {
  if (!lease_) return std::nullopt;
  const Duration now = time_since_boot();
  if (lease_->allows_running(now)) {
    set_alarm(alarm_.get(), lease_->stop_at);
    return std::nullopt;
  }
  set_alarm(alarm_.get(), now < lease_->kill_at() ? lease_->kill_at() : 0s);
  return lease_->kill_at() - now;
}

// When one end of a pipe is closed, the kernel signals whoever owns the other. Only the shim has either end.
void Fence::kill_with_shim(const std::string& container, pid_t group) {
  if (!lease_ || group == 0) return;
  auto pipe = make_pipe();
  if (!pipe) return;
  for (const int end : {pipe->reader.get(), pipe->writer.get()}) {
    ::fcntl(end, F_SETOWN, -group);
    ::fcntl(end, F_SETSIG, SIGKILL);
    ::fcntl(end, F_SETFL, O_ASYNC);
  }
  kill_pipes_.insert_or_assign(container, std::move(*pipe));
}

void Fence::child_exited(pid_t pid) {
  if (pid == guard_) guard_ = 0;
}

}  // namespace podkeeper::runtime
