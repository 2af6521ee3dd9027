#include "tests/simulator/simulated_machine.h"

namespace podkeeper::testing {
namespace {

constexpr Duration kLongestLatency = 10ms;
constexpr Duration kPatience = 10s;
constexpr Duration kRetryDelay = 1s;
// Each connection has its own timer for sending again, so an old one's message can come after a new one's.
constexpr Duration kLongestRetransmission = 4s;

}  // namespace

SimulatedMachine::SimulatedMachine(SimulatedTime& time, SimulatedCoordinator& coordinator, SimulatedDisks& disks,
                                   const std::string& name, Drift drift)
    : time_{time},
      coordinator_{coordinator},
      disks_{disks},
      name_{name},
      drift_{drift},
      node_{"sharedVolumeRoot: /shared", name} {
  node_.set_latency(kLongestLatency, time_.below(1 << 30));
  node_.on_agent_start = [this] { agent_started(); };
  node_.on_step = [this](const agent::Actions& actions) { follow(actions); };
  agent_started();
}

SimulatedNode& SimulatedMachine::node() {
  node_.advance(drift_.shown_at(time_.now()) - node_.now());
  return node_;
}

std::optional<Duration> SimulatedMachine::next_event() const {
  const auto next = node_.next_event();
  return next ? std::optional{drift_.when_it_shows(std::min<Duration>(*next, 24h))} : std::nullopt;
}

void SimulatedMachine::restore_link() {
  cut_ = {false, false, false};
  for (const StreamPtr& stream : std::exchange(held_, {})) {
    time_.after(time_.up_to(kLongestRetransmission), [this, stream] {
      stream->is_held = false;
      for (std::size_t count = stream->messages.size(); count > 0; --count) deliver(stream);
    });
  }
}

void SimulatedMachine::send(const StreamPtr& stream, std::function<void()> message) {
  stream->messages.push_back(std::move(message));
  time_.after(time_.up_to(kLongestLatency), [this, stream] { deliver(stream); });
}

void SimulatedMachine::deliver(const StreamPtr& stream) {
  if (stream->is_held || stream->messages.empty()) return;
  stream->is_held = std::array{cut_.requests, cut_.replies, cut_.feed}.at(static_cast<std::size_t>(stream->way));
  if (stream->is_held) return held_.push_back(stream);
  const std::function<void()> message = std::move(stream->messages.front());
  stream->messages.pop_front();
  message();
}

void SimulatedMachine::to_agent(const StreamPtr& stream, int connection, std::function<void()> effect) {
  send(stream, [this, connection, effect = std::move(effect)]() mutable {
    node().deliver_to_agent([this, connection, effect = std::move(effect)] {
      if (connection == connections_) effect();
    });
  });
}

// A timer of the agent's, which ends with its connection.
void SimulatedMachine::later(Duration delay, std::function<void()> effect) {
  time_.after(delay, [this, connection = connections_, effect = std::move(effect)] {
    if (connection != connections_) return;
    node().deliver_to_agent([this, connection, effect] {
      if (connection == connections_) effect();
    });
  });
}

void SimulatedMachine::report_health() {
  const std::string boot = node_.node().facts().boot_name();
  reporter_->set_health({.boot = boot, .needs_reboot = boot == boot_in_need_});
}

void SimulatedMachine::require_reboot() {
  boot_in_need_ = node().node().facts().boot_name();
  node().deliver_to_agent([this] { report_health(); });
}

void SimulatedMachine::reboot() {
  if (on_reboot) on_reboot();
  is_rebooting_ = true;
  time_.after(0s, [this, boot = node_.node().facts().boot_name()] {
    if (node().agent_runs() && !node_.node().shutdown().is_under_way()) node_.shut_down();
    finish_reboot(boot);
  });
}

// A cancel of the shutdown, or a power cut, ends the reboot.
void SimulatedMachine::finish_reboot(const std::string& boot) {
  if (!node().agent_runs() || node_.node().facts().boot_name() != boot || !node_.node().shutdown().is_under_way())
    return void(is_rebooting_ = false);
  if (!node_.node().shutdown().report()->ended) return time_.after(1s, [this, boot] { finish_reboot(boot); });
  time_.after(1s, [this] {
    node().power_off();
    if (has_coordinator) coordinator_.kill();
  });
  time_.after(10s + time_.up_to(30s), [this] {
    is_rebooting_ = false;
    if (has_coordinator) coordinator_.start();
    if (comes_back && !node().agent_runs()) node_.start_agent();
  });
}

void SimulatedMachine::agent_started() {
  reporter_.emplace(node_.node());
  report_health();
  const auto is_connected = [this] {
    return node_.agent_runs() && !cut_.requests && !cut_.replies && coordinator_.is_up();
  };
  tasks_.emplace(time_, disks_,
                 SimulatedTasks::Machine{
                     name_, node_, is_connected,
                     [this](std::function<void()> effect) { node().deliver_to_agent(std::move(effect)); },
                     [this](const api::TaskReport& report) { reporter_->notice(report); }, [this] { reboot(); }});
  for (const auto& [key, object] : cache_) node_.node().assigned().restore(object);
  if (known_network_) node_.node().network().apply(*known_network_, true);
  connect();
}

void SimulatedMachine::connect() {
  const auto stream = [](Way way) { return std::make_shared<Stream>(Stream{way}); };
  connection_ = {stream(Way::kRequests), stream(Way::kReplies), stream(Way::kFeed)};
  const auto listener = [this, feed = connection_.feed, number = ++connections_](const Result<api::Assignments>& line) {
    to_agent(feed, number, [this, line] { line ? take(*line) : fail(); });
  };
  send(connection_.requests, [this, listener] { coordinator_.open_feed(name_, listener); });
  await_answer();
}

void SimulatedMachine::await_answer() {
  connection_.unanswered = ++requests_;
  later(kPatience, [this, request = requests_] {
    if (connection_.unanswered == request) fail();
  });
}

void SimulatedMachine::fail() {
  ++connections_;
  connection_ = {};
  node_.node().removals().coordinator_lost();
  later(kRetryDelay, [this] { connect(); });
}

void SimulatedMachine::take(const api::Assignments& assignments) {
  if (assignments.is_whole) {
    cache_.clear();
    connection_.has_heard = true;
    connection_.unanswered = 0;
  }
  for (const manifests::ObjectKey& key : assignments.removed) cache_.erase(key);
  for (const json::value& object : assignments.objects) {
    if (const auto key = manifests::ObjectKey::of(object); key.kind != "Pod") cache_[key] = object;
  }
  node_.node().assign(assignments, node_.moment());
  reporter_->notice(assignments);
  if (assignments.tasks || assignments.is_whole) tasks_->assign(assignments.tasks.value_or(std::vector<api::Task>{}));
  if (!assignments.network) return;
  known_network_ = node_.node().network().view().as_update();
  known_network_->policies = node_.node().network().view().policies.sent();
}

void SimulatedMachine::take_answer(const api::NodeReport& report, const Result<api::ReportReply>& reply) {
  agent::Reporter& reporter = reporter_.value();
  if (!reply && !reply.error().is_http(SimulatedCoordinator::kUnsaved)) return fail();
  if (!reply) {
    reporter.requeue(report);
    return later(kRetryDelay, [this] { connection_.unanswered = 0; });
  }
  connection_.unanswered = 0;
  reporter.take_reply(*reply);
  if (const auto due = reporter.next_renewal()) node_.wake_agent_at(*due);
}

void SimulatedMachine::follow(const agent::Actions& actions) {
  agent::Reporter& reporter = reporter_.value();
  reporter.notice(actions);
  if (node_.is_open()) tasks_->follow();
  if (!connection_.has_heard || connection_.unanswered != 0 || !node_.is_open()) return;
  auto report = reporter.take(node_.moment().monotonic, node_.since_boot());
  if (!report) return;
  for (const api::PodReport& pod : report->pods) {
    const std::string_view phase = JsonView{pod.status}["phase"].text();
    // Of one that has been moved already, the node has forgotten the volumes.
    const bool is_awaited = coordinator_.is_up() && coordinator_.cluster().find_uid(pod.uid) != nullptr;
    if ((pod.gone || phase == "Failed" || phase == "Succeeded") && is_awaited && node_.has_unsynced_writes(pod.uid))
      throw std::runtime_error{name_ + " confirmed a stop before the pod's shared volume was synced"};
  }
  const auto sent = std::make_shared<const api::NodeReport>(std::move(*report));
  const auto reply = [this, sent, replies = connection_.replies,
                      number = connections_](const Result<api::ReportReply>& reply) {
    to_agent(replies, number, [this, sent, reply] { take_answer(*sent, reply); });
  };
  send(connection_.requests, [this, reply, sent] { coordinator_.report(name_, *sent, reply); });
  await_answer();
}

}  // namespace podkeeper::testing
