#include "runtime/sandbox/bundle.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/os/host.h"
#include "runtime/process/cgroup_root.h"
#include "runtime/process/tool.h"
#include "runtime/sandbox/mount_tree.h"

namespace podkeeper::runtime {
namespace {

Result<UniqueFd> make_folder(const Path& path) {
  const auto made = make_directories(path);
  return made ? open_file(path, O_RDONLY | O_DIRECTORY) : made.error();
}

Result<void> mount_root(const ImageSpec& image, const Path& target) {
  if (auto cleared = remove_tree(image.layer); !cleared) return cleared;
  const auto lower = open_file(Path{image.folder} / "rootfs", O_RDONLY | O_DIRECTORY);
  const auto upper = lower ? make_folder(Path{image.layer} / "upper") : lower.error();
  const auto work = upper ? make_folder(Path{image.layer} / "work") : upper.error();
  if (!work) return work.error();
  // No run sees the files of another, so they need never be synced. An unmount would otherwise sync the whole disk.
  // The options of a mount have no room for an odd path.
  const std::string options = "volatile,lowerdir=" + path_through(*lower) + ",upperdir=" + path_through(*upper) +
                              ",workdir=" + path_through(*work);
  struct stat info{};
  if (::fstat(lower->get(), &info) != 0 || ::fchown(upper->get(), info.st_uid, info.st_gid) != 0 ||
      ::fchmod(upper->get(), info.st_mode & 07777U) != 0 || ::mkdir(target.c_str(), 0700) != 0)
    return os_error("prepare", image.layer);
  if (::mount("overlay", target.c_str(), "overlay", 0, options.c_str()) == 0) return {};
  Error error = os_error("mount an overlay with its changes in", image.layer);
  if (error.is_errno(EINVAL)) error.message += "; the state folder must be on a local disk, and not on an overlay";
  return error;
}

// crun makes only the root's own mount read-only, so a folder that is mounted on itself stays writable. A link is
// followed within the image, and a path that leads to no folder is left out.
Result<void> keep_writable(const Path& root, const Path& path) {
  const auto top = open_file(root, O_PATH | O_DIRECTORY);
  if (!top) return top.error();
  Path reached = "/";
  const auto open_reached = [&] { return open_resolved(top->get(), reached, O_PATH | O_DIRECTORY, RESOLVE_IN_ROOT); };
  for (const Path& name : path.relative_path()) {
    ::mkdirat(open_reached().get(), name.c_str(), 0755);
    reached /= name;
  }
  const UniqueFd folder = open_reached();
  std::error_code unknown;
  if (!folder || std::filesystem::equivalent(path_through(folder), root, unknown)) return {};
  if (::mount(path_through(folder).c_str(), path_through(folder).c_str(), nullptr, MS_BIND, nullptr) == 0) return {};
  return os_error("mount the image's volume", path);
}

Result<void> make_mount_point(const Path& path, bool is_directory) {
  if (auto made = make_directories(is_directory ? path : path.parent_path()); !made) return made;
  if (!is_directory && ::mknod(path.c_str(), S_IFREG | 0666, 0) != 0) return os_error("create", path);
  return {};
}

// Each is put in its place under `top`, and crun takes the outermost from there into the image.
Result<void> mount_volumes(const SandboxSpec& spec, const Path& top) {
  std::vector<Mount> mounts = spec.mounts_and_message();
  std::ranges::stable_sort(mounts, {}, &Mount::target);
  std::vector<MountTree> trees;
  for (const Mount& mount : mounts) {
    const bool is_message = spec.is_message(mount);
    auto tree = MountTree::take(mount);
    const MountTree* outer = tree_around(mount.target, trees);
    const Path place = top / Path{mount.target}.relative_path();
    Result<void> done = outer == nullptr ? make_mount_point(place, tree && tree->is_directory()) : Result<void>{};
    if (done) done = tree ? tree->attach(outer, place) : tree.error();
    if (!done && !is_message) return done;
    if (done) trees.push_back(std::move(*tree));
  }
  for (const MountTree& tree : trees) {
    if (auto sealed = tree.seal(); !sealed) return sealed;
  }
  return {};
}

// A program of the host that runs inside a container is mounted read-only, so that the container cannot overwrite it
// through /proc. crun would otherwise begin by copying itself, which is a fifth of its time.
Result<void> mount_program(const Path& program, const Path& place) {
  const auto tree = MountTree::take({.source = program, .target = place, .read_only = true});
  Result<void> done = tree ? make_mount_point(place, false) : tree.error();
  if (done) done = tree->attach(nullptr);
  return done ? tree->seal() : done;
}

Result<void> mount_programs(const Path& bundle) {
  const Path crun = find_tool("crun");
  if (crun.empty()) return Error{"crun is missing"};
  if (auto mounted = mount_program(crun, bundle / kBundleCrun); !mounted) return mounted;
  return mount_program(own_executable().parent_path() / "podkeeper-reaper", bundle / kBundleReaper);
}

// crun refuses to run where it sees the hybrid layout, though it is told to leave cgroups alone.
Result<void> show_only_cgroup2() {
  constexpr const char* kUsualPlace = "/sys/fs/cgroup";
  const auto unified = cgroup2_mount_point();
  if (!unified) return unified.error();
  if (*unified == kUsualPlace) return {};
  return ::mount(unified->c_str(), kUsualPlace, nullptr, MS_BIND, nullptr) == 0 ? Result<void>{}
                                                                                : os_error("mount on", kUsualPlace);
}

}  // namespace

Result<UniqueFd> lay_out_bundle(const SandboxSpec& spec) {
  const ImageSpec& image = spec.image.value();
  const Path bundle = spec.scratch;
  auto lock = open_file(image.folder, O_RDONLY | O_DIRECTORY);
  if (!lock || ::flock(lock->get(), LOCK_SH) != 0) return Error{"its image has been removed"};
  Result<void> done = make_directories(bundle);
  if (done && ::mount("tmpfs", bundle.c_str(), "tmpfs", 0, "mode=700") != 0)
    return os_error("mount a tmpfs on", bundle);
  if (done) done = mount_volumes(spec, bundle / kBundleVolumes);
  if (done) done = mount_root(image, bundle / kBundleRoot);
  for (const std::string& folder : image.writable) {
    if (done) done = keep_writable(bundle / kBundleRoot, folder);
  }
  if (done) done = mount_programs(bundle);
  if (done) done = show_only_cgroup2();
  if (!done) return done.error();
  return lock;
}

}  // namespace podkeeper::runtime
