// One version of a pod on this node. An edit or an eviction makes a new Pod, with a new uid; a reboot does not.
//
// What its processes did is known only from the shim, whose reports are kept in `current` and `previous`. What should
// happen next follows from `stop`, `hold` and each container's `restart_at`. The fields that are stored let a new
// agent carry on; the rest is learnt again.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/pod/image_query.h"
#include "agent/pod/pod_spec.h"
#include "agent/settings/pressure.h"
#include "api/node/node_protocol.h"
#include "runtime/protocol/lease.h"
#include "runtime/protocol/run_status.h"

namespace podkeeper::agent {

using api::Event;

enum class StopCause : std::uint8_t {
  kShutdown,
  kRemoved,
  kEvicted,
  kDeadline,
  kFinished,
  kUnhealthy,
  kRefused,
  kRenumbered
};

constexpr std::array<std::string_view, 8> names_of(StopCause /*unused*/) {
  return {"Shutdown", "Removed", "Evicted", "Deadline", "Finished", "Unhealthy", "Refused", "Renumbered"};
}

// What comes before the hooks and signals of a pod that is in a Service.
struct EndpointRemoval {
  enum class Step : std::uint8_t { kLeavingRules, kDraining, kOver };

  Step step = Step::kLeavingRules;
  Instant until;  // When the step ends at the latest; or when the last one did.
  bool is_needed = false;
  bool is_dropped = false;
  bool is_drain_requested = false;
  bool is_drained = false;

  static void fields(auto& self, auto visit) {
    visit("step", self.step);
    visit("until", self.until);
    visit("isNeeded", self.is_needed);
  }
};

constexpr std::array<std::string_view, 3> names_of(EndpointRemoval::Step /*unused*/) {
  return {"LeavingRules", "Draining", "Over"};
}

struct StopOrder {
  Instant began;
  StopCause cause = StopCause::kShutdown;
  std::optional<Duration> grace;         // Instead of the pod's.
  std::optional<Instant> node_deadline;  // Set by a node shutdown; nothing outlasts it.
  std::optional<EndpointRemoval> endpoint_removal;
  std::optional<Instant> turn_ends;  // In a node shutdown, when the pods after it begin to stop.

  static void fields(auto& self, auto visit) {
    visit("began", self.began);
    visit("cause", self.cause);
    visit("grace", self.grace);
    visit("nodeDeadline", self.node_deadline);
    visit("withdrawal", self.endpoint_removal);
    visit("turnEnds", self.turn_ends);
  }
};

// Why a container may not start.
struct WaitReason {
  std::string reason;
  std::string message;
  const char* event_reason = "Failed";

  bool operator==(const WaitReason& other) const { return reason == other.reason && message == other.message; }

  static void fields(auto& self, auto visit) {
    visit("reason", self.reason);
    visit("message", self.message);
  }
};

inline WaitReason mount_hold(const std::string& cause) {
  return {"ContainerCreating", "Mounting failed: " + cause, "FailedMount"};
}
inline WaitReason network_hold(const std::string& cause) {
  return {"ContainerCreating", "It has no network: " + cause, "FailedCreatePodSandBox"};
}

struct ImageWish {
  std::string container;
  ImageQuery query;
  bool is_for_edit = false;  // For the version that is to replace the pod.
};

// From the asking for an image until the start that it is for.
struct ImageFetch {
  ImageQuery query;
  bool is_under_way = false;
  std::optional<Instant> pulled_since;
  std::optional<ImageAnswer> answer;
  bool is_doubted = false;         // A start has failed with it, so it is asked for again.
  std::optional<WaitReason> hold;  // The last failure.
  int failures = 0;
  Instant retry_at;
};

using ImageFetches = std::map<std::string, ImageFetch>;  // By container.

// The image that a container was last started with.
struct ImageUse {
  std::string id;
  std::string digest;
  std::string stop_signal;

  static void fields(auto& self, auto visit) {
    visit("id", self.id);
    visit("digest", self.digest);
    visit("stopSignal", self.stop_signal);
  }
};

// How far a run has come: past its postStart hook, and then past its startup probe.
enum class Stage : std::uint8_t { kCreating, kRunning, kStarted };

constexpr std::array<std::string_view, 3> names_of(Stage /*unused*/) { return {"Creating", "Running", "Started"}; }

struct ProbeState {
  std::optional<Instant> due;
  bool in_flight = false;
  int successes = 0;  // In a row, as are the failures.
  int failures = 0;
  std::string complaint;  // The event for its last result, if that had one.
};

struct ContainerState {
  std::optional<runtime::RunStatus> current;
  std::optional<runtime::RunStatus> previous;
  std::optional<Instant> restart_at;
  int quick_exits = 0;
  Stage stage = Stage::kCreating;
  bool passes_readiness = false;
  bool outdated = false;  // Its run is from before the pod last had to begin again, with its init containers.

