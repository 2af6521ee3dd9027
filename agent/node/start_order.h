#pragma once

#include "agent/node/declared_pods.h"
#include "agent/node/node_network.h"
#include "shutdown/boot_record.h"

namespace podkeeper::agent {

// Brings a node's pods up by priority, after a boot or a cancelled shutdown. During such a *start-up* each pod has a
// turn. Its turn begins when no pod of a higher priority has one, and ends when the pod is ready or its time is up.
// Turns are in the pods' records, so a new agent carries on with them.
//
// A set's pods that the shutdown ended come back as new pods, once the coordinator has heard from the node. They are
// *expected*, and hold back lower priorities for a short time before they arrive.
class StartOrder {
 public:
  static constexpr Duration kLongestTurn = 30s;
  static constexpr Duration kLongestStartUp = 2min;
  // How long expected pods are waited for, from the beginning of the start-up.
  static constexpr Duration kCoordinatorTimeout = 10s;
  // How long a coordinator is given to act on a report: to assign a pod, or to add one to its Services.
  static constexpr Duration kCoordinatorLag = 2s;

  StartOrder(const NodeFacts& facts, PodTable& pods, const NodeShutdown& shutdown, const NodeNetwork& network,
             const DeclaredPods& declared)
      : facts_{facts}, pods_{pods}, shutdown_{shutdown}, network_{network}, declared_{declared} {}

  // Each pod as it was stored, and then the history. A start-up begins if this agent is the first of its boot.
  void restore(const PodRecord& record);
  void restore(const shutdown::History& history, Moment now);
  // `last_shutdown` may be null.
  void begin(const shutdown::Report* last_shutdown, Instant now);
  void report_answered(Instant sent_at) { is_answered_ = is_answered_ || (began_ && sent_at >= *began_); }

  // Gives a pod that must wait its reason to, and returns when its turn is over at the latest.
  std::optional<Instant> update(Pod& pod, Moment now);
  // Once no pod is dirty: begins the turns that are due, and marks those pods dirty.
  void advance(Moment now);
  std::optional<Instant> next_wake() const { return coordinator_deadline_; }

 private:
  using Place = std::pair<std::int64_t, std::string>;  // Priority and uid.
  using Places = std::set<Place, std::greater<>>;

  bool may_join(const Pod& pod) const;
  bool is_turn_over(Pod& pod, Moment now) const;
  bool is_reachable(const Pod& pod) const;
  bool lacks_pods(std::int64_t priority) const;
  std::optional<std::int64_t> highest_expected() const;
  void announce_waits(const std::string& cause, Moment now);
  void end();

  const NodeFacts& facts_;
  PodTable& pods_;
  const NodeShutdown& shutdown_;
  const NodeNetwork& network_;
  const DeclaredPods& declared_;
  std::optional<Instant> began_;  // Set during a start-up.
  bool has_pod_of_this_boot_ = false;
  std::set<std::string> joined_;  // Each pod has one turn.
  Places waiting_;
  Places in_turn_;
  std::map<std::string, std::int64_t> priorities_;         // Under which a pod is in one of those two.
  std::set<std::string> unannounced_;                      // Waiting, and yet to get an event that says so.
  std::map<std::int64_t, std::size_t> expected_;           // How many pods of sets, by priority,
  std::map<std::int64_t, std::set<std::string>> arrived_;  // and those that are here.
  bool expects_declared_sets_ = false;
  std::optional<Instant> coordinator_deadline_;
  bool is_answered_ = false;
};

}  // namespace podkeeper::agent
