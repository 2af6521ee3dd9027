#include "runtime/sandbox/volume_set.h"

#include <sys/mount.h>
#include <sys/stat.h>

#include "base/text.h"
#include "runtime/sandbox/sandbox.h"

namespace podkeeper::runtime {
namespace {

Result<void> set_owner(const Volume& volume) {
  const mode_t mode = (volume.kind == VolumeKind::kFiles ? 0755U : 0777U) | (volume.group ? S_ISGID : 0U) |
                      (volume.is_sticky ? S_ISVTX : 0U);
  if ((volume.group && ::chown(volume.path.c_str(), -1, *volume.group) != 0) || ::chmod(volume.path.c_str(), mode) != 0)
    return os_error("set the owner of", volume.path);
  return {};
}

}  // namespace

Result<void> make_on_disk(const Volume& volume) {
  if (path_exists(volume.path)) return {};
  const Volume draft{.kind = volume.kind, .path = volume.path + ".new", .group = volume.group};
  if (auto made = make_directories(draft.path); !made) return made;
  if (auto owned = set_owner(draft); !owned) return owned;
  if (::rename(draft.path.c_str(), volume.path.c_str()) != 0) return os_error("create", volume.path);
  return {};
}

Result<void> VolumeSet::prepare(const std::vector<Volume>& volumes) {
  for (const Volume& volume : volumes) {
    if (const auto ready = prepare(volume); !ready)
      return Error{"volume " + quote(volume.name) + ": " + ready.error().message};
  }
  return {};
}

Result<void> VolumeSet::prepare(const Volume& volume) {
  if (volume.outlives_pod()) return {};
  if (volume.kind == VolumeKind::kDisk) return make_on_disk(volume);
  if (auto mounted = mount_memory(volume); !mounted) return mounted;
  return volume.kind == VolumeKind::kFiles ? files_[volume.path].write(volume) : Result<void>{};
}

Result<void> VolumeSet::mount_memory(const Volume& volume) {
  if (in_memory_.contains(volume.path)) return {};
  if (!hosts_mounts_) {
    UniqueFd mounts;
    if (auto opened = open_mount_view(mounts, hosts_root_); !opened) return opened;
    if (auto entered = enter_new_mount_namespace(); !entered) return entered;
    hosts_mounts_ = std::move(mounts);
  }
  if (auto made = make_directories(volume.path); !made) return made;
  const std::string options = volume.memory_bytes > 0 ? "size=" + std::to_string(volume.memory_bytes) : "";
  const unsigned long flags = volume.is_data_only ? MS_NODEV | MS_NOSUID | MS_NOEXEC : MS_NODEV;
  if (::mount("tmpfs", volume.path.c_str(), "tmpfs", flags, options.c_str()) != 0)
    return os_error("mount a tmpfs on", volume.path);
  in_memory_.insert(volume.path);
  return set_owner(volume);
}

Result<void> VolumeSet::start_over() {
  if (!hosts_mounts_) return {};
  if (!MountView{hosts_mounts_.get(), hosts_root_.get()}.enter()) return os_error("return to", "the host's mounts");
  hosts_mounts_.reset();
  in_memory_.clear();
  files_.clear();
  return {};
}

void VolumeSet::skip_groups_given(std::vector<Volume>& volumes) const {
  for (Volume& volume : volumes) {
    if (groups_given_.contains(volume.path)) volume.group_change = GroupChange::kNever;
  }
}

void VolumeSet::note_groups_given(const std::vector<Volume>& volumes) {
  for (const Volume& volume : volumes) {
    if (volume.group_change != GroupChange::kNever) groups_given_.insert(volume.path);
  }
}

void VolumeSet::pin_sub_paths(const std::string& container, const std::vector<Mount>& mounts) {
  for (const Mount& mount : mounts) {
    if (!mount.sub_path.empty() && files_.contains(mount.source)) files_.at(mount.source).pin(container);
  }
}

}  // namespace podkeeper::runtime
