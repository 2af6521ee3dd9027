#include "runtime/sandbox/sandbox.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "base/text.h"
#include "runtime/process/mount_points.h"
#include "runtime/sandbox/bundle.h"
#include "runtime/sandbox/mount_tree.h"

namespace podkeeper::runtime {
namespace {

// Follows the host's links, as from /var/run to /run, up to where the path enters one of the mounts.
std::string resolve(const Path& path, const std::vector<Mount>& mounts) {
  Path resolved;
  bool on_host = true;
  for (const Path& step : path) {
    resolved /= step;
    std::error_code failed;
    if (on_host && is_symlink(resolved, failed)) {
      if (Path real = canonical(resolved, failed); !failed) resolved = std::move(real);
    }
    on_host = on_host && std::ranges::count(mounts, resolved.native(), &Mount::target) == 0;
  }
  return resolved;
}

// Resolves the targets, and puts each mount after those that contain it.
std::vector<Mount> in_mounting_order(std::vector<Mount> mounts) {
  std::ranges::stable_sort(mounts, {}, [](const Mount& mount) { return std::ranges::count(mount.target, '/'); });
  std::vector<Mount> placed;
  for (Mount& mount : mounts) {
    mount.target = resolve(mount.target, placed);
    placed.push_back(std::move(mount));
  }
  std::ranges::stable_sort(placed, {}, &Mount::target);
  return placed;
}

// What is written under /dev and /proc is not the root file system's.
Result<void> make_root_read_only(int root) {
  std::vector<MountTree> kept;
  for (const char* path : {"/dev", "/proc"}) {
    auto tree = MountTree::take({.source = path, .target = path, .follows_host = true});
    if (!tree) return tree.error();
    kept.push_back(std::move(*tree));
  }
  Result<void> done = make_read_only(root, true, "/");
  for (const MountTree& tree : kept) {
    if (done) done = tree.attach(nullptr);
  }
  return done;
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

Result<void> open_mount_view(UniqueFd& mounts, UniqueFd& root) {
  mounts.reset(::open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC));
  root.reset(::open("/", O_PATH | O_CLOEXEC));
  return mounts && root ? Result<void>{} : os_error("open", "the mount namespace");
}

Result<void> enter_new_mount_namespace() {
  if (::unshare(CLONE_NEWNS) != 0) {
    Error error = os_error("create", "a mount namespace");
    if (error.is_errno(EPERM)) error.message += "; volumes, hostImages and a read-only root need an agent that is root";
    return error;
  }
  if (::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0) return os_error("isolate the mounts of", "/");
  return {};
}

Result<void> run_and_restore_namespace(const std::function<Result<void>()>& task) {
  UniqueFd mounts;
  UniqueFd root;
  if (auto opened = open_mount_view(mounts, root); !opened) return opened;
  Result<void> done = task();
  // A shim that stayed among a container's mounts would write the next one's files to the wrong place. EPERM is
  // harmless: a shim that may not return could not have left.
  if (!MountView{mounts.get(), root.get()}.enter() && (done || errno != EPERM)) std::abort();
  return done;
}

Result<std::unique_ptr<Sandbox>> Sandbox::build(const SandboxSpec& spec) {
  auto sandbox = std::make_unique<Sandbox>();
  Result<void> built = run_and_restore_namespace([&] {
    Result<void> entered = enter_new_mount_namespace();
    if (entered) entered = open_mount_view(sandbox->mounts_, sandbox->root_);
    if (!entered || !spec.image) return entered ? sandbox->mount_all(spec) : entered;
    auto lock = lay_out_bundle(spec);
    if (lock) sandbox->image_lock_ = std::move(*lock);
    return lock ? entered : lock.error();
  });
  if (built && !spec.image) sandbox->file_overrides_.emplace(sandbox->view().value(), spec.mounts);
  if (built) built = sandbox->set_file_overrides(spec.file_overrides);
  const bool needed = spec.image || !spec.mounts.empty() || spec.read_only_root || !spec.copy_on_write.empty() ||
                      !spec.file_overrides.empty();
  if (built) return sandbox;
  if (needed) return built.error();
  return std::make_unique<Sandbox>();
}

Result<void> Sandbox::set_file_overrides(const std::vector<FileOverride>& file_overrides) {
  if (!mounts_) return {};
  for (const FileOverride& file : file_overrides) {
    // The container may have added to the file, so it is written again only if our content has changed.
    if (const std::string hash = short_hash(file.content); written_file_overrides_[file.source] != hash) {
      if (auto written = write_file_override(file); !written) return written;
      written_file_overrides_[file.source] = hash;
    }
    std::error_code absent;
    if (!file_overrides_ || std::filesystem::is_symlink(file.target, absent)) continue;
    if (auto added = add_mount_point(file.target, false); !added) return added;
  }
  return file_overrides_ ? file_overrides_->set(file_overrides) : Result<void>{};
}

Result<void> Sandbox::mount_all(const SandboxSpec& spec) {
  const auto is_fatal = [&](const auto& result, const Mount& mount) { return !result && !spec.is_message(mount); };
  const std::vector<Mount> mounts = in_mounting_order(spec.mounts_and_message());
  std::vector<MountTree> trees;
  for (const Mount& mount : mounts) {
    auto tree = MountTree::take(mount);
    if (is_fatal(tree, mount)) return tree.error();
    if (tree) trees.push_back(std::move(*tree));
  }
  if (auto overlaid = make_copy_on_write(spec.copy_on_write, spec.scratch); !overlaid) return overlaid;

  // What is needed outside the volumes is made while the root can still be written. Where a working directory cannot
  // be made, the start says so.
  const std::string working_dir = resolve(spec.working_dir, mounts);
  const MountTree* around_working_dir = tree_around(working_dir, trees);
  for (const MountTree& tree : trees) {
    if (tree_around(tree.mount().target, trees) != nullptr) continue;
    if (auto added = add_mount_point(tree.mount().target, tree.is_directory()); is_fatal(added, tree.mount()))
      return added;
  }
  if (around_working_dir == nullptr && spec.make_working_dir) std::ignore = add_mount_point(working_dir, true);
  if (auto locked = spec.read_only_root ? make_root_read_only(root_.get()) : Result<void>{}; !locked) return locked;

  for (const MountTree& tree : trees) {
    if (auto attached = tree.attach(tree_around(tree.mount().target, trees)); is_fatal(attached, tree.mount()))
      return attached;
  }
  if (around_working_dir != nullptr) std::ignore = around_working_dir->make_inside(working_dir, true);
  for (const MountTree& tree : trees) {
    if (auto sealed = tree.seal(); !sealed) return sealed;
  }
  return {};
}

Result<void> Sandbox::add_mount_point(const Path& mount_point, bool is_directory) {
  auto lock = lock_mount_point(mount_point, is_directory);
  if (!lock) return lock.error();
  if (*lock) mount_points_.emplace_back(mount_point, std::move(*lock));
  return {};
}

Sandbox::~Sandbox() {
  // The folder's modification time records when the image was last used.
  if (image_lock_) ::futimens(image_lock_.get(), nullptr);
  for (auto& [path, lock] : mount_points_) {
    lock.reset();
    release_mount_point(path);
  }
}

std::optional<MountView> Sandbox::view() const {
  return mounts_ ? std::optional{MountView{mounts_.get(), root_.get()}} : std::nullopt;
}

}  // namespace podkeeper::runtime
