// The controller of a rolling reboot. Each pass takes at most one step of one node's turn:
//
//   Checking   until the cluster can spare the node
//   Draining   cordoned, until its pods have gone where they can
//   Rebooting  cordoned, until it reports from another boot
//   Starting   until its pods are ready, and every workload is available
#include "coordinator/maintenance/balance.h"
#include "coordinator/maintenance/evacuation.h"
#include "coordinator/maintenance/roll_requests.h"
#include "coordinator/model/job.h"
#include "coordinator/model/kind_handler.h"
#include "coordinator/model/timetable.h"
#include "coordinator/rules/services.h"

namespace podkeeper::coordinator {
namespace {

using Phase = api::Roll::Phase;
using TurnStep = api::Turn::Step;

// What the leader has found out about etcd counts for this long. Its next finding wakes no controller.
constexpr Duration kEtcdFindingLifetime = 1500ms;
constexpr Duration kEtcdRecheck = 100ms;

class RollPass {
 public:
  RollPass(const Roll& stored, const ClusterView& view) : stored_{stored}, view_{view} {}

  Plan run() {
    if (roll_.is_over()) return {};
    measure_gaps();
    const auto turn = std::ranges::find_if_not(roll_.turns, &api::Turn::is_over);
    turn != roll_.turns.end() ? take_turn(*turn) : balance();
    plan_.put(Roll::document_of(roll_, tasks_));
    return std::move(plan_);
  }

 private:
  void measure_gaps() {
    for (api::ServiceGap& gap : roll_.gaps) {
      const auto* service = cluster_.find<Service>(gap.service);
      if (service != nullptr && !is_served(*service, cluster_)) {
        gap.since = gap.since.value_or(now_);
      } else if (const auto since = std::exchange(gap.since, std::nullopt)) {
        gap.longest = std::max(gap.longest, now_ - *since);
      }
    }
  }

  void stop(const std::string& why) {
    end_roll(roll_, Phase::kStopped, why, view_, plan_);
    tasks_.clear();
    plan_.warn("RollStopped", "The rolling reboot has stopped: " + why);
  }

  // Returns true if there is nothing to wait for.
  bool wait_for(const std::string& awaited) {
    if (awaited.empty()) return true;
    roll_.message = awaited;
    const Duration timeout = roll_.request.timeout;
    // A volume takes as long as its size asks for, and its job has limits of its own.
    if (is_awaiting_job_ && now_ - roll_.step_began > timeout / 2) roll_.step_began = now_;
    // A coordinator that has just started has given the nodes no chance to be heard.
    const Duration left =
        std::max(roll_.step_began + timeout - now_,
                 stored_.stored_at + std::min(timeout, view_.settings.node_grace) - view_.now.monotonic);
    left > 0s ? plan_.look_again_in(std::min(left, timeout / 4))
              : stop("it has waited " + format_duration(timeout) + " for " + awaited);
    return false;
  }

  void enter(api::Turn& turn, TurnStep step, const std::string& text) {
    turn.step = step;
    turn.step_times.push_back(roll_.step_began = now_);
    roll_.message.clear();
    tasks_.clear();
    if (text.empty()) return;
    roll_.log.push_back({now_, turn.node + " " + text});
    plan_.note_on(cluster_.find_node(turn.node), {false, Roll::kReason, "It " + text + "."});
  }

  bool is_excused(const ObjectKey& key) const { return std::ranges::count(roll_.excused, key.describe()) > 0; }

  std::string ailment() {
    for (const Ailment& each : ailments_of(view_, plan_)) {
      if (std::ranges::count(roll_.excused, each.subject) == 0) return each.awaited;
    }
    return "";
  }

