#include "agent/runners/disk_reading.h"

#include <sys/statvfs.h>

#include "base/os/host.h"
#include "manifests/values/resources.h"
#include "runtime/images/store.h"

namespace podkeeper::agent {

Level memory_level() { return {memory_figure("MemAvailable"), memory_figure("MemTotal")}; }

Levels read_levels(const StateDir& state) {
  struct statvfs disk{};
  ::statvfs(state.root.c_str(), &disk);
  const auto level = [](std::uint64_t available, std::uint64_t capacity) {
    constexpr std::uint64_t kMost = manifests::Resources::kMost;
    return Level{static_cast<std::int64_t>(std::min(available, kMost)),
                 static_cast<std::int64_t>(std::min(capacity, kMost))};
  };
  return {memory_level(), level(disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize),
          level(disk.f_favail, disk.f_files)};
}

DiskReading read_disk(const StateDir& state) {
  DiskReading reading{read_levels(state), path_exists(state.images()),
                      runtime::ImageStore{state.images()}.has_drafts()};
  const Level volumes = read_levels({state.claimed_volumes()})[1];
  if (volumes.capacity != reading.levels[1].capacity) reading.volumes = volumes;
  return reading;
}

}  // namespace podkeeper::agent
