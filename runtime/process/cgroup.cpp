#include "runtime/process/cgroup.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/text.h"

namespace podkeeper::runtime {
namespace {

// Deepest first, ending with `root`.
std::vector<Path> cgroups_from(const Path& root) {
  std::vector<Path> found;
  for (const std::string& name : list_directory(root).value_or({})) {
    if (!path_exists(root / name / "cgroup.procs")) continue;
    for (Path& below : cgroups_from(root / name)) found.push_back(std::move(below));
  }
  found.push_back(root);
  return found;
}

}  // namespace

Result<Cgroup> Cgroup::open(Path path) {
  UniqueFd directory{::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  if (!directory) return os_error("open cgroup", path);
  UniqueFd events{::openat(directory.get(), "cgroup.events", O_RDONLY | O_CLOEXEC)};
  if (!events) return os_error("open cgroup", path);
  return Cgroup{std::move(path), std::move(directory), std::move(events)};
}

Result<Cgroup> Cgroup::create(Path path) {
  if (::mkdir(path.c_str(), 0755) != 0 && errno != EEXIST) return os_error("create cgroup", path);
  return open(std::move(path));
}

Result<void> Cgroup::write(std::string_view file, std::string_view value) const {
  return write_control_file(path_ / file, value);
}

bool Cgroup::populated() const {
  std::array<char, 128> buffer{};
  const ssize_t count = ::pread(events_.get(), buffer.data(), buffer.size(), 0);
  return count > 0 && keyed_number({buffer.data(), static_cast<std::size_t>(count)}, "populated") != 0;
}

bool Cgroup::had_oom_kill() const {
  return keyed_number(read_file(path_ / "memory.events").value_or(""), "oom_kill") > 0;
}

bool Cgroup::had_fork_refused() const { return keyed_number(read_file(path_ / "pids.events").value_or(""), "max") > 0; }

std::vector<pid_t> Cgroup::processes() const {
  std::vector<pid_t> found;
  for (const Path& cgroup : cgroups_from(path_)) {
    const std::string pids = read_file(cgroup / "cgroup.procs").value_or("");
    for (const std::string_view word : words(pids)) {
      // A process of another PID namespace is listed as 0, which kill() would take for our own group.
      if (const auto pid = parse_integer(word).value_or(0); pid > 0) found.push_back(static_cast<pid_t>(pid));
    }
  }
  return found;
}

Duration Cgroup::cpu_time() const {
  return std::chrono::microseconds{keyed_number(read_file(path_ / "cpu.stat").value_or(""), "usage_usec")};
}

std::int64_t Cgroup::working_set() const {
  if (const auto charged = parse_integer(trim(read_file(path_ / "memory.current").value_or("")))) {
    const std::int64_t idle = keyed_number(read_file(path_ / "memory.stat").value_or(""), "inactive_file");
    return std::max<std::int64_t>(*charged - idle, 0);
  }
  std::int64_t kibibytes = 0;
  for (const pid_t pid : processes())
    kibibytes += keyed_number(read_file("/proc/" + std::to_string(pid) + "/smaps_rollup").value_or(""), "Pss:");
  return kibibytes * 1024;
}

bool Cgroup::holds(pid_t pid) const { return std::ranges::count(processes(), pid) > 0; }

void Cgroup::signal_all(int signal) const {
  for (const pid_t pid : processes()) ::kill(pid, signal);
}

void Cgroup::kill() const {
  if (!write("cgroup.kill", "1")) signal_all(SIGKILL);
}

Result<void> Cgroup::remove() const {
  if (::rmdir(path_.c_str()) == 0 || errno == ENOENT) return {};
  for (const Path& cgroup : cgroups_from(path_)) {
    if (::rmdir(cgroup.c_str()) != 0) return os_error("remove cgroup", cgroup);
  }
  return {};
}

}  // namespace podkeeper::runtime
