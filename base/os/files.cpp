#include "base/os/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <memory>

namespace podkeeper {
namespace {

Result<std::vector<std::string>> list_at(int parent, const char* name, const Path& path) {
  const int fd = ::openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0) return os_error("list", path);
  const std::unique_ptr<DIR, int (*)(DIR*)> directory{::fdopendir(fd), &::closedir};
  if (!directory) {
    const UniqueFd unowned{fd};
    return os_error("list", path);
  }
  std::vector<std::string> names;
  while (true) {
    errno = 0;
    const dirent* entry = ::readdir(directory.get());
    if (entry == nullptr) break;
    const std::string_view found = entry->d_name;
    if (found != "." && found != "..") names.emplace_back(found);
  }
  if (errno != 0) return os_error("list", path);
  std::ranges::sort(names);
  return names;
}

// A container can nest directories deeper than any stack, so a walk goes no deeper than this.
constexpr int kDeepestWalk = 128;

UniqueFd open_child_directory(int parent, const std::string& name) {
  return open_resolved(parent, name, O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
}

// What lies too deep is moved up into `top`, the tree's own directory, which is listed again until it is empty.
Result<void> remove_at(int parent, const Path& path, int top, int depth) {
  const std::string name = path.filename();
  if (::unlinkat(parent, name.c_str(), 0) == 0 || errno == ENOENT) return {};
  if (errno != EISDIR) return os_error("remove", path);

  const UniqueFd directory = open_child_directory(parent, name);
  if (!directory && errno == EXDEV)
    return errno_error("remove " + path.native() + ": something is mounted there", EXDEV);
  if (!directory) return errno == ENOENT ? Result<void>{} : os_error("remove", path);
  if (struct stat info{}; depth == kDeepestWalk && ::fstat(directory.get(), &info) == 0) {
    const std::string moved = ".deep-" + std::to_string(info.st_ino);
    return ::renameat(parent, name.c_str(), top, moved.c_str()) == 0 ? Result<void>{} : os_error("remove", path);
  }
  for (bool emptied = false; !emptied;) {
    const auto children = list_at(directory.get(), ".", path);
    if (!children) return children.error();
    for (const std::string& child : *children) {
      auto removed = remove_at(directory.get(), path / child, depth == 0 ? directory.get() : top, depth + 1);
      if (!removed) return removed;
    }
    emptied = depth > 0 || children->empty();
  }
  if (::unlinkat(parent, name.c_str(), AT_REMOVEDIR) != 0 && errno != ENOENT) return os_error("remove", path);
  return {};
}

void measure_at(int parent, const std::string& name, int depth, bool divides_links, TreeSize& size) {
  struct stat info{};
  if (::fstatat(parent, name.c_str(), &info, AT_SYMLINK_NOFOLLOW) != 0) return;
  const bool is_directory = S_ISDIR(info.st_mode);
  const auto sharers =
      static_cast<std::int64_t>(is_directory || !divides_links ? 1 : std::max<nlink_t>(info.st_nlink, 1));
  size.bytes += info.st_blocks * S_BLKSIZE / sharers;
  ++size.files;
  const UniqueFd directory = is_directory && depth < kDeepestWalk ? open_child_directory(parent, name) : UniqueFd{};
  if (!directory) return;
  for (const std::string& child : list_at(directory.get(), ".", name).value_or({}))
    measure_at(directory.get(), child, depth + 1, divides_links, size);
}

Result<void> write_and_sync(const Path& path, std::string_view data, mode_t mode) {
  const auto file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, mode);
  if (!file) return file.error();
  if (auto written = write_all(file->get(), path, data); !written) return written;
  if (::fsync(file->get()) != 0) return os_error("sync", path);
  return {};
}

}  // namespace

Result<UniqueFd> open_file(const Path& path, int flags, mode_t mode) {
  UniqueFd file{::open(path.c_str(), flags | O_CLOEXEC, mode)};
  if (!file) return os_error("open", path);
  return file;
}

UniqueFd open_resolved(int parent, const Path& path, int flags, unsigned resolve) {
  open_how how{.flags = static_cast<unsigned>(flags | O_CLOEXEC), .mode = 0, .resolve = resolve};
  UniqueFd file;
  // The kernel asks for another try if a rename or a mount happened anywhere meanwhile.
  do {
    file = UniqueFd{static_cast<int>(::syscall(SYS_openat2, parent, path.c_str(), &how, sizeof how))};
  } while (!file && errno == EAGAIN);
  return file;
}

std::string path_through(const UniqueFd& file) { return "/proc/self/fd/" + std::to_string(file.get()); }

Result<std::string> read_all(int fd, const std::string& name, std::size_t limit) {
  std::string content;
  std::array<char, 8192> buffer;
  while (true) {
    const ssize_t count = ::read(fd, buffer.data(), buffer.size());
    if (count == 0) return content;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return os_error("read", name);
    content.append(buffer.data(), count);
    if (content.size() > limit) return os_error("read", name, EFBIG);
  }
}

Result<std::string> read_file(const Path& path, std::size_t limit) {
  const auto file = open_file(path, O_RDONLY);
  if (!file) return file.error();
  return read_all(file->get(), path, limit);
}

Result<void> write_all(int fd, const std::string& name, std::string_view data) {
  while (!data.empty()) {
    const ssize_t count = ::write(fd, data.data(), data.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return os_error("write", name);
    data.remove_prefix(count);
  }
  return {};
}

Result<void> write_file(const Path& path, std::string_view data, int flags) {
  const auto file = open_file(path, O_WRONLY | flags);
  return file ? write_all(file->get(), path, data) : file.error();
}

Result<void> write_durably(const Path& path, std::string_view data, mode_t mode) {
  const Path draft = path.native() + ".new";
  Result<void> written = write_and_sync(draft, data, mode);
  if (written && ::rename(draft.c_str(), path.c_str()) != 0) written = os_error("replace", path);
  if (!written) {
    ::unlink(draft.c_str());
    return written;
  }
  const auto directory = open_file(path.parent_path(), O_RDONLY | O_DIRECTORY);
  if (!directory) return directory.error();
  if (::fsync(directory->get()) != 0) return os_error("sync", path.parent_path());
  return {};
}

Result<void> make_directories(const Path& path, mode_t mode) {
  const auto made = [&] { return ::mkdir(path.c_str(), mode) == 0 || errno == EEXIST; };
  if (made()) return {};
  if (errno == ENOENT && path.has_parent_path()) {
    if (auto parent = make_directories(path.parent_path(), mode); !parent) return parent;
    if (made()) return {};
  }
  return os_error("create directory", path);
}

Result<std::vector<std::string>> list_directory(const Path& path) { return list_at(AT_FDCWD, path.c_str(), path); }

Result<void> remove_tree(const Path& path) {
  const auto parent = open_file(path.parent_path(), O_PATH | O_DIRECTORY);
  if (!parent) return parent.error().is_errno(ENOENT) ? Result<void>{} : parent.error();
  return remove_at(parent->get(), path, -1, 0);
}

TreeSize measure_tree(const Path& path, bool divides_links) {
  TreeSize size;
  if (const auto parent = open_file(path.parent_path(), O_PATH | O_DIRECTORY))
    measure_at(parent->get(), path.filename(), 0, divides_links, size);
  return size;
}

bool path_exists(const Path& path) { return ::access(path.c_str(), F_OK) == 0; }

Result<Pipe> make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return os_error("create", "a pipe");
  return Pipe{UniqueFd{ends[0]}, UniqueFd{ends[1]}};
}

}  // namespace podkeeper