  // What would be harmed if the node went down now, beside its own pods.
  std::string dependence_on(const Node& node) {
    for (const VolumeJob* job : cluster_.list<VolumeJob>()) {
      const api::VolumeJob& state = job->state;
      if (state.step == api::VolumeJob::Step::kQueued || state.is_over() ||
          (state.from != node.key.name && state.to != node.key.name))
        continue;
      is_awaiting_job_ = true;
      return "the work on " + state.subject();
    }
    const auto& etcd = view_.settings.etcd;
    if (!etcd) return "";
    plan_.look_again_in(kEtcdRecheck);
    if (!etcd->failing.empty()) return "the member " + etcd->failing.front() + " of etcd";
    if (std::ssize(view_.settings.coordinators) < roll_.coordinators)
      return "all " + counted(roll_.coordinators, "coordinator") + " to be up";
    return now_ - etcd->asked_at < kEtcdFindingLifetime ? "" : "the members of etcd to answer";
  }

  bool evacuate() {
    const auto awaited = Evacuation{roll_, tasks_, view_, plan_}.advance(ailment());
    is_awaiting_job_ = !roll_.job.empty();
    if (!awaited) stop(awaited.error().message);
    return awaited && wait_for(*awaited);
  }

  void relocate(const std::vector<api::PodFate>& fates) {
    for (const api::PodFate& fate : fates) {
      // The successor of a pod whose workload is ailing might never be ready.
      if (fate.way != api::PodFate::Way::kInterrupted &&
          !is_excused(workload_key_of(*cluster_.find_uid<Pod>(fate.uid), cluster_)))
        roll_.relocations.push_back(fate);
    }
  }

  // Absent if the roll has stopped rather than go ahead.
  std::optional<api::RebootImpact> accepted_impact(const Node& node, Means means) {
    api::RebootImpact impact = impact_of(node, means, view_, nodes_ahead_in(roll_));
    const std::string refusal = refusal_of(impact, roll_.request, cluster_);
    if (!refusal.empty()) stop(refusal);
    return refusal.empty() ? std::optional{std::move(impact)} : std::nullopt;
  }

  void take_turn(api::Turn& turn) {
    const Node* node = cluster_.find_node(turn.node);
    if (node == nullptr) {
      roll_.relocations.clear();
      return enter(turn, TurnStep::kSkipped, "has been deleted");
    }
    switch (turn.step) {
      case TurnStep::kWaiting: return enter(turn, TurnStep::kChecking, "");
      case TurnStep::kChecking: return check(turn, *node);
      case TurnStep::kDraining: return drain(turn, *node);
      case TurnStep::kRebooting: return await_boot(turn, *node);
      default: return await_pods(turn, *node);
    }
  }

  void check(api::Turn& turn, const Node& node) {
    const auto& window = view_.settings.reboot_window;
    if (roll_.request.is_unattended && !(window && opening_of(*window, now_)))
      return enter(turn, TurnStep::kSkipped, "waits for the next rebootWindow");
    if (roll_.request.if_needed && !node.health.needs_reboot) return enter(turn, TurnStep::kSkipped, "needs no reboot");
    if (!wait_for(ailment()) || !wait_for(dependence_on(node))) return;
    const auto impact = accepted_impact(node, means_of(roll_.request));
    if (!impact) return;
    relocate(impact->pods);
    // If someone else reboots the node during its drain, that counts.
    turn.boot = node.health.boot;
    enter(turn, TurnStep::kDraining, "is cordoned");
  }

  void drain(api::Turn& turn, const Node& node) {
    if (!wait_for(node.has_cordon_taint() ? "" : "its cordon") || !evacuate()) return;
    const Pods pods = cluster_.pods_on(turn.node);
    const auto stopping =
        std::ranges::find_if(pods, [](const Pod* pod) { return pod->is_deleting() && pod->may_have_processes(); });
    if (!wait_for(stopping != pods.end() ? "the pod " + (*stopping)->key.name + " to stop" : "")) return;
    if (!wait_for(dependence_on(node)) || !accepted_impact(node, Means::kNothing)) return;
    for (const Pod* pod : pods) {
      if (pod->is_active() && !pod->is_ready()) roll_.excused.push_back(pod->key.describe());
    }
    enter(turn, TurnStep::kRebooting, "reboots");
    tasks_ = {{turn.node, {.id = roll_.id + "-reboot", .verb = api::Task::Verb::kReboot, .boot = turn.boot}}};
  }