  bool start_requested = false;
  std::optional<WaitReason> hold;
  std::optional<Instant> retry_at;  // After a mount failed.
  ByProbe<ProbeState> probes;
  std::optional<StopOrder> stop;  // Of this run alone.
  std::optional<runtime::StopTimes> stop_requested;
  std::optional<Instant> overdue_at;  // When a shim that has not killed it counts as stuck.
  Instant overdue_set_at;
  bool signalled_by_agent = false;

  bool running() const { return current && !current->finished_at; }
  bool started() const { return running() && stage == Stage::kStarted; }
  bool ready() const { return started() && passes_readiness; }
  bool alive() const { return start_requested || running(); }
  bool is_up_to_date() const { return current && !outdated; }
  bool will_start() const { return !current || restart_at; }
  bool ended_for_good() const { return !alive() && !will_start(); }
  int next_run() const { return current ? current->run + 1 : 0; }

  static void fields(auto& self, auto visit) {
    visit("current", self.current);
    visit("previous", self.previous);
    visit("restartAt", self.restart_at);
    visit("quickExits", self.quick_exits);
    visit("stage", self.stage);
    visit("passesReadiness", self.passes_readiness);
    visit("outdated", self.outdated);
  }
};

struct Eviction {
  std::optional<Supply> supply;  // Absent if the pod broke a limit of its own.
  std::string message;

  static void fields(auto& self, auto visit) {
    visit("supply", self.supply);
    visit("message", self.message);
  }
};

// When one of the conditions in the pod's status last changed.
struct Transition {
  std::string type;
  bool holds = false;
  WallTime time;

  static void fields(auto& self, auto visit) {
    visit("type", self.type);
    visit("holds", self.holds);
    visit("time", self.time);
  }
};

enum class ShimState : std::uint8_t {
  kAbsent,
  kAwaited,  // Launched or being looked for; nothing is known until its first report.
  kPresent,
  kLeaving,
};

// What the node's own rules know of a pod.
struct Presence {
  std::optional<Ipv4> address;
  bool is_ready = false;
  api::EndpointState standing = api::EndpointState::kReady;

  bool operator==(const Presence&) const = default;
};

struct Pod {
  std::string uid;
  manifests::Object manifest;
  std::string file;
  std::string boot_id;
  WallTime created;
  std::optional<WallTime> admitted;
  std::optional<Instant> expires_at;  // By activeDeadlineSeconds.
  std::optional<std::int64_t> priority;
  std::vector<std::string> cgroups;  // One for each container, or none.
  std::string address;               // Its own, if it is to have one and has been given it.
  std::vector<ContainerState> containers;
  std::vector<ImageUse> images;  // One for each container, or none.
  std::optional<StopOrder> stop;
  std::optional<Eviction> eviction;  // Its own or, until it is admitted, its predecessor's.
  std::optional<WallTime> retired;   // When it was evicted, or its manifest was changed or removed.
  bool gone = false;                 // Retired and stopped, and kept only to be looked at.
  bool assigned = false;             // By the coordinator, which gave it its uid. It then has no file.
  bool is_final = false;  // The coordinator may have heard that a node shutdown ended it, so it never runs again.
  // The coordinator has said that it is still this node's, since it last had reason to be moved.
  bool is_confirmed = false;
  std::optional<Duration> removal_grace;  // These two are of assigned pods.
  std::optional<WaitReason> refusal;
  std::vector<Event> events;
  std::vector<Transition> transitions;

