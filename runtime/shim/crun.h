#pragma once

#include "base/files.h"
#include "runtime/spawn.h"

namespace podkeeper::runtime {

// One call of crun, and the files in which it tells what came of it.
class CrunCall {
 public:
  CrunCall(pid_t crun, UniqueFd root, Path files) : crun_{crun}, root_{std::move(root)}, files_{std::move(files)} {}
  CrunCall(CrunCall&&) = default;
  ~CrunCall();

  pid_t crun() const { return crun_; }
  // Once it has been started.
  std::optional<pid_t> process() const;
  // Once crun has ended without starting it.
  std::string complaint() const;
  // From crun's terminal to the process's own, which crun 1.8 does only once. False until there is a process.
  bool copy_window_size() const;

 private:
  std::string read(const char* extension) const;

  pid_t crun_;
  UniqueFd root_;
  Path files_;
};

// Starts the processes of a container that has an image. Of the options, those that say who it is and what it may do
// are not used: the spec has that.
class Crun {
 public:
  // `view` is the namespace that the bundle is in.
  Crun(ImageSpec spec, Path bundle, MountView view) : spec_{std::move(spec)}, bundle_{std::move(bundle)}, view_{view} {}

  // Returns once crun has left. The shim, which adopts orphans, is the parent from then on.
  Result<pid_t> run(const SpawnOptions& options);
  // Returns at once, since crun is held to the container's limits. It stays, and ends as the process does.
  Result<CrunCall> exec(const SpawnOptions& options);

 private:
  Result<std::string> process_json(const SpawnOptions& options) const;
  // crun has `document` as descriptor 3.
  Result<CrunCall> call(const SpawnOptions& options, const std::vector<std::string>& words,
                        const std::string& document);

  ImageSpec spec_;
  Path bundle_;
  MountView view_;
  std::int64_t calls_ = 0;
};

}  // namespace podkeeper::runtime
