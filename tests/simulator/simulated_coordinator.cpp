#include "tests/simulator/simulated_coordinator.h"

#include <ranges>

#include "coordinator/node_link/node_reports.h"
#include "coordinator/node_link/registration.h"
#include "tests/simulator/simulated_cluster.h"

namespace podkeeper::testing {
namespace {

constexpr Duration kEpoch = 1h;
constexpr Duration kLongestCommit = 20ms;

Error no_connection() { return {"Connection refused"}; }

}  // namespace

SimulatedCoordinator::Process::Process(SimulatedCoordinator& host)
    : registry{host.settings_, [&host] { return host.moment(); }, static_cast<std::uint64_t>(host.life_),
               [&host](const coordinator::Change& change) { host.notice(change); }} {}

SimulatedCoordinator::SimulatedCoordinator(SimulatedTime& time, const coordinator::Settings& settings, Drift drift)
    : time_{time}, settings_{settings}, drift_{drift} {
  start();
}

Moment SimulatedCoordinator::moment() const {
  const Duration shown = kEpoch + drift_.shown_at(time_.now());
  return {Instant{shown}, WallTime{shown}};
}

void SimulatedCoordinator::start() {
  if (process_) return;
  process_ = std::make_unique<Process>(*this);
  for (const auto& [key, item] : disk_) registry().load(item->whole(), disk_revision_);
  writer().add_built_ins();
  if (cluster().find(coordinator::authority_key()) == nullptr) writer().put(simulated_authority());
  process_->control.notice_everything();
}

void SimulatedCoordinator::kill(bool says_goodbye) {
  const std::unique_ptr<Process> dead = std::move(process_);
  ++life_;
  is_paused_ = false;
  backlog_.clear();
  if (!dead || !says_goodbye) return;
  for (const auto& [node, feed] : dead->feeds) feed.listener(no_connection());
}

void SimulatedCoordinator::resume() {
  is_paused_ = false;
  // Its timers may well be seen to before the requests that have piled up.
  if (process_ && time_.below(2) == 0) step();
  for (const auto& work : std::exchange(backlog_, {})) work();
}

void SimulatedCoordinator::when_running(std::function<void()> work) {
  is_paused_ ? backlog_.push_back(std::move(work)) : work();
}

void SimulatedCoordinator::notice(const coordinator::Change& change) {
  process_->waiting.changes.push_back(change);
  process_->control.notice(change);
  process_->has_changes = true;
  if (const auto& key = change.object().key; key.kind == "Node" && !change.after) process_->feeds.erase(key.name);
  for (auto& [node, feed] : process_->feeds) feed.assignments.notice(change);
  if (on_change) on_change(change);
}

void SimulatedCoordinator::open_feed(const std::string& node, const Listener& listener) {
  if (!process_) return listener(no_connection());
  when_running([this, node, listener] {
    // One that was deleted has been given a new token.
    if (cluster().find_node(node) == nullptr) register_node(writer(), node, "");
    if (const auto old = process_->feeds.extract(node)) old.mapped().listener(no_connection());
    process_->feeds.emplace(node, Feed{{node, std::to_string(++streams_), kSimulatedTokenKey}, listener});
    process_->has_changes = true;
  });
}

void SimulatedCoordinator::report(const std::string& node, const api::NodeReport& report, const Replier& reply) {
  if (!process_) return reply(no_connection());
  if (is_paused_) return when_running([=, this] { this->report(node, report, reply); });
  const auto feed = process_->feeds.find(node);
  const bool is_in_step =
      feed != process_->feeds.end() && feed->second.assignments.check_cursor(report.cursor, moment().monotonic);
  if (is_in_step) {
    feed->second.assignments.network().take_answer(report.round);
    process_->endpoint_removals.take(node, report.pods_leaving_services);
  }
  const auto outcome = is_in_step ? take_report(writer(), node, report) : coordinator::out_of_step();
  process_->waiting.messages.emplace_back([reply, outcome](bool is_saved) {
    if (!is_saved) return reply(http_error("No space left on device", kUnsaved));
    outcome ? reply(*outcome) : reply(Error{outcome.error().message});
  });
  process_->has_changes = true;
}

std::optional<Duration> SimulatedCoordinator::next_event() const {
  if (!is_up()) return std::nullopt;
  const auto wake =
      process_->has_changes
          ? Instant{}
          : std::min(std::max(process_->control.next_wake().value_or(Instant::max()), process_->paused_until),
                     process_->endpoint_removals.next_wake().value_or(Instant::max()));
  return drift_.when_it_shows(std::clamp<Duration>(wake.time_since_epoch() - kEpoch, -1s, 24h));
}

void SimulatedCoordinator::step() {
  if (moment().monotonic >= process_->paused_until) process_->control.run();
  const coordinator::ClusterView view{cluster(), moment(), settings_};
  std::map<std::string, coordinator::AssignmentStream*> streams;
  for (auto& [node, feed] : process_->feeds) streams[node] = &feed.assignments;
  process_->endpoint_removals.advance(streams, view, process_->control.is_settled());
  for (auto& [node, feed] : process_->feeds) {
    if (auto update = feed.assignments.next(view))
      process_->waiting.messages.emplace_back([listener = feed.listener, update = std::move(*update)](bool is_saved) {
        is_saved ? listener(update) : listener(no_connection());
      });
  }
  process_->has_changes = false;
  flush();
}

void SimulatedCoordinator::take_back(const Batch& batch) {
  for (const coordinator::Change& change : std::views::reverse(batch.changes)) {
    registry().restore(change.object().key, change.before, disk_revision_);
    // A node that is no longer known is shut out.
    if (change.object().key.kind == "Node" && !change.before) process_->feeds.erase(change.object().key.name);
  }
  for (const auto& message : batch.messages) message(false);
  process_->paused_until = moment().monotonic + 1s;
  process_->control.notice_everything();
}

void SimulatedCoordinator::write(const Batch& batch, std::size_t count) {
  for (const coordinator::Change& change : std::views::take(batch.changes, count)) {
    change.after ? void(disk_[change.after->key] = change.after) : void(disk_.erase(change.before->key));
    disk_revision_ = change.revision;
    if (on_durable_change) on_durable_change(change);
  }
}

void SimulatedCoordinator::change_leader(const std::shared_ptr<Batch>& batch) {
  is_losing_lease_ = false;
  ++leader_changes_;
  write(*batch, time_.below(static_cast<int>(batch->changes.size()) + 1));
  std::ranges::move(process_->waiting.messages, std::back_inserter(batch->messages));
  for (const auto& [node, feed] : process_->feeds)
    batch->messages.emplace_back([listener = feed.listener](bool /*is_saved*/) { listener(no_connection()); });
  kill(false);
  time_.after(time_.up_to(5s), [this] { start(); });
  time_.after(time_.up_to(20s), [batch] {
    for (const auto& message : batch->messages) message(false);
  });
}

void SimulatedCoordinator::flush() {
  const Batch& waiting = process_->waiting;
  if (process_->is_writing || (waiting.changes.empty() && waiting.messages.empty())) return;
  process_->is_writing = true;
  const auto batch = std::make_shared<Batch>(std::exchange(process_->waiting, {}));
  const Duration takes = time_.up_to(kLongestCommit);
  const bool fails = is_disk_full && !batch->changes.empty();
  // A process that dies between the two has made changes of which nobody was told.
  time_.after(takes / 2, [this, batch, fails, life = life_] {
    if (life != life_ || fails) return;
    is_losing_lease_ && batch->changes.size() > 1 ? change_leader(batch) : write(*batch, batch->changes.size());
  });
  time_.after(takes, [this, batch, fails, life = life_] {
    if (life != life_) return;
    when_running([this, batch, fails] {
      if (fails) {
        take_back(std::exchange(process_->waiting, {}));
        take_back(*batch);
      } else {
        for (const auto& message : batch->messages) message(true);
      }
      process_->is_writing = false;
      process_->has_changes = true;
    });
  });
}

}  // namespace podkeeper::testing
