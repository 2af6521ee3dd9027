#pragma once

#include "agent/lifecycle/admission.h"
#include "agent/pod/actions.h"
#include "agent/requests/environment.h"

namespace podkeeper::agent {

// Finds out whether the edited version of a pod could start, before the running version is stopped for it.
class EditChecks {
 public:
  // What would keep the `trial` version from starting even on an empty node. A pull that fails thus stops no running
  // pod, and one that succeeds adds no downtime. While an answer is only awaited, the reason has no message.
  std::optional<WaitReason> find_obstacle(Pod& trial, Pod& running, const PriorityClasses& classes,
                                          const PodInputs& inputs, Instant now);
  // Returns when the next check is due. A missing file is polled for, since nothing says when it comes.
  std::optional<Instant> request_file_check(const std::string& uid, Instant now, Actions& actions);
  // Absent if that check is no longer wanted. Otherwise, whether the answer differs from the last.
  std::optional<bool> files_checked(const std::string& uid, const NeededFiles& needed, const std::string& missing,
                                    Instant now);
  // For the new pod that takes an evicted one's place.
  void inherit(Pod& successor, const Pod& evicted);
  void cancel(const std::string& uid) { checks_.erase(uid); }

 private:
  struct FileCheck {
    NeededFiles needed;
    std::optional<std::string> missing;  // The last answer.
    bool is_under_way = false;
    Instant due;
  };

  std::map<std::string, FileCheck> checks_;  // By the uid of the pod that is to be replaced.
};

}  // namespace podkeeper::agent
