#pragma once

#include <sys/types.h>

#include <filesystem>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/unique_fd.h"
#include "base/result.h"

namespace podkeeper {

using Path = std::filesystem::path;

inline constexpr std::size_t kNoLimit = std::numeric_limits<std::size_t>::max();

// Always close-on-exec.
Result<UniqueFd> open_file(const Path& path, int flags, mode_t mode = 0600);
// openat2(), with its RESOLVE_ flags. If the result is empty, errno says why.
UniqueFd open_resolved(int parent, const Path& path, int flags, unsigned resolve);
// A short and plain path that leads this process to the file, for as long as it is open.
std::string path_through(const UniqueFd& file);

// Fails with EFBIG as soon as more than `limit` bytes have come. `name` is for errors.
Result<std::string> read_all(int fd, const std::string& name, std::size_t limit = kNoLimit);
Result<std::string> read_file(const Path& path, std::size_t limit = kNoLimit);

Result<void> write_all(int fd, const std::string& name, std::string_view data);
// Opens the file for writing, with `flags` such as O_CREAT added, and writes all the data.
Result<void> write_file(const Path& path, std::string_view data, int flags);
// For the kernel's control files, which exist already.
inline Result<void> write_control_file(const Path& path, std::string_view data) { return write_file(path, data, 0); }

// After a crash or power cut the file is the old one or the new one; once this returns, the new one.
Result<void> write_durably(const Path& path, std::string_view data, mode_t mode = 0600);

// Creates the missing parents too.
Result<void> make_directories(const Path& path, mode_t mode = 0700);
// Sorted names.
Result<std::vector<std::string>> list_directory(const Path& path);
// Follows no link and enters no mount. A path that is already gone is no error.
Result<void> remove_tree(const Path& path);

struct TreeSize {
  std::int64_t bytes = 0;  // On the disk.
  std::int64_t files = 0;
};
// Follows no link and enters no mount. A file's size is divided among its hard links, or else counts whole for each.
TreeSize measure_tree(const Path& path, bool divides_links = true);

bool path_exists(const Path& path);

struct Pipe {
  UniqueFd reader;
  UniqueFd writer;
};
Result<Pipe> make_pipe();

}  // namespace podkeeper
