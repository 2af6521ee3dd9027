#include "agent/runners/disk_reading.h"

#include <sys/statvfs.h>

#include "base/os/host.h"
#include "manifests/values/resources.h"
#include "runtime/images/store.h"

namespace podkeeper::agent {
namespace {

struct DiskLevels {
  Level bytes;
  Level inodes;
};

DiskLevels levels_of_disk(const Path& folder) {
  struct statvfs disk{};
  ::statvfs(folder.c_str(), &disk);
  const auto level = [](std::uint64_t available, std::uint64_t capacity) {
    constexpr std::uint64_t kMost = manifests::Resources::kMost;
    return Level{static_cast<std::int64_t>(std::min(available, kMost)),
                 static_cast<std::int64_t>(std::min(capacity, kMost))};
  };
  return {level(disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize), level(disk.f_favail, disk.f_files)};
}

}  // namespace

Level memory_level() { return {memory_figure("MemAvailable"), memory_figure("MemTotal")}; }

Levels read_levels(const StateDir& state) {
  const DiskLevels disk = levels_of_disk(state.root);
  return {memory_level(), disk.bytes, disk.inodes};
}

DiskReading read_disk(const StateDir& state) {
  DiskReading reading{read_levels(state), path_exists(state.images()),
                      runtime::ImageStore{state.images()}.has_drafts()};
  const Level volumes = levels_of_disk(state.claimed_volumes()).bytes;
  if (volumes.capacity != reading.levels[1].capacity) reading.volumes = volumes;
  return reading;
}

}  // namespace podkeeper::agent
