// The stored half of a pod: what pod.json holds, and all that a new agent needs in order to carry on.
#pragma once

#include "agent/settings/pressure.h"
#include "api/node/node_protocol.h"
#include "runtime/protocol/run_status.h"

namespace podkeeper::agent {

using api::Event;
using runtime::RunStatus;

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

// The first part of the stop of a pod that is in a Service: the nodes stop sending it connections, and the open ones
// finish. Its hooks and signals come after that.
struct EndpointRemoval {
  enum class Step : std::uint8_t { kLeavingRules, kDraining, kOver };

  Step step = Step::kLeavingRules;
  Instant until;           // When the step ends at the latest; or when the last one did.
  bool is_needed = false;  // It is its Service's last endpoint, and serves on until it has a replacement.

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
  std::optional<Instant> window_ends;  // In a node shutdown, when the pods after it begin to stop.

  static void fields(auto& self, auto visit) {
    visit("began", self.began);
    visit("cause", self.cause);
    visit("grace", self.grace);
    visit("nodeDeadline", self.node_deadline);
    visit("withdrawal", self.endpoint_removal);
    visit("turnEnds", self.window_ends);
  }
};

// A pod's place in a start-up by priority; see StartOrder.
struct StartTurn {
  Instant start_up_began;
  std::optional<Instant> ends;  // At the latest. Absent while the pod waits for its turn.

  static void fields(auto& self, auto visit) {
    visit("startUpBegan", self.start_up_began);
    visit("ends", self.ends);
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

struct ContainerState {
  std::optional<RunStatus> current;
  std::optional<RunStatus> previous;
  std::optional<Instant> restart_at;
  int quick_exits = 0;
  Stage stage = Stage::kCreating;
  bool passes_readiness = false;
  bool outdated = false;  // Its run is from before the pod last had to begin again, with its init containers.
  // The name that the container has until it is next to start, if the manifest has been given another image.
  std::optional<std::string> old_image;

  bool running() const { return current && !current->finished_at; }
  bool started() const { return running() && stage == Stage::kStarted; }
  bool ready() const { return started() && passes_readiness; }
  bool is_up_to_date() const { return current && !outdated; }
  bool will_start() const { return !current || restart_at; }
  int next_run() const { return current ? current->run + 1 : 0; }

  static void fields(auto& self, auto visit) {
    visit("current", self.current);
    visit("previous", self.previous);
    visit("restartAt", self.restart_at);
    visit("quickExits", self.quick_exits);
    visit("stage", self.stage);
    visit("passesReadiness", self.passes_readiness);
    visit("outdated", self.outdated);
    visit("oldImage", self.old_image);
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

struct PodRecord {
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
  std::optional<StartTurn> turn;
  std::optional<StopOrder> stop;
  std::optional<Eviction> eviction;  // Its own or, until it is admitted, its predecessor's.
  std::optional<WallTime> retired;   // When it was evicted, or its manifest was changed or removed.
  bool gone = false;                 // Retired and stopped, and kept only for its logs and events.
  bool assigned = false;             // By the coordinator, which gave it its uid. It then has no file.
  bool is_final = false;             // Its end in a node shutdown may have been reported, so it never runs again.
  bool may_have_run = false;         // Saved before the first start of an assigned pod whose restartPolicy is Never.
  // The coordinator has confirmed that the pod is still this node's, since it last had reason to be moved.
  bool is_confirmed = false;
  std::optional<Duration> removal_grace;  // These two are of assigned pods.
  std::optional<WaitReason> refusal;
  std::vector<Event> events;
  std::vector<Transition> transitions;

  // Use these two, and not to_json() and from_json(), which take long to compile for so large a type.
  json::value encode() const;
  static PodRecord decode(JsonView stored);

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
    visit("turn", self.turn);
    visit("stop", self.stop);
    visit("eviction", self.eviction);
    visit("retired", self.retired);
    visit("gone", self.gone);
    visit("removalGrace", self.removal_grace);
    visit("refusal", self.refusal);
    visit("isFinal", self.is_final);
    visit("mayHaveRun", self.may_have_run);
    visit("isConfirmed", self.is_confirmed);
    visit("events", self.events);
    visit("transitions", self.transitions);
  }
};

}  // namespace podkeeper::agent
