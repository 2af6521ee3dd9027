#include "agent/pod/needed_files.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "runtime/process/mount_points.h"

namespace podkeeper::agent {
namespace {

// Linux reads no more of a #! line.
constexpr std::size_t kLongestFirstLine = 256;

bool lies_in(const Path& path, const Path& folder) { return (path.native() + "/").starts_with(folder.native() + "/"); }

// 0 if there is no such file.
mode_t mode_of(const Path& path) {
  struct stat info{};
  return ::stat(path.c_str(), &info) == 0 ? info.st_mode : 0;
}

// The files as a container would see them.
class ContainerFiles {
 public:
  explicit ContainerFiles(const NeededProgram& needed)
      : root_{::open(needed.root.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)}, mounts_{needed.mounts} {
    for (MountedPlace& mount : mounts_) mount.target = resolve(mount.target);
    std::ranges::sort(mounts_, std::greater{}, &MountedPlace::target);
  }

  // Where the host has it, or would have it. Absent if that cannot be known.
  std::optional<Path> locate(const Path& path) const {
    const Path place = resolve(path);
    const auto mount = std::ranges::find_if(mounts_, [&](const auto& each) { return lies_in(place, each.target); });
    if (!root_ || (mount != mounts_.end() && mount->source.empty())) return std::nullopt;
    Path found = mount == mounts_.end() ? place : Path{mount->source + place.native().substr(mount->target.size())};
    // What is left of links may lead into a volume, or elsewhere than they do on the host.
    std::error_code absent;
    for (Path step = found; step != step.root_path() && step != (mount == mounts_.end() ? "" : mount->source);
         step = step.parent_path()) {
      if (!mounts_.empty() && is_symlink(step, absent)) return std::nullopt;
    }
    return found;
  }

  // A mount point is made, with the folders above it.
  bool overlaps_a_mount(const Path& path) const {
    const Path place = resolve(path);
    return std::ranges::any_of(mounts_, [&](const MountedPlace& mount) {
      return lies_in(place, mount.target) || lies_in(mount.target, place);
    });
  }

 private:
  // Follows links within the root, as far as the path exists there, and gives it as the host names it.
  Path resolve(const Path& path) const {
    const UniqueFd file = open_resolved(root_.get(), path, O_PATH, RESOLVE_IN_ROOT);
    std::error_code ignored;
    if (file) return std::filesystem::read_symlink(path_through(file), ignored);
    return path == path.root_path() ? path : resolve(path.parent_path()) / path.filename();
  }

  UniqueFd root_;
  std::vector<MountedPlace> mounts_;  // The innermost first.
};

// Empty unless it is a script.
std::string interpreter_of(const Path& program) {
  const auto file = open_file(program, O_RDONLY);
  std::string start(kLongestFirstLine, '\0');
  start.resize(file ? std::max<ssize_t>(::read(file->get(), start.data(), start.size()), 0) : 0);
  const auto begin = start.find_first_not_of(" \t", 2);
  if (!start.starts_with("#!") || begin == std::string::npos) return "";
  return start.substr(begin, start.find_first_of(" \t\n", begin) - begin);
}

std::string program_problem(const NeededProgram& needed, const ContainerFiles& files) {
  const bool is_searched_for = needed.program.find('/') == std::string::npos;
  const Path working_dir = needed.working_dir;
  std::string problem = is_searched_for ? "is not found in PATH=" + needed.search_path : "does not exist";
  for (const std::string_view folder : split(is_searched_for ? std::string_view{needed.search_path} : ".", ':')) {
    const auto file = files.locate((working_dir / folder / needed.program).lexically_normal());
    if (!file) return "";
    const mode_t mode = mode_of(*file);
    if (mode == 0) continue;
    problem = "is not an executable file";
    if (!S_ISREG(mode) || (mode & 0111U) == 0) continue;
    const std::string interpreter = interpreter_of(*file);
    const auto other = interpreter.empty() ? std::nullopt : files.locate(working_dir / interpreter);
    if (!other || mode_of(*other) != 0) return "";
    problem = "names the interpreter " + quote(interpreter) + ", which does not exist";
  }
  return needed.is_secret ? "its program is missing, or cannot be executed"
                          : "the program " + quote(needed.program) + " " + problem;
}

std::string container_problem(const NeededProgram& needed) {
  const ContainerFiles files{needed};
  const bool is_made = needed.makes_working_dir || files.overlaps_a_mount(needed.working_dir);
  if (const auto folder = is_made ? std::nullopt : files.locate(needed.working_dir);
      folder && !S_ISDIR(mode_of(*folder)))
    return "the workingDir " + quote(needed.working_dir) +
           (mode_of(*folder) == 0 ? " does not exist" : " is not a directory");
  return program_problem(needed, files);
}

const char* host_path_problem(const NeededHostPath& needed) {
  const mode_t mode = runtime::is_placeholder(needed.path) ? 0 : mode_of(needed.path);
  if (mode != 0) return needed.file_type == 0 || (mode & S_IFMT) == needed.file_type ? nullptr : "is not of its type";
  if (!needed.may_be_made)
    return needed.file_type == 0 ? "does not exist; make it, or give it the type DirectoryOrCreate" : "does not exist";
  const bool has_a_place = needed.file_type != S_IFREG || S_ISDIR(mode_of(Path{needed.path}.parent_path()));
  return has_a_place ? nullptr : "is in a directory that does not exist";
}

}  // namespace

std::string find_missing(const NeededFiles& needed) {
  for (const NeededHostPath& each : needed.host_paths) {
    if (const char* problem = host_path_problem(each))
      return fmt::format("volume {}: the hostPath {} {}", quote(each.volume), quote(each.path), problem);
  }
  for (const NeededProgram& each : needed.programs) {
    if (const std::string problem = container_problem(each); !problem.empty())
      return fmt::format("container {}: {}", each.container, problem);
  }
  return "";
}

}  // namespace podkeeper::agent
