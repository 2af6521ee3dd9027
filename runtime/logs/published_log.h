// A run's log under the kubelet's names, where log shippers look:
//
//   POD_FOLDER/CONTAINER/RUN.log          the file that grows; a link in /var/log/containers leads to it
//   POD_FOLDER/CONTAINER/RUN.log.TIME     those before it
//   POD_FOLDER/.podkeeper                 a link to the pod's folder in the state directory
//
// Each file is a hard link to a segment of our own log, or a copy if that is on another mount. Our own log thus
// depends on nothing here. A pod's folder may be a kubelet's or another node's, so only the last link makes it ours.
#pragma once

#include <deque>

#include "base/os/files.h"
#include "runtime/protocol/shim_protocol.h"

namespace podkeeper::runtime {

class PublishedLog {
 public:
  PublishedLog(LogOptions options, int run) : options_{std::move(options)}, run_{run} {}

  // The segment is new and empty. It takes the place of RUN.log, which is rotated by renaming, as shippers expect.
  void begin_segment(const Path& segment);
  // The records have just been added to the segment.
  void append(std::string_view records);
  void close() { copy_.reset(); }
  // Why shippers miss some of the log. Only the run's first failure is given, and only once.
  std::string take_problem() { return std::exchange(problem_, {}); }

 private:
  Result<void> publish(const Path& segment);
  Result<void> rotate(const Path& current);
  void note(const Result<void>& result);

  LogOptions options_;
  int run_;
  UniqueFd copy_;
  std::int64_t copy_bytes_ = 0;
  std::deque<Path> rotated_;  // Oldest first.
  WallTime last_rotation_;
  std::string problem_;
  bool has_failed_ = false;
};

struct PublishedLogs {
  Path pods;        // Has a folder for each pod.
  Path links;       // Has a link for each run.
  Path state_pods;  // Has the folders of this node's pods, with their own logs.

  // Removes the runs that this node's own logs no longer have, and the folders of pods that are gone. A run that was
  // written to within `retention` stays for its shipper, and the result is then true.
  bool sweep(Duration retention) const;
};

}  // namespace podkeeper::runtime
