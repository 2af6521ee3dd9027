#include "runtime/sandbox/mount_tree.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "runtime/process/mount_points.h"

namespace podkeeper::runtime {
namespace {

// A volume's content is the containers' to change, and a link in it must not lead root anywhere else.
UniqueFd open_beneath(int root, const Path& path, int flags = 0) {
  return open_resolved(root, path.empty() ? "." : path, O_PATH | flags, RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS);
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

Error inner_path_error(const std::string& what) {
  if (errno != EXDEV) return os_error("open", what);
  return {what + " has a link that is absolute, or leads out of its volume"};
}

bool is_directory_fd(const UniqueFd& file) {
  struct stat info{};
  return ::fstat(file.get(), &info) == 0 && S_ISDIR(info.st_mode);
}

}  // namespace

Result<MountTree> MountTree::take(Mount mount) {
  UniqueFd source{::open(mount.source.c_str(), O_PATH | O_CLOEXEC)};
  if (!source) return os_error("open", mount.source);
  if (!mount.sub_path.empty()) source = make_beneath(source.get(), mount.sub_path, true);
  if (!source) return inner_path_error("the subPath " + mount.sub_path);
  if (auto kept = unmark_placeholder(path_through(source)); !kept)
    return os_error("open", mount.source, kept.error().errno_value());
  UniqueFd copy{::open_tree(source.get(), "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE)};
  if (!copy) return os_error("mount", mount.source);
  return MountTree{std::move(mount), std::move(copy), is_directory_fd(source)};
}

Result<UniqueFd> MountTree::make_inside(const Path& path, bool is_directory) const {
  const Path inner = path.lexically_relative(mount_.target);
  // A ConfigMap's files are links into a version that will be removed, so a mount over one must go over the link
  // itself.
  if (mount_.read_only && !is_directory) {
    if (UniqueFd existing = open_beneath(copy_.get(), inner, O_NOFOLLOW)) return existing;
  }
  UniqueFd made = make_beneath(copy_.get(), inner, is_directory);
  if (!made) return inner_path_error(path);
  return made;
}

Result<void> MountTree::attach(const MountTree* outer, const Path& place) const {
  const std::string& path = mount_.target;
  if (path == "/") return Error{"a volume cannot be mounted on /"};
  const auto target = outer == nullptr ? open_file(place.empty() ? Path{path} : place, O_PATH)
                                       : outer->make_inside(path, is_directory_);
  if (!target) return target.error();
  if (is_directory_fd(*target) != is_directory_) {
    return Error{"mount on " + path +
                 (is_directory_ ? ": it is a file, and what is to be mounted is a directory; subPath can name one file"
                                : ": it is a directory, and what is to be mounted is a file")};
  }
  if (::move_mount(copy_.get(), "", target->get(), "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) != 0)
    return os_error("mount on", path);
  mount_attr attributes{.propagation = mount_.follows_host ? 0U : unsigned{MS_PRIVATE}};
  if (::mount_setattr(copy_.get(), "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof attributes) != 0)
    return os_error("isolate", path);
  return {};
}

Result<void> MountTree::seal() const {
  return mount_.read_only ? make_read_only(copy_.get(), mount_.read_only_below, mount_.target) : Result<void>{};
}

const MountTree* tree_around(const std::string& path, const std::vector<MountTree>& trees) {
  const MountTree* outer = nullptr;
  for (const MountTree& tree : trees) {
    if (path.starts_with(tree.mount().target + "/")) outer = &tree;
  }
  return outer;
}

Result<void> make_read_only(int mount, bool below, const Path& name) {
  mount_attr attributes{.attr_set = MOUNT_ATTR_RDONLY};
  if (::mount_setattr(mount, "", AT_EMPTY_PATH | (below ? AT_RECURSIVE : 0), &attributes, sizeof attributes) != 0)
    return os_error("make read-only", name);
  return {};
}

}  // namespace podkeeper::runtime
