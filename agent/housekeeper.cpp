#include "agent/housekeeper.h"

#include <sys/statvfs.h>

#include "base/host.h"
#include "base/log.h"
#include "runtime/cgroup.h"
#include "runtime/mount_points.h"

namespace podkeeper::agent {
namespace {

struct Subject {
  std::string uid;
  std::vector<std::string> cgroups;
};

struct Survey {
  std::map<std::string, PodUsage> usage;
  Levels levels;
};

PodUsage measure(const Subject& subject, const StateDir& state, bool with_disk) {
  PodUsage usage;
  for (const std::string& path : subject.cgroups) {
    if (const auto cgroup = runtime::Cgroup::open(path)) usage.memory += cgroup->working_set();
  }
  if (!with_disk) return usage;
  const auto add = [&](const Path& path) {
    const TreeSize size = measure_tree(path);
    usage.disk = {usage.disk.bytes + size.bytes, usage.disk.files + size.files};
    return size.bytes;
  };
  const Path folder = state.pod(subject.uid);
  const Path volumes = state.volumes(subject.uid);
  for (const std::string& name : list_directory(folder).value_or({})) {
    if (folder / name != volumes) add(folder / name);
  }
  for (const std::string& name : list_directory(volumes).value_or({})) usage.volumes[name] = add(volumes / name);
  return usage;
}

}  // namespace

Levels read_levels(const StateDir& state) {
  struct statvfs disk{};
  ::statvfs(state.root.c_str(), &disk);
  const auto level = [](std::uint64_t available, std::uint64_t capacity) {
    constexpr std::uint64_t kMost = Resources::kMost;
    return Level{static_cast<std::int64_t>(std::min(available, kMost)),
                 static_cast<std::int64_t>(std::min(capacity, kMost))};
  };
  return {Level{memory_figure("MemAvailable"), memory_figure("MemTotal")},
          level(disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize), level(disk.f_favail, disk.f_files)};
}

void Housekeeper::clear_volumes(const std::string& uid, std::vector<Path> mount_points) {
  ++removals_;
  worker_.run(
      [volumes = node_.facts().state.volumes(uid), mount_points = std::move(mount_points)] {
        for (const Path& path : mount_points) runtime::release_mount_point(path);
        return remove_tree(volumes);
      },
      [this](const Result<void>& removed) {
        if (!removed) log::warn(removed.error().message);
        if (--removals_ == 0) on_news_();
      });
}

void Housekeeper::survey() {
  const StateDir& state = node_.facts().state;
  const bool was_pressed = node_.pressure().on_memory() || node_.pressure().on_disk();
  node_.observe_levels(read_levels(state), monotonic_now());
  if (was_pressed || node_.pressure().shortage()) on_news_();

  std::vector<Subject> subjects;
  for (const Pod* pod : node_.pods_to_measure()) subjects.push_back({pod->uid, pod->cgroups});
  if (subjects.empty() || std::exchange(measuring_, true)) return;
  const auto& shortage = node_.pressure().shortage();
  const std::optional<Supply> short_of = shortage ? std::optional{shortage->supply} : std::nullopt;
  worker_.run(
      [state, subjects = std::move(subjects), short_of] {
        Survey found;
        // Short memory cannot wait for a walk over the disk.
        for (const Subject& subject : subjects)
          found.usage[subject.uid] = measure(subject, state, short_of != Supply::kMemory);
        found.levels = read_levels(state);
        return found;
      },
      [this, short_of](const Survey& found) {
        measuring_ = false;
        node_.observe_levels(found.levels, monotonic_now());
        // For another shortage, other pods and other things would have been measured.
        const auto& now_short = node_.pressure().shortage();
        if (!now_short || now_short->supply == short_of) node_.observe_usage(found.usage, Moment::now());
        on_news_();
      });
}

}  // namespace podkeeper::agent