  PodSpec spec;
  ShimState shim = ShimState::kAbsent;
  std::optional<WaitReason> hold;
  std::optional<WaitReason> fault;  // Of the node, such as a full disk; tried again at `retry_at`.
  std::optional<Instant> retry_at;
  std::vector<std::string> predecessors;
  ImageFetches fetches;
  ImageFetches edit_fetches;
  bool is_replacement = false;
  bool volumes_behind = false;  // The shim may have older files than the ConfigMaps and Secrets now hold.
  std::string missing_volume;
  bool file_overrides_behind = false;
  Presence presence;
  bool volumes_cleared = false;
  bool logs_cleared = false;
  bool has_unsynced_writes = false;  // On a volume that another node may use next.
  bool is_syncing = false;
  bool awaits_confirmation = false;  // By the receipt for the report that is on its way.
  bool lease_is_new = false;
  Instant sync_due_at;  // To be over or, after a failure, to be tried again.
  std::string sync_trouble;
  runtime::Lease lease;  // The latest that this agent has got; the shim may have had a later one from the agent before.
  std::optional<Instant> starting_since;  // These two are for the metrics.
  std::optional<Instant> stopping_since;
  std::vector<Event> unannounced;
  std::int64_t revision = 1;  // Counts changes to what is stored.
  std::int64_t requested_revision = 0;
  std::int64_t saved_revision = 0;
  std::int64_t unsavable_revision = 0;
  std::int64_t address_revision = 0;

  bool is_saved_or_unsavable() const { return std::max(saved_revision, unsavable_revision) == revision; }
  JsonView container_document(std::size_t index) const { return containers_of(manifest.document).at(index); }
  std::optional<std::size_t> index_of(std::string_view container) const;

  // Fills in `spec`, and a state for each container, from the manifest.
  void derive_spec(const HostImages& images);
  std::string listed_name(const std::string& node_name) const {
    return assigned ? spec.key.name : spec.key.name + "-" + node_name;
  }
  const std::string& reached_at(const std::string& node_address) const {
    return spec.has_own_address ? address : node_address;
  }
  const std::string& stop_signal(std::size_t index) const {
    return index < images.size() && !images[index].id.empty() ? images[index].stop_signal
                                                              : spec.containers[index].stop_signal;
  }
  ImageFetches& fetches_like(const ImageWish& wish) { return wish.is_for_edit ? edit_fetches : fetches; }
  bool is_withdrawn() const { return stop && stop->endpoint_removal; }
  bool is_being_withdrawn() const {
    return is_withdrawn() && stop->endpoint_removal->step != EndpointRemoval::Step::kOver;
  }
  api::EndpointState standing() const;
  bool is_critical() const;
  bool is_movable() const;
  // From the coordinator, and of no set that would replace it.
  bool is_bare() const;
  bool is_synced() const { return !has_unsynced_writes && !is_syncing; }
  bool stops_for(StopCause cause) const { return stop && stop->cause == cause; }

  bool may_have_processes() const;
  bool has_run_under_this_shim() const;
  // Whether the init container or sidecar at `index` lets those after it start.
  bool lets_next_start(std::size_t index) const;
  bool init_failed() const;
  // Its outcome is settled, though sidecars may still be running.
  bool finished() const;
  bool completed() const { return finished() && !may_have_processes(); }
  // Completed, and not just until the end of a node shutdown.
  bool completed_for_good() const { return is_final || (completed() && !stops_for(StopCause::kShutdown)); }

  // None if the prefix is empty.
  std::vector<std::string> cgroup_paths(const std::string& prefix) const;
  // It starts nothing more until the coordinator has been asked anew.
  void doubt();
  void note_sync_trouble(const std::string& cause, WallTime now);
  void note(Event event);
  // Counts it as one more of the event with the `earlier` message, which is not worth a log line or a write.
  void note_again(const std::string& earlier, Event event);

  static void fields(auto& self, auto visit) {
    visit("uid", self.uid);
    visit("manifest", self.manifest);
    visit("file", self.file);
    visit("assigned", self.assigned);
    visit("bootId", self.boot_id);
    visit("created", self.created);
    visit("admitted", self.admitted);
    visit("expiresAt", self.expires_at);
    visit("priority", self.priority);
    visit("cgroups", self.cgroups);
    visit("address", self.address);
    visit("containers", self.containers);
    visit("images", self.images);
    visit("stop", self.stop);
    visit("eviction", self.eviction);
    visit("retired", self.retired);
    visit("gone", self.gone);
    visit("removalGrace", self.removal_grace);
    visit("refusal", self.refusal);
    visit("isFinal", self.is_final);
    visit("isConfirmed", self.is_confirmed);
    visit("events", self.events);
    visit("transitions", self.transitions);
  }
};

}  // namespace podkeeper::agent
