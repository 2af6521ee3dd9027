// A rolling reboot, as the coordinator stores it and as `podkeeper reboot` follows it.
//
//   POST /podkeeper/v1/reboot         a RollRequest, for a RollAnswer
//   GET  /podkeeper/v1/reboot         the latest Roll
//   POST /podkeeper/v1/cancel-reboot  for the Roll as it then is
#pragma once

#include "api/node/node_protocol.h"

namespace podkeeper::api {

// What becomes of a pod when a roll reboots its node.
struct PodFate {
  enum class Way : std::uint8_t {
    kInterrupted,  // The node's shutdown stops it.
    kReplaced,     // Another pod is ready on another node before it stops.
    kHandedOver,   // It stops, and then another starts on another node.
    kMoved,        // The same, with its local claims.
  };

  manifests::ObjectKey pod;
  std::string uid;
  Way way = Way::kInterrupted;
  std::string why;         // It is interrupted.
  std::string to;          // Where it is moved, or is likely to be handed over to.
  bool is_daemon = false;  // A DaemonSet's pod serves its own node, and so is not missed.

  static void fields(auto& self, auto visit) {
    visit("pod", self.pod);
    visit("uid", self.uid);
    visit("way", self.way);
    visit("why", self.why);
    visit("to", self.to);
    visit("isDaemon", self.is_daemon);
  }
};

constexpr std::array<std::string_view, 4> names_of(PodFate::Way /*unused*/) {
  return {"Interrupted", "Replaced", "HandedOver", "Moved"};
}

// What a roll's reboot of one node would cost.
struct RebootImpact {
  std::string node;
  std::vector<PodFate> pods;
  std::vector<std::string> outages;  // The Services that would have no pod, as NAMESPACE/NAME.
  std::vector<BrokenBudget> budgets;

  bool is_safe() const { return outages.empty() && budgets.empty(); }

  static void fields(auto& self, auto visit) {
    visit("node", self.node);
    visit("pods", self.pods);
    visit("outages", self.outages);
    visit("brokenBudgets", self.budgets);
  }
};

struct RollRequest {
  std::vector<std::string> nodes;  // None for all.
  std::string last_node;           // That of the command, which dies with it.
  bool if_needed = false;
  bool moves_volumes = false;
  bool allows_outage = false;
  bool is_dry_run = false;
  Duration timeout = 10min;    // For each step.
  bool is_unattended = false;  // The rebootWindow has begun it, and no turn begins outside that.

  static void fields(auto& self, auto visit) {
    visit("nodes", self.nodes);
    visit("lastNode", self.last_node);
    visit("ifNeeded", self.if_needed);
    visit("movesVolumes", self.moves_volumes);
    visit("allowsOutage", self.allows_outage);
    visit("isDryRun", self.is_dry_run);
    visit("timeout", self.timeout);
    visit("isUnattended", self.is_unattended);
  }
};

struct RollAnswer {
  std::vector<RebootImpact> plan;  // In the order of the turns. Empty if no node needs one.
  std::string refusal;
  std::string id;  // Of the roll, if one has begun.

  static void fields(auto& self, auto visit) {
    visit("plan", self.plan);
    visit("refusal", self.refusal);
    visit("id", self.id);
  }
};

// One node's part in a roll.
struct Turn {
  enum class Step : std::uint8_t { kWaiting, kChecking, kDraining, kRebooting, kStarting, kDone, kSkipped };

  std::string node;
  Step step = Step::kWaiting;
  std::string boot;                  // The one that is to end.
  std::vector<WallTime> step_times;  // When each step began, from kChecking on.

  bool is_over() const { return step >= Step::kDone; }

  static void fields(auto& self, auto visit) {
    visit("node", self.node);
    visit("step", self.step);
    visit("boot", self.boot);
    visit("stepTimes", self.step_times);
  }
};

constexpr std::array<std::string_view, 7> names_of(Turn::Step /*unused*/) {
  return {"Waiting", "Checking", "Draining", "Rebooting", "Starting", "Done", "Skipped"};
}

// For how long a Service has had no pod to send connections to.
struct ServiceGap {
  manifests::ObjectKey service;
  Duration longest{};
  std::optional<WallTime> since;  // If it has none now.

  static void fields(auto& self, auto visit) {
    visit("service", self.service);
    visit("longest", self.longest);
    visit("since", self.since);
  }
};

struct RollEntry {
  WallTime time;
  std::string text;

  static void fields(auto& self, auto visit) {
    visit("time", self.time);
    visit("text", self.text);
  }
};

struct Roll {
  enum class Phase : std::uint8_t { kRebooting, kBalancing, kDone, kStopped, kCancelled };

  std::string id;
  RollRequest request;
  Phase phase = Phase::kRebooting;
  std::string message;  // What it waits for, or why it has stopped.
  WallTime began;
  WallTime ended;
  WallTime step_began;  // Or when the step last got further.
  std::vector<Turn> turns;
  std::vector<PodFate> relocations;  // The pods that have yet to leave their nodes in this step.
  std::string job;                   // The VolumeJob that it waits for.
  // What was unhealthy before the roll could be the cause, and is not waited for.
  std::vector<std::string> excused;
  std::int64_t coordinators = 0;  // How many must be up for a node to go down.
  std::vector<ServiceGap> gaps;   // Of the Services that had a pod at its beginning.
  std::vector<RollEntry> log;

  bool is_over() const { return phase >= Phase::kDone; }

  static void fields(auto& self, auto visit) {
    visit("id", self.id);
    visit("request", self.request);
    visit("phase", self.phase);
    visit("message", self.message);
    visit("began", self.began);
    visit("ended", self.ended);
    visit("stepBegan", self.step_began);
    visit("turns", self.turns);
    visit("relocations", self.relocations);
    visit("job", self.job);
    visit("excused", self.excused);
    visit("coordinators", self.coordinators);
    visit("gaps", self.gaps);
    visit("log", self.log);
  }
};

constexpr std::array<std::string_view, 5> names_of(Roll::Phase /*unused*/) {
  return {"Rebooting", "Balancing", "Done", "Stopped", "Cancelled"};
}

}  // namespace podkeeper::api
