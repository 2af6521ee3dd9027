#pragma once

#include <deque>

#include "agent/cluster/reporter.h"
#include "tests/simulator/simulated_coordinator.h"
#include "tests/simulator/simulated_node.h"
#include "tests/simulator/simulated_work.h"

namespace podkeeper::testing {

// What a cut holds up. Nothing is dropped but with its connection, so all of it may still arrive, late.
struct Cut {
  bool requests = true;
  bool replies = true;
  bool feed = true;
};

// A simulated node with the real Reporter, a clock of its own, and make-believe connections to the coordinator.
class SimulatedMachine {
 public:
  SimulatedMachine(SimulatedTime& time, SimulatedCoordinator& coordinator, SimulatedDisks& disks,
                   const std::string& name, Drift drift);
  SimulatedMachine(const SimulatedMachine&) = delete;

  const std::string& name() const { return name_; }
  // As it is now, for a test to act on.
  SimulatedNode& node();
  // As it was at its last event, which is all the same to look at.
  const SimulatedNode& view() const { return node_; }

  void cut(Cut cut = {}) { cut_ = cut; }
  void restore_link();

  std::optional<Duration> next_event() const;
  // As /run/reboot-required does.
  void require_reboot();
  bool is_rebooting() const {
    return is_rebooting_ && (node_.is_off() || (node_.agent_runs() && node_.node().shutdown().is_under_way()));
  }

  bool has_coordinator = false;  // Which then goes down with its reboot.
  bool comes_back = true;
  std::function<void()> on_reboot;

 private:
  enum class Way : std::uint8_t { kRequests, kReplies, kFeed };

  // One direction of one connection.
  struct Stream {
    Way way;
    std::deque<std::function<void()>> messages;
    bool is_held = false;
  };
  using StreamPtr = std::shared_ptr<Stream>;

  struct Connection {
    StreamPtr requests;
    StreamPtr replies;
    StreamPtr feed;
    int unanswered = 0;  // The number of the request that is on its way, if one is.
    bool has_heard = false;
  };

  void send(const StreamPtr& stream, std::function<void()> message);
  void deliver(const StreamPtr& stream);
  void to_agent(const StreamPtr& stream, int connection, std::function<void()> effect);
  void later(Duration delay, std::function<void()> effect);
  void agent_started();
  void report_health();
  void reboot();
  void finish_reboot(const std::string& boot);
  void connect();
  void await_answer();
  void fail();
  void take(const api::Assignments& assignments);
  void take_answer(const api::NodeReport& report, const Result<api::ReportReply>& reply);
  void follow(const agent::Actions& actions);

  SimulatedTime& time_;
  SimulatedCoordinator& coordinator_;
  SimulatedDisks& disks_;
  std::string name_;
  Drift drift_;
  SimulatedNode node_;
  std::optional<agent::Reporter> reporter_;
  std::optional<SimulatedTasks> tasks_;
  std::string boot_in_need_;
  bool is_rebooting_ = false;
  std::map<manifests::ObjectKey, json::value> cache_;
  std::optional<api::NetworkUpdate> known_network_;
  Connection connection_;
  int connections_ = 0;
  int requests_ = 0;
  Cut cut_{false, false, false};
  std::vector<StreamPtr> held_;
};

}  // namespace podkeeper::testing
