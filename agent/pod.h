// One version of a pod on this node. An edit makes a new Pod, with a new uid; a reboot does not.
//
// What its processes did is known only from the shim, whose reports are kept in `current` and `previous`. What should
// happen next follows from `stop`, `hold` and each container's `restart_at`. The fields that are stored let a new
// agent carry on; the rest is learnt again.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/pod_spec.h"
#include "runtime/run_status.h"

namespace podkeeper::agent {

struct Event {
  WallTime time;
  bool warning = false;
  std::string reason;
  std::string message;
  int count = 1;

  static void fields(auto& self, auto visit) {
    visit("time", self.time);
    visit("warning", self.warning);
    visit("reason", self.reason);
    visit("message", self.message);
    visit("count", self.count);
  }
};

struct ContainerState {
  std::optional<runtime::RunStatus> current;
  std::optional<runtime::RunStatus> previous;
  std::optional<Instant> restart_at;
  int quick_exits = 0;

  bool start_requested = false;
  std::optional<runtime::StopTimes> stop_requested;
  std::optional<Instant> overdue_at;  // When a shim that has not killed it counts as stuck.

  bool alive() const { return start_requested || (current && !current->finished_at); }
  bool will_start() const { return !current || restart_at; }
  int next_run() const { return current ? current->run + 1 : 0; }

  static void fields(auto& self, auto visit) {
    visit("current", self.current);
    visit("previous", self.previous);
    visit("restartAt", self.restart_at);
    visit("quickExits", self.quick_exits);
  }
};

struct StopOrder {
  Instant began;
  std::optional<Instant> node_deadline;  // Set by a node shutdown; nothing outlasts it.

  static void fields(auto& self, auto visit) {
    visit("began", self.began);
    visit("nodeDeadline", self.node_deadline);
  }
};

// Why no container may start.
struct Hold {
  std::string reason;
  std::string message;

  bool operator==(const Hold&) const = default;
};

enum class ShimState : std::uint8_t {
  kAbsent,
  kAwaited,  // Launched or being looked for; nothing is known until its first report.
  kPresent,
  kLeaving,
};

struct Pod {
  std::string uid;
  manifests::Object manifest;
  std::string file;
  std::string boot_id;
  WallTime created;
  std::optional<WallTime> admitted;
  std::optional<std::int64_t> priority;
  std::vector<std::string> cgroups;  // One for each container, or none.
  std::vector<ContainerState> containers;
  std::optional<StopOrder> stop;
  std::optional<WallTime> retired;  // When its manifest was changed or removed.
  bool gone = false;                // Retired and stopped, and kept only to be looked at.
  std::vector<Event> events;

  PodSpec spec;
  ShimState shim = ShimState::kAbsent;
  std::optional<Hold> hold;
  std::optional<Hold> fault;  // Of the node, such as a full disk; tried again at `retry_at`.
  std::optional<Instant> retry_at;
  std::vector<std::string> predecessors;
  bool is_replacement = false;
  std::vector<Event> unannounced;
  std::int64_t revision = 1;  // Counts changes to what is stored.
  std::int64_t requested_revision = 0;
  std::int64_t saved_revision = 0;
  std::int64_t unsavable_revision = 0;

  // Fills in `spec`, and a state for each container, from the manifest.
  void derive_spec();
  bool may_have_processes() const;
  bool completed() const;
  // None if the prefix is empty.
  std::vector<std::string> cgroup_paths(const std::string& prefix) const;
  void note(Event event);

  static void fields(auto& self, auto visit) {
    visit("uid", self.uid);
    visit("manifest", self.manifest);
    visit("file", self.file);
    visit("bootId", self.boot_id);
    visit("created", self.created);
    visit("admitted", self.admitted);
    visit("priority", self.priority);
    visit("cgroups", self.cgroups);
    visit("containers", self.containers);
    visit("stop", self.stop);
    visit("retired", self.retired);
    visit("gone", self.gone);
    visit("events", self.events);
  }
};

}  // namespace podkeeper::agent
