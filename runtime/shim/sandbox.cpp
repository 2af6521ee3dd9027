#include "runtime/shim/sandbox.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>

#include "runtime/mount_points.h"

namespace podkeeper::runtime {
namespace {

// A volume's content is the containers' to change, and a link in it must not lead root anywhere else.
UniqueFd open_beneath(int root, const Path& path) {
  UniqueFd file;
  // The kernel asks for another try if a rename or a mount happened anywhere meanwhile.
  do {
    file = open_resolved(root, path.empty() ? "." : path, O_PATH, RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS);
  } while (!file && errno == EAGAIN);
  return file;
}

// New directories take the mode of the one that holds them, so that whoever may write to the volume may write there.
UniqueFd make_beneath(int root, const Path& path, bool is_directory) {
  if (UniqueFd existing = open_beneath(root, path); existing || errno != ENOENT || path.empty()) return existing;
  const UniqueFd parent = make_beneath(root, path.parent_path(), true);
  struct stat info{};
  if (!parent || ::fstat(parent.get(), &info) != 0) return {};
  const std::string name = path.filename();
  const mode_t saved_mask = ::umask(0);
  const int made = is_directory ? ::mkdirat(parent.get(), name.c_str(), info.st_mode & 07777U)
                                : ::mknodat(parent.get(), name.c_str(), S_IFREG | 0644, 0);
  ::umask(saved_mask);
  return made == 0 || errno == EEXIST ? open_beneath(root, path) : UniqueFd{};
}

Error inner_path_error(std::string_view what, const std::string& path) {
  if (errno != EXDEV) return os_error("open " + std::string{what}, path);
  return {std::string{what} + " " + path + " leads out of its volume through a link"};
}

bool set_attributes(int mount, const char* path, unsigned flags, mount_attr attributes) {
  return ::mount_setattr(mount, path, flags | AT_EMPTY_PATH, &attributes, sizeof attributes) == 0;
}

// The layers are named from within the scratch directory, since the options have no room for an odd path.
Result<void> make_copy_on_write(const std::vector<std::string>& directories, const Path& scratch) {
  if (directories.empty()) return {};
  if (auto made = make_directories(scratch); !made) return made;
  if (::mount("tmpfs", scratch.c_str(), "tmpfs", 0, "mode=700") != 0 || ::chdir(scratch.c_str()) != 0)
    return os_error("mount a tmpfs on", scratch);
  for (const std::string& directory : directories) {
    const std::string upper = Path{directory}.filename();
    const std::string work = upper + ".work";
    std::string options = "lowerdir=" + directory;
    options.append(",upperdir=").append(upper).append(",workdir=").append(work);
    struct stat info{};
    if (::stat(directory.c_str(), &info) != 0 || ::mkdir(upper.c_str(), 0) != 0 || ::mkdir(work.c_str(), 0700) != 0 ||
        ::chmod(upper.c_str(), info.st_mode & 07777U) != 0 ||
        ::mount("overlay", directory.c_str(), "overlay", 0, options.c_str()) != 0) {
      return os_error("mount an overlay on", directory);
    }
  }
  return {};
}

}  // namespace

// A copy of the mounts at a source, on its way to its target.
struct Sandbox::Tree {
  Result<void> clone() {
    UniqueFd source{::open(mount.source.c_str(), O_PATH | O_CLOEXEC)};
    if (!source) return os_error("open", mount.source);
    if (!mount.sub_path.empty()) source = make_beneath(source.get(), mount.sub_path, true);
    if (!source) return inner_path_error("the subPath", mount.sub_path);
    copy.reset(::open_tree(source.get(), "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE));
    struct stat info{};
    if (!copy || ::fstat(copy.get(), &info) != 0) return os_error("mount", mount.source);
    is_directory = S_ISDIR(info.st_mode);
    return {};
  }

  Result<void> attach() const {
    if (::move_mount(copy.get(), "", target.get(), "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) != 0)
      return os_error("mount on", mount.target);
    if (!mount.follows_host && !set_attributes(copy.get(), "", AT_RECURSIVE, {.propagation = MS_PRIVATE}))
      return os_error("isolate", mount.target);
    return {};
  }

  bool holds(const Tree& other) const { return other.mount.target.starts_with(mount.target + "/"); }

  Mount mount;
  bool optional = false;
  UniqueFd copy;
  bool is_directory = false;
  UniqueFd target;
};

Result<void> enter_new_mount_namespace() {
  if (::unshare(CLONE_NEWNS) != 0) {
    Error error = os_error("create", "a mount namespace");
    if (error.code == EPERM) error.message += "; volumes, hostImages and a read-only root need an agent that is root";
    return error;
  }
  if (::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0) return os_error("isolate the mounts of", "/");
  return {};
}

Result<std::unique_ptr<Sandbox>> Sandbox::build(const SandboxSpec& spec) {
  const auto open_view = [](UniqueFd& mounts, UniqueFd& root) {
    mounts.reset(::open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC));
    root.reset(::open("/", O_PATH | O_CLOEXEC));
    return mounts && root ? Result<void>{} : os_error("open", "the mount namespace");
  };
  UniqueFd own_mounts;
  UniqueFd own_root;
  if (auto opened = open_view(own_mounts, own_root); !opened) return opened.error();

  auto sandbox = std::make_unique<Sandbox>();
  Result<void> built = enter_new_mount_namespace();
  const bool entered = built || built.error().code != EPERM;
  if (built) built = open_view(sandbox->mounts_, sandbox->root_);
  if (built) built = sandbox->furnish(spec);
  // A shim that stayed among a container's mounts would write the next one's files to the wrong place.
  if (entered && !MountView{own_mounts.get(), own_root.get()}.enter()) std::abort();

  const bool needed = !spec.mounts.empty() || spec.read_only_root || !spec.copy_on_write.empty();
  if (built) return sandbox;
  if (needed) return built.error();
  return std::make_unique<Sandbox>();
}

Result<void> Sandbox::furnish(const SandboxSpec& spec) {
  // Every source is taken before any mount can hide it. A mount comes after those that hold it.
  std::vector<Tree> trees;
  for (const char* kernel_files : {"/dev", "/proc"}) {
    if (spec.read_only_root) trees.push_back({{.source = kernel_files, .target = kernel_files, .follows_host = true}});
  }
  for (const Mount& mount : spec.mounts) trees.push_back({mount});
  if (spec.message) trees.push_back({*spec.message, true});
  std::ranges::stable_sort(trees, {}, [](const Tree& tree) { return tree.mount.target; });
  for (Tree& tree : trees) {
    if (auto cloned = tree.clone(); !cloned && !tree.optional) return cloned;
  }
  if (auto covered = make_copy_on_write(spec.copy_on_write, spec.scratch); !covered) return covered;

  // The innermost volume that holds it. The copy of /dev has the host's own files, and does not count.
  const auto outer_of = [&](const Tree& tree) {
    const Tree* outer = nullptr;
    for (const Tree& other : trees) {
      if (other.holds(tree) && (!spec.read_only_root || other.mount.source != "/dev")) outer = &other;
    }
    return outer;
  };
  for (Tree& tree : trees) {
    if (outer_of(tree) != nullptr) continue;
    auto held = hold_mount_point(tree.mount.target, tree.is_directory);
    if (held) mount_points_.emplace_back(tree.mount.target, std::move(*held));
    if (!held && !tree.optional) return held.error();
  }
  if (spec.read_only_root && !set_attributes(root_.get(), "", AT_RECURSIVE, {.attr_set = MOUNT_ATTR_RDONLY}))
    return os_error("make read-only", "/");

  for (Tree& tree : trees) {
    Result<void> mounted = find_target(tree, outer_of(tree));
    if (mounted) mounted = tree.attach();
    if (!mounted && !tree.optional) return mounted;
  }
  // Last, since mount points are made in them.
  for (const Tree& tree : trees) {
    const unsigned depth = tree.mount.read_only_below ? AT_RECURSIVE : 0;
    if (tree.mount.read_only && !set_attributes(tree.copy.get(), "", depth, {.attr_set = MOUNT_ATTR_RDONLY}))
      return os_error("make read-only", tree.mount.target);
  }
  return {};
}

Result<void> Sandbox::find_target(Tree& tree, const Tree* outer) {
  const Path path = tree.mount.target;
  if (path == "/") return Error{"a volume cannot be mounted on /"};
  tree.target = outer == nullptr
                    ? UniqueFd{::open(path.c_str(), O_PATH | O_CLOEXEC)}
                    : make_beneath(outer->copy.get(), path.lexically_relative(outer->mount.target), tree.is_directory);
  struct stat info{};
  if (!tree.target || ::fstat(tree.target.get(), &info) != 0) return inner_path_error("the mount point", path);
  if (S_ISDIR(info.st_mode) == tree.is_directory) return {};
  return Error{"mount on " + path.native() +
               (tree.is_directory ? ": it is a file, and the volume a directory; name one file of it with subPath"
                                  : ": it is a directory, and the volume a file")};
}

Sandbox::~Sandbox() {
  for (auto& [path, lock] : mount_points_) {
    lock.reset();
    release_mount_point(path);
  }
}

std::optional<MountView> Sandbox::view() const {
  return mounts_ ? std::optional{MountView{mounts_.get(), root_.get()}} : std::nullopt;
}

}  // namespace podkeeper::runtime
