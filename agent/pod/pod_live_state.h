// The half of a pod's state that is not stored: a new agent learns it again from the shim and the coordinator.
#pragma once

#include "agent/pod/image_query.h"
#include "agent/pod/pod_record.h"
#include "agent/pod/pod_spec.h"
#include "api/node/api_access.h"
#include "runtime/protocol/lease.h"

namespace podkeeper::agent {

inline WaitReason mount_wait_reason(const std::string& cause) {
  return {"ContainerCreating", "Mounting failed: " + cause, "FailedMount"};
}

inline WaitReason network_wait_reason(const std::string& cause) {
  return {"ContainerCreating", "It has no network: " + cause, "FailedCreatePodSandBox"};
}

struct ImageRequest {
  std::string container;
  ImageQuery query;
  bool is_for_edit = false;  // For the version that is to replace the pod.
};

// The state of a request for an image, until the container start that it is for.
struct ImageFetch {
  ImageQuery query;
  bool is_under_way = false;
  std::optional<Instant> pulled_since;
  std::optional<ImageAnswer> answer;
  bool needs_recheck = false;             // A start has failed with it, so it is asked for again.
  std::optional<WaitReason> wait_reason;  // The last failure.
  int failures = 0;
  Instant retry_at;
};

using ImageFetches = std::map<std::string, ImageFetch>;  // By container.

struct ProbeState {
  std::optional<Instant> due;
  bool in_flight = false;
  bool has_met_freeze = false;  // The result that is in flight says nothing of the program.
  int successes = 0;            // In a row, as are the failures.
  int failures = 0;
  std::string last_event;  // The event for its last result, if that had one.
};

struct ContainerLiveState {
  bool start_requested = false;
  std::optional<WaitReason> wait_reason;
  std::optional<Instant> retry_at;  // After a mount failed.
  std::string token_mount_error;    // The next start is tried without the pod's token.
  ByProbe<ProbeState> probes;
  std::optional<StopOrder> stop;  // Of this run alone.
  std::optional<runtime::StopTimes> stop_requested;
  std::optional<Instant> overdue_at;  // When a shim that has not killed it counts as stuck.
  Instant overdue_set_at;
  bool signalled_by_agent = false;
};

enum class ShimState : std::uint8_t {
  kAbsent,
  kAwaited,  // Launched or being looked for; nothing is known until its first report.
  kPresent,
  kLeaving,
};

// The pod as this node's forwarding rules see it.
struct PodEndpoint {
  std::optional<Ipv4> address;
  bool is_ready = false;
  api::EndpointState state = api::EndpointState::kReady;

  bool operator==(const PodEndpoint&) const = default;
};

// How far the current step of an EndpointRemoval has come.
struct RemovalProgress {
  bool is_dropped = false;  // By every other node.
  bool is_drain_requested = false;
  bool is_drained = false;
};

struct PodLiveState {
  std::vector<ContainerLiveState> containers;
  ShimState shim = ShimState::kAbsent;
  bool is_frozen = false;  // For a backup.
  bool is_replacement = false;
  std::optional<WaitReason> wait_reason;
  std::optional<WaitReason> node_error;  // Such as a full disk; tried again at `retry_at`.
  std::optional<Instant> retry_at;
  std::vector<std::string> predecessors;  // The pods that must stop before this one is admitted.
  ImageFetches fetches;
  ImageFetches edit_fetches;
  std::optional<std::vector<api::Token>> tokens;  // Absent until this agent has heard from the coordinator.
  std::string missing_volume;
  bool volumes_behind = false;  // The shim may have older files than the ConfigMaps and Secrets now hold.
  bool file_overrides_behind = false;
  PodEndpoint endpoint;
  RemovalProgress removal;
  // The revision that must be saved before a container starts: the first, or the latest to bring an address, a new
  // image or may_have_run.
  std::int64_t start_revision = 1;
  bool awaits_confirmation = false;  // By the reply to the report that is on its way.
  bool lease_is_new = false;
  bool volumes_cleared = false;
  bool logs_cleared = false;
  bool has_unsynced_writes = false;  // On a volume that another node may use next.
  bool is_syncing = false;
  Instant sync_due_at;  // When the sync should be over or, after a failure, is tried again.
  std::string sync_error;
  runtime::Lease lease;  // The latest that this agent has got; the shim may have had a later one from the agent before.
  std::optional<Instant> starting_since;  // These two are for the metrics.
  std::optional<Instant> stopping_since;
  std::vector<Event> unlogged_events;
};

}  // namespace podkeeper::agent
