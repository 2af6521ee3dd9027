// Takes in what has happened to a pod's processes: records it, adds events for it, and applies the restart policy.
#pragma once

#include "agent/pod/pod.h"
#include "runtime/protocol/shim_protocol.h"

namespace podkeeper::agent {

// The wait before another try: none at first, then 10 s, doubled each time.
Duration back_off(int failures, Duration longest);

inline constexpr const char* kDeadlineMessage = "Pod was active on the node longer than the specified deadline";

void observe_run(Pod& pod, const RunStatus& run, Duration longest_back_off, Moment now);
void observe_mount_failure(Pod& pod, const runtime::MountFailure& failure, Moment now);
void observe_fenced_start(Pod& pod, const std::string& container);
// `runs` is all that the shim knows.
void observe_shim_found(Pod& pod, const std::vector<RunStatus>& runs, Duration longest_back_off, Moment now);
void observe_shim_gone(Pod& pod, Duration longest_back_off, Moment now);
// The pod's record is from an earlier boot.
void observe_reboot(Pod& pod, const std::string& boot_id, Moment now);
// After a node shutdown, or a stop for a new address, all that was stopped starts again at once, whatever the restart
// policy.
void resume(Pod& pod);

// "Completed", "Error", "OOMKilled" and so on.
std::string termination_reason(const RunStatus& run);

}  // namespace podkeeper::agent
