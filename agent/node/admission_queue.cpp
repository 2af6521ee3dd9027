#include "agent/node/admission_queue.h"

#include <fmt/core.h>

namespace podkeeper::agent {
namespace {

// Other reasons would be the same on any node, and the pod waits for them here.
bool is_about_this_node(std::string_view reason) {
  return reason.starts_with("OutOf") || reason.ends_with("Pressure") || reason == "NodePorts" ||
         reason == api::kShutdownReason;
}

}  // namespace

NodeCondition AdmissionQueue::condition_for(const Pod& pod) const {
  NodeCondition condition{.shutting_down = shutdown_.is_under_way()};
  if (pod.is_admitted()) return condition;
  condition.predecessor_running = !pod.live.predecessors.empty();
  condition.full = std::ssize(pods_.occupying()) >= facts_.settings.max_pods;
  condition.pressure = &pressure_;
  if (pod.spec.host_ports.empty() && pod.spec.requests == Resources{}) return condition;
  for (const std::string& uid : pods_.occupying()) {
    const PodSpec& other = pods_.at(uid).spec;
    if (condition.port_clash.empty()) condition.port_clash = find_port_clash(pod.spec, other);
    condition.requested = condition.requested + other.requests;
  }
  return condition;
}

void AdmissionQueue::update_wait_reason(Pod& pod, Moment now) {
  std::erase_if(pod.live.predecessors, [&](const std::string& uid) { return !pods_.occupying().contains(uid); });
  // Their stops may be waiting for this pod's record.
  for (const std::string& uid : pod.live.predecessors) pods_.mark_dirty(uid);
  waiting_.erase(pod.uid());
  applicants_.erase(pod.uid());
  if (pod.is_retired() || pod.record().refusal) return;

  std::optional<WaitReason> wait_reason = declared_.is_complete()
                                              ? find_wait_reason(pod, declared_.classes(), facts_, condition_for(pod))
                                              : WaitReason{"ContainerCreating", "The agent is starting"};
  // A pod that is about to be removed runs on, but is not started for that short time.
  if (!wait_reason && declared_.is_leaving(pod) && !pod.has_run_under_this_shim() && !pod.completed_for_good())
    wait_reason = WaitReason{"ManifestMissing", "Its file no longer declares it, so it is not started"};
  // Its message may go on changing, with the figures in it.
  const bool is_new = wait_reason && (!pod.live.wait_reason || pod.live.wait_reason->reason != wait_reason->reason);
  // Every new movable pod waits a moment for its confirmation, which is not worth an event.
  if (is_new && declared_.is_complete() && !pod.is_admitted() && wait_reason->reason != api::kUnconfirmedReason)
    pod.add_event({now.wall, wait_reason->reason != "AwaitingPredecessor", wait_reason->reason, wait_reason->message});
  pod.live.wait_reason = std::move(wait_reason);
  if (pod.is_assigned() && pod.live.wait_reason && !pod.is_admitted()) refuse_if_unfit(pod, now);
  if (!pod.is_admitted() && !pod.record().refusal) (pod.live.wait_reason ? waiting_ : applicants_).insert(pod.uid());
}

// Where there is no room for all, an edited pod keeps its place, and the rest goes by priority and then by age.
void AdmissionQueue::admit_applicants(Moment now) {
  std::vector<Pod*> applicants;
  for (const std::string& uid : std::exchange(applicants_, {})) applicants.push_back(&pods_.mark_dirty(uid));
  std::ranges::sort(applicants, {}, [](const Pod* pod) {
    return std::tuple{!pod->live.is_replacement, -pod->record().priority.value_or(0), pod->record().created,
                      pod->spec.key.name};
  });
  for (Pod* pod : applicants) {
    if (!find_wait_reason(*pod, declared_.classes(), facts_, condition_for(*pod))) admit(*pod, now);
  }
}

void AdmissionQueue::admit(Pod& pod, Moment now) {
  PodRecord& record = pod.edit();
  record.admitted = now.wall;
  pod.live.starting_since = now.monotonic;
  if (pod.spec.active_deadline) record.expires_at = now.monotonic + *pod.spec.active_deadline;
  record.eviction.reset();
  update_occupancy(pod);
  for (const ContainerSpec& container : pod.spec.containers) {
    const auto warn = [&](std::string_view controller) {
      pod.warn(
          now, "LimitNotEnforced",
          fmt::format("The {0} setting of container {1} is not enforced: there is no cgroup v2 {0} controller to use",
                      controller, container.name));
    };
    if (container.requests.cpu > 0 && !facts_.enforces_cpu) warn("cpu");
    if (container.limits.memory > 0 && !facts_.enforces_memory) warn("memory");
  }
}

// Fails an assigned pod, so that its controller can try elsewhere; but not while a pod is stopping that may make room.
void AdmissionQueue::refuse_if_unfit(Pod& pod, Moment now) {
  const auto is_leaving = [&](const std::string& uid) { return pods_.at(uid).is_retired() || pods_.at(uid).stop(); };
  if (!is_about_this_node(pod.live.wait_reason->reason) ||
      (!shutdown_.is_under_way() && std::ranges::any_of(pods_.occupying(), is_leaving)))
    return;
  // Nothing would try it elsewhere, so it waits for the boot.
  if (shutdown_.is_under_way() && pod.is_bare()) return;
  pod.edit().refusal = pod.live.wait_reason;
  stops_.begin_stop(pod, {now.monotonic, StopCause::kRefused}, now);
}

void AdmissionQueue::update_occupancy(Pod& pod) {
  if (pods_.update_occupancy(pod)) recheck_waiting();
  network_.update_endpoint(pod);
}

}  // namespace podkeeper::agent
