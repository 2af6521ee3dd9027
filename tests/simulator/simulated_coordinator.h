#pragma once

#include "coordinator/engine/control_loop.h"
#include "coordinator/engine/writer.h"
#include "coordinator/node_link/endpoint_removals.h"
#include "tests/simulator/simulated_time.h"

namespace podkeeper::testing {

// The real registry, controllers, scheduler and dealings with nodes, in a make-believe process over a make-believe
// disk. As in the real one, nothing is told before it is durable.
class SimulatedCoordinator {
 public:
  static constexpr int kUnsaved = 507;

  using Listener = std::function<void(const Result<api::Assignments>&)>;
  using Replier = std::function<void(const Result<api::ReportReply>&)>;

  SimulatedCoordinator(SimulatedTime& time, const coordinator::Settings& settings, Drift drift);

  void start();
  // Without a goodbye, its connections just fall silent.
  void kill(bool says_goodbye = true);
  // As on etcd: in the midst of its next commit, of which only a first part is then stored, it loses its lease. Another
  // takes over within seconds. The old one's connections fall silent, and fail once it notices.
  void lose_lease(bool will) { is_losing_lease_ = will; }
  int leader_changes() const { return leader_changes_; }
  void pause() { is_paused_ = true; }
  void resume();
  void put_on_disk(const coordinator::StoredObjectPtr& item) { disk_[item->key] = item; }
  bool is_up() const { return process_ && !is_paused_; }

  void open_feed(const std::string& node, const Listener& listener);
  void report(const std::string& node, const api::NodeReport& report, const Replier& reply);

  // Only while it has been started. After a write, it has a step to take.
  coordinator::Registry& registry() { return process_->registry; }
  coordinator::Writer& writer() { return process_->writer; }
  const coordinator::Cluster& cluster() const { return process_->registry.cluster(); }
  std::optional<Duration> next_event() const;
  void step();
  Moment moment() const;

  std::function<void(const coordinator::Change&)> on_change;
  std::function<void(const coordinator::Change&)> on_durable_change;
  bool is_disk_full = false;

 private:
  struct Feed {
    coordinator::AssignmentStream assignments;
    Listener listener;
  };

  struct Batch {
    std::vector<coordinator::Change> changes;
    std::vector<std::function<void(bool is_saved)>> messages;
  };

  struct Process {
    explicit Process(SimulatedCoordinator& host);

    coordinator::Registry registry;
    coordinator::Writer writer{registry, {"test"}};
    coordinator::ControlLoop control{registry};
    std::map<std::string, Feed> feeds;
    coordinator::EndpointRemovals endpoint_removals;
    Batch waiting;
    Instant paused_until;
    bool is_writing = false;
    bool has_changes = true;
  };

  void notice(const coordinator::Change& change);
  void when_running(std::function<void()> work);
  void flush();
  void take_back(const Batch& batch);
  void write(const Batch& batch, std::size_t count);
  void change_leader(const std::shared_ptr<Batch>& batch);

  SimulatedTime& time_;
  coordinator::Settings settings_;
  Drift drift_;
  std::unique_ptr<Process> process_;
  std::map<coordinator::ObjectKey, coordinator::StoredObjectPtr> disk_;
  std::int64_t disk_revision_ = 0;
  std::vector<std::function<void()>> backlog_;
  int life_ = 0;
  int streams_ = 0;
  int leader_changes_ = 0;
  bool is_paused_ = false;
  bool is_losing_lease_ = false;
};

}  // namespace podkeeper::testing
