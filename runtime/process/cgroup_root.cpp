#include "runtime/process/cgroup_root.h"

#include <linux/magic.h>
#include <poll.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include <tuple>

#include "base/text.h"

namespace podkeeper::runtime {
namespace {

constexpr std::string_view kShimsLeaf = "shims";

std::string controllers_below(const Path& cgroup) { return read_file(cgroup / "cgroup.subtree_control").value_or(""); }

// Our own cgroup is preferred, but while we are in it, it cannot enable controllers for its children. The root can.
Result<Path> default_parent(const Path& mount) {
  if (has_word(controllers_below(mount), "memory") && ::access(mount.c_str(), W_OK) == 0) return mount;
  return own_cgroup();
}

}  // namespace

Result<Path> cgroup2_mount_point() {
  for (const char* candidate : {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"}) {
    struct statfs info{};
    if (::statfs(candidate, &info) == 0 && info.f_type == CGROUP2_SUPER_MAGIC) return Path{candidate};
  }
  return Error{"cgroup v2 is not mounted at /sys/fs/cgroup"};
}

Result<Path> own_cgroup() {
  const auto mount = cgroup2_mount_point();
  const auto memberships = mount ? read_file("/proc/self/cgroup") : mount.error();
  if (!memberships) return memberships.error();
  for (const std::string_view line : split(*memberships, '\n')) {
    if (line.starts_with("0::/")) return *mount / line.substr(4);
  }
  return Error{"this process is in no cgroup of the v2 hierarchy"};
}

Result<CgroupRoot> CgroupRoot::open(const std::string& setting, const std::string& name) {
  const auto mount = cgroup2_mount_point();
  if (!mount) return mount.error();
  // A kubelet's usual "/" asks for no particular place.
  const Path chosen = Path{setting}.lexically_normal().relative_path();
  const auto parent = chosen.empty() ? default_parent(*mount) : mount;
  if (!parent) return parent.error();

  const auto root = Cgroup::create(*parent / (chosen.empty() ? Path{name} : chosen));
  if (!root) return root.error();
  auto shims = Cgroup::create(root->path() / kShimsLeaf);
  if (!shims) return shims.error();
  // systemd-oomd kills a whole leaf cgroup, and this one would take every pod with it. The attribute is what
  // ManagedOOMPreference=omit sets, but on a unit that does not cover the cgroups below it.
  ::setxattr(shims->path().c_str(), "user.oomd_omit", "1", 1, 0);
  // What cannot be enabled shows in has_controller().
  for (const char* controller : {"+cpu", "+memory", "+pids"})
    std::ignore = root->write("cgroup.subtree_control", controller);
  return CgroupRoot{root->path(), std::move(*shims), chosen.empty()};
}

Result<void> CgroupRoot::vacate_own_cgroup() {
  const auto own = own_cgroup();
  const auto shims = own ? Cgroup::create(*own / kShimsLeaf) : own.error();
  return shims ? shims->write("cgroup.procs", "0") : shims.error();
}

std::optional<pid_t> CgroupRoot::shim_of(const Cgroup& container) {
  const std::string members = read_file(container.path() / "cgroup.procs").value_or("");
  const std::string shims = read_file(container.path().parent_path() / kShimsLeaf / "cgroup.procs").value_or("");
  for (const std::string_view member : words(members)) {
    // After the program's name come its state and its parent.
    const std::string stat = read_file(Path{"/proc"} / member / "stat").value_or("");
    const auto columns = words(std::string_view{stat}.substr(stat.rfind(')') + 1));
    const auto parent = columns.size() > 1 && has_word(shims, columns[1]) ? parse_integer(columns[1]) : std::nullopt;
    if (parent > 0) return static_cast<pid_t>(*parent);
  }
  return std::nullopt;
}

CgroupRoot::CgroupRoot(Path path, Cgroup shims, bool ours)
    : path_{std::move(path)}, shims_{std::move(shims)}, controllers_{controllers_below(path_)}, ours_{ours} {}

bool CgroupRoot::has_controller(std::string_view name) const { return has_word(controllers_, name); }

void CgroupRoot::remove_if_unused(Duration timeout) const {
  const auto root = Cgroup::open(path_);
  if (!ours_ || !root) return;
  if (pollfd emptied{root->events_fd(), POLLPRI, 0}; root->populated())
    ::poll(&emptied, 1, static_cast<int>(timeout / 1ms));
  if (!root->populated()) std::ignore = root->remove();
}

}  // namespace podkeeper::runtime
