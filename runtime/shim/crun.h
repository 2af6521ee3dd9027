#pragma once

#include "base/os/files.h"
#include "runtime/process/spawn.h"

namespace podkeeper::runtime {

// One call of crun, and the pid file and the log that it writes.
class CrunCall {
 public:
  CrunCall(Spawning crun, UniqueFd root, Path files)
      : crun_{std::move(crun)}, root_{std::move(root)}, files_{std::move(files)} {}
  CrunCall(CrunCall&&) = default;
  ~CrunCall();

  const Spawning& crun() const { return crun_; }
  // The pid of the process that crun starts, once there is one.
  std::optional<pid_t> process() const;
  // Why crun has ended without starting the process.
  std::string error_line() const;

 private:
  std::string read(const char* extension) const;

  Spawning crun_;
  UniqueFd root_;
  Path files_;
};

// Starts the processes of a container that has an image. Of the options, those that say who it is and what it may do
// are not used: the spec has that.
class Crun {
 public:
  // `view` is the namespace that the bundle is in.
  Crun(ImageSpec spec, Path bundle, MountView view) : spec_{std::move(spec)}, bundle_{std::move(bundle)}, view_{view} {}

  // Neither waits for crun. In run(), crun exits once the container runs, and the shim, which adopts orphans, is
  // the parent from then on.
  Result<CrunCall> run(const SpawnOptions& options);
  // The master of the terminal that crun has made, once a run() that asked for one has succeeded.
  Result<UniqueFd> take_terminal();
  // crun stays, and podkeeper-reaper is the command's parent. `link` is the reaper's end of its socket.
  Result<CrunCall> exec(SpawnOptions options, int link);

 private:
  Result<std::string> process_json(const SpawnOptions& options) const;
  // crun has `document` as descriptor 3, and `more` after that.
  Result<CrunCall> call(const SpawnOptions& options, const std::vector<std::string>& words, const std::string& document,
                        const std::vector<int>& more = {});

  ImageSpec spec_;
  Path bundle_;
  MountView view_;
  UniqueFd terminal_listener_;
  std::int64_t calls_ = 0;
};

}  // namespace podkeeper::runtime
