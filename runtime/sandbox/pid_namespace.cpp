#include "runtime/sandbox/pid_namespace.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mount.h>

#include "base/os/host.h"
#include "runtime/process/spawn.h"
#include "runtime/protocol/reaper_protocol.h"

namespace podkeeper::runtime {

Result<void> PidNamespace::join(ImageSpec& image) {
  if (const auto started = is_alive() ? Result<void>{} : start_pause(); !started) return started.error();
  constexpr std::string_view kOwnNamespace = R"("type":"pid")";
  const auto place = image.config.find(kOwnNamespace);
  if (place == std::string::npos) return Error{"a pod on the host's PID namespace cannot have one to share"};
  image.config.insert(place, R"("path":"/proc/)" + std::to_string(pause_) + R"(/ns/pid",)");
  return {};
}

// A first process that is killed closes its files at once, but can be reaped only after the rest of its namespace.
bool PidNamespace::is_alive() const {
  pollfd entry{lifeline_.get(), 0, 0};
  return lifeline_ && ::poll(&entry, 1, 0) == 0;
}

// A container with SYS_PTRACE can reach all that this process can, so it has no rights and sees none of the host. Its
// root is a read-only mount of our programs' folder that is attached nowhere, so that ".." leads no higher.
Result<void> PidNamespace::start_pause() {
  constexpr uid_t kPauseUser = 65535;
  const Path programs = own_executable().parent_path();
  const UniqueFd root{::open_tree(AT_FDCWD, programs.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC)};
  mount_attr sealed{.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV};
  if (!root || ::mount_setattr(root.get(), "", AT_EMPTY_PATH, &sealed, sizeof sealed) != 0)
    return os_error("mount", programs);
  const auto mounts = open_file("/proc/self/ns/mnt", O_RDONLY);
  auto lifeline = mounts ? make_pipe() : mounts.error();
  if (!lifeline) return lifeline.error();
  const auto pid = spawn({.argv = {"/podkeeper-reaper", kReaperPauseArgument},
                          .descriptors = {lifeline->reader.get()},
                          .has_own_pids = true,
                          .view = MountView{mounts->get(), root.get()},
                          .identity = Identity{kPauseUser, kPauseUser, {}},
                          .privileges = {.capabilities = 0, .no_escalation = true}});
  if (!pid) return pid.error();
  pause_ = *pid;
  lifeline_ = std::move(lifeline->writer);
  return {};
}

}  // namespace podkeeper::runtime
