#pragma once

#include <map>
#include <set>

#include "base/os/files.h"
#include "runtime/protocol/sandbox_spec.h"

namespace podkeeper::runtime {

// A directory of files that change all at once, laid out as the kubelet does because programs watch for it: each
// version is a hidden directory, `..data` links to the current one, and each top-level name links into `..data`.
class FileVolume {
 public:
  // Does nothing if the files are as they were. After a failure, the version before is whole.
  Result<void> write(const Volume& volume);
  // Keeps the current version for as long as this is the container's latest pin, since a subPath mount is of that one.
  void pin(const std::string& container) { pins_[container] = current_; }

 private:
  Result<void> publish(const Path& root, const std::string& version, const std::set<std::string>& names);

  std::vector<VolumeFile> files_;
  std::set<std::string> names_;
  std::string current_;
  std::set<std::string> versions_;
  std::map<std::string, std::string> pins_;
};

}  // namespace podkeeper::runtime
