// How the shim takes a start from its request to its launch, without ever waiting for one of the steps.
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>

#include "base/text.h"
#include "runtime/sandbox/host_volumes.h"
#include "runtime/shim/shim.h"

namespace podkeeper::runtime {
namespace {

// Containers start in order, but one whose launch is slow holds up the next for only this long.
constexpr Duration kLongestLaunchWait = 1s;

// On a full disk the container runs without it.
void reset_message_file(const Path& path) {
  ::unlink(path.c_str());
  if (const auto file = open_file(path, O_WRONLY | O_CREAT | O_EXCL)) ::fchmod(file->get(), 0666);
}

// The kernel sets each for the namespace of the process that writes it.
Result<void> set_sysctls(const StartRequest& request) {
  for (const Sysctl& sysctl : request.sysctls) {
    if (sysctl.path.starts_with("net/") && !request.network) return Error{"the pod has no network for its sysctls"};
    // With its line end, an empty value is written too.
    if (const auto set = write_control_file(Path{"/proc/sys"} / sysctl.path, sysctl.value + "\n"); !set)
      return Error{"the sysctl value " + quote(sysctl.value) + ": " + set.error().message};
  }
  return {};
}

}  // namespace

void Shim::queue_start(StartRequest request) {
  const auto is_same = [&](const PendingStart& start) { return start.request.container == request.container; };
  if (leaving_ || std::ranges::any_of(pending_, is_same)) return;
  if (const auto known = containers_.find(request.container); known != containers_.end()) {
    const RunStatus& last = known->second.current->status();
    if (!last.finished_at || request.run <= last.run) return;
  }
  if (const auto renewed = request.lease ? fence_.renew(*request.lease) : Result<void>{}; !renewed)
    return report_failure(request.container, renewed.error());
  // Where mounts are not shared, as without systemd, only a new namespace shows a disk that an earlier try has missed.
  if (const auto fresh = containers_.empty() && pending_.empty() ? volumes_.start_over() : Result<void>{}; !fresh)
    return report_failure(request.container, fresh.error());
  // The files are written now, so that they cannot undo an update that comes after this request.
  VolumesRequest storage = std::exchange(request.storage, {});
  if (const auto prepared = prepare(storage); !prepared) return report_failure(request.container, prepared.error());
  std::erase_if(storage.volumes, [](const Volume& volume) { return !volume.outlives_pod(); });
  request.storage.volumes = std::move(storage.volumes);
  pending_.push_back({std::move(request)});
}

// True if the first has left the queue, so that there is more to do at once.
bool Shim::advance_starts(std::optional<Instant>& wake) {
  if (pending_.empty()) return false;
  for (const auto& [name, container] : containers_) {
    const RunStatus& run = container.current->status();
    if (!run.is_launching || monotonic_now() >= run.started_at + kLongestLaunchWait) continue;
    keep_earliest(wake, run.started_at + kLongestLaunchWait);
    return false;
  }
  PendingStart& start = pending_.front();
  const auto& address = start.request.network;
  const auto entered = address && !start.has_begun ? network_.enter(*address) : Result<void>{};
  const Result<bool> built = entered ? build_sandbox(start) : Result<bool>{entered.error()};
  if (built && !*built) return false;
  const Result<bool> connected = built ? network_.check_connection() : built;
  if (connected && !*connected) {
    keep_earliest(wake, network_.deadline());
    return false;
  }
  if (connected) {
    launch(std::move(start));
  } else {
    report_failure(start.request.container, connected.error(), !entered || built);
  }
  pending_.pop_front();
  return true;
}

// False while its volumes are not ready.
Result<bool> Shim::build_sandbox(PendingStart& start) {
  if (start.sandbox) return true;
  StartRequest& request = start.request;
  std::vector<Volume>& volumes = request.storage.volumes;
  if (!std::exchange(start.has_begun, true) && !volumes.empty()) {
    volumes_.skip_groups_given(volumes);
    auto task = ForkedTask::start([&] { return prepare_host_volumes(volumes); });
    if (!task) return task.error();
    start.task = std::move(*task);
  }
  if (start.task) {
    if (auto done = start.task->check(); !done || !*done) return done;
    start.task.reset();
    volumes_.note_groups_given(std::exchange(volumes, {}));
  }
  if (request.has_own_ipc && !has_own_ipc_ && ::unshare(CLONE_NEWIPC) != 0)
    return os_error("create", "an IPC namespace");
  has_own_ipc_ = has_own_ipc_ || request.has_own_ipc;
  volumes_.pin_sub_paths(request.container, request.sandbox.mounts);
  if (request.sandbox.message) reset_message_file(request.sandbox.message->source);
  auto sandbox = Sandbox::build(request.sandbox);
  if (!sandbox) return sandbox.error();
  start.sandbox = std::move(*sandbox);
  return true;
}

void Shim::launch(PendingStart start) {
  const std::string name = start.request.container;
  if (const auto& newer = start.newer_file_overrides) {
    if (auto set = start.sandbox->set_file_overrides(newer->file_overrides); !set)
      return report_failure(name, set.error());
  }
  // Once only, so that what a privileged init container has set stays.
  if (const auto set = containers_.empty() ? set_sysctls(start.request) : Result<void>{}; !set)
    return report_failure(name, set.error(), true);
  if (auto& image = start.request.sandbox.image; image && image->shares_processes) {
    if (const auto joined = pid_namespace_.join(*image); !joined) return report_failure(name, joined.error());
  }
  // Last of all, since the steps before can take for as long as the network is down.
  if (fence_.check()) return send_to_agent({.fenced_starts = {name}});
  Container& container = containers_[name];
  if (container.current) container.previous = container.current->status();
  container.current = std::make_unique<ContainerRun>(std::move(start.request), std::move(start.sandbox), redactor_);
  container.dies_with_shim = false;
}

}  // namespace podkeeper::runtime