  void await_boot(api::Turn& turn, const Node& node) {
    if (node.health.boot != turn.boot && node.is_ready()) return enter(turn, TurnStep::kStarting, "is back");
    if (!tasks_.empty() && tasks_.front().report.has_failed())
      return stop("the node " + turn.node + " did not reboot: " + tasks_.front().report.error);
    wait_for("the node " + turn.node + (node.is_ready() ? " to go down" : " to come back"));
  }

  bool is_awaited_after_boot(const Pod& pod) const {
    const auto* set = cluster_.find_uid<PodSet>(pod.controller.uid);
    if (pod.is_deleting() || is_excused(pod.key) || is_excused(workload_key_of(pod, cluster_)) ||
        if_a<Job>(set) != nullptr)
      return false;
    // A DaemonSet keeps the pod that the shutdown has stopped until it has made the next, and counts the node only
    // then.
    return pod.is_finished() ? if_a<DaemonSet>(set) != nullptr && pod.was_stopped_by_shutdown() : !pod.is_ready();
  }

  void await_pods(api::Turn& turn, const Node& node) {
    const Pods pods = cluster_.pods_on(node.key.name);
    const auto unready = std::ranges::find_if(pods, [this](const Pod* pod) { return is_awaited_after_boot(*pod); });
    if (wait_for(unready != pods.end() ? "the pod " + (*unready)->key.ns + "/" + (*unready)->key.name + " to be ready"
                                       : ailment()))
      enter(turn, TurnStep::kDone, "is healthy");
  }

  // Only once, at the end: the next turn would move the same pods again.
  void balance() {
    if (roll_.phase == Phase::kBalancing) {
      if (!evacuate()) return;
      tasks_.clear();
      return end_roll(roll_, Phase::kDone, "", view_, plan_);
    }
    Nodes rebooted;
    for (const api::Turn& turn : roll_.turns) {
      if (const Node* node = cluster_.find_node(turn.node); node != nullptr && turn.step == TurnStep::kDone)
        rebooted.push_back(node);
    }
    const auto is_still_cordoned = [](const Node* node) { return node->has_cordon_taint() && !node->is_cordoned(); };
    if (!wait_for(std::ranges::any_of(rebooted, is_still_cordoned) ? "the last cordon to be lifted" : "")) return;
    roll_.phase = Phase::kBalancing;
    roll_.step_began = now_;
    relocate(plan_balance(rebooted, means_of(roll_.request), cluster_));
    if (!roll_.relocations.empty())
      roll_.log.push_back({now_, "evening out the spread of " + counted(roll_.relocations.size(), "pod")});
  }

  const Roll& stored_;
  const ClusterView& view_;
  const Cluster& cluster_ = view_.cluster;
  WallTime now_ = view_.now.wall;
  api::Roll roll_ = stored_.state;
  std::vector<AssignedTask> tasks_ = stored_.tasks;
  bool is_awaiting_job_ = false;
  Plan plan_;
};

void wake_roll(const Change& /*change*/, const ClusterView& view, Wakes& wakes) {
  wakes.add(Roll::under_way(view.cluster));
}

void restore_roll(json::value& document, std::int64_t /*revision*/) {
  auto roll = from_json<api::Roll>(JsonView{document}["state"]);
  if (roll.is_over()) return;
  roll.phase = Phase::kCancelled;
  roll.message = "the cluster was restored from a backup";
  roll.ended = roll.step_began;
  roll.relocations.clear();
  document.as_object()["state"] = to_json(roll);
  document.as_object().erase("tasks");
}

}  // namespace

extern constinit const KindHandler kRollHandler{
    .kind = Roll::kKind,
    .make = make_as<Roll>,
    .restore = restore_roll,
    .control = [](const auto& roll, const auto& view) { return RollPass{as<Roll>(roll), view}.run(); },
    .triggers = {{"Pod", wake_roll},
                 {"Node", wake_roll},
                 {"EndpointSlice", wake_roll},
                 {"DaemonSet", wake_roll},
                 {"ReplicaSet", wake_roll},
                 {"StatefulSet", wake_roll},
                 {VolumeJob::kKind, wake_roll}},
};

}  // namespace podkeeper::coordinator
