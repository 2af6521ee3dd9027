#pragma once

#include "base/files.h"
#include "runtime/spawn.h"

namespace podkeeper::runtime {

// Starts the processes of a container that has an image. crun sets each up and leaves, and the shim, which adopts
// orphans, is its parent from then on. Of the options, those that say who it is and what it may do are not used: the
// spec has that.
class Crun {
 public:
  // `view` is the namespace that the bundle is in.
  Crun(ImageSpec spec, const Path& bundle, MountView view) : spec_{std::move(spec)}, bundle_{bundle}, view_{view} {}

  // Both return once the process is executing.
  Result<pid_t> run(const SpawnOptions& options);
  Result<pid_t> exec(const SpawnOptions& options) const;

 private:
  Result<std::string> process_json(const SpawnOptions& options) const;
  SpawnOptions command(const SpawnOptions& options, const std::vector<std::string>& words) const;
  Result<pid_t> detach(const SpawnOptions& options, std::vector<std::string> words) const;
  Result<void> write(const char* name, const std::string& text) const;
  std::string take(const char* name) const;

  ImageSpec spec_;
  Path bundle_;
  MountView view_;
};

}  // namespace podkeeper::runtime
