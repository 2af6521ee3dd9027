#pragma once

#include "base/os/files.h"
#include "runtime/process/spawn.h"

namespace podkeeper::runtime {

// Writes the file in place, so that containers which have it mounted see the change.
Result<void> write_file_override(const FileOverride& wanted);

// The file overrides of one container, which can come and go while it runs.
class FileOverrides {
 public:
  FileOverrides(MountView container, std::vector<Mount> mounts) : container_{container}, mounts_{std::move(mounts)} {}

  // What the container has a volume for is left as it is.
  Result<void> set(std::vector<FileOverride> files);
  // The kernel drops a mount when the host replaces the file under it, as DHCP clients do with resolv.conf. This
  // descriptor then has POLLPRI, and remount() mounts our file again.
  int events_fd() const { return events_.get(); }
  Result<void> remount();

 private:
  bool is_in_place(const FileOverride& wanted) const;
  Result<void> mount(const FileOverride& wanted) const;

  MountView container_;
  std::vector<Mount> mounts_;
  std::vector<FileOverride> files_;
  UniqueFd events_;
};

}  // namespace podkeeper::runtime
