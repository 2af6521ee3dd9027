// The part of Node that says which pods may start.
#include <fmt/core.h>

#include "agent/node/node.h"

namespace podkeeper::agent {

// A pod follows changes to its class without a restart, and keeps its priority if the class goes.
void Node::update_priority(Pod& pod, Moment now) const {
  const auto priority = pod.assigned ? pod.spec.priority.value_or(0)
                                     : classes_.priority_of(pod.spec, pod.admitted ? pod.priority : std::nullopt);
  if (priority == pod.priority) return;
  pod.priority = priority;
  ++pod.revision;
  if (priority && pod.admitted)
    pod.note({now.wall, false, "PriorityChanged", fmt::format("Priority is now {}", *priority)});
  if (priority && pod.spec.priority && pod.spec.priority != priority) {
    pod.note({now.wall, true, "PriorityIgnored",
              fmt::format("spec.priority differs from the PriorityClass, whose {} counts", *priority)});
  }
}

NodeCondition Node::condition_for(const Pod& pod) const {
  NodeCondition condition{.shutting_down = is_shutting_down()};
  if (pod.admitted) return condition;
  condition.predecessor_running = !pod.predecessors.empty();
  condition.full = std::ssize(occupying_) >= facts_.settings.max_pods;
  condition.pressure = &pressure_;
  if (pod.spec.host_ports.empty() && pod.spec.requests == Resources{}) return condition;
  for (const std::string& uid : occupying_) {
    const PodSpec& other = pods_.at(uid).spec;
    if (condition.port_clash.empty()) condition.port_clash = find_port_clash(pod.spec, other);
    condition.requested = condition.requested + other.requests;
  }
  return condition;
}

void Node::update_occupancy(Pod& pod) {
  const bool vacated = pod.retired ? !pod.may_have_processes() : pod.completed_for_good();
  if (pod.admitted && !vacated) occupying_.insert(pod.uid);
  if (vacated && occupying_.erase(pod.uid) > 0) touched_.insert(held_.begin(), held_.end());
  update_presence(pod);
}

void Node::update_hold(Pod& pod, Moment now) {
  std::erase_if(pod.predecessors, [&](const std::string& uid) { return !occupying_.contains(uid); });
  // Their stops may be waiting for this pod's record.
  touched_.insert(pod.predecessors.begin(), pod.predecessors.end());
  held_.erase(pod.uid);
  applicants_.erase(pod.uid);
  if (pod.retired || pod.refusal) return;

  std::optional<WaitReason> hold = open_ ? find_hold(pod, classes_, facts_, condition_for(pod))
                                         : WaitReason{"ContainerCreating", "The agent is starting"};
  // A pod that is about to be removed runs on, but is not started for that short time.
  if (!hold && !pod.assigned && leaving_.contains(pod.spec.key) && !pod.has_run_under_this_shim() &&
      !pod.completed_for_good())
    hold = WaitReason{"ManifestMissing", "Its file no longer declares it, so it is not started"};
  // Its message may go on changing, with the figures in it.
  const bool is_news = hold && (!pod.hold || pod.hold->reason != hold->reason);
  // Every new movable pod waits a moment for that.
  if (is_news && open_ && !pod.admitted && hold->reason != api::kUnconfirmedReason) {
    pod.note({now.wall, hold->reason != "AwaitingPredecessor", hold->reason, hold->message});
  }
  pod.hold = std::move(hold);
  if (pod.assigned && pod.hold && !pod.admitted) refuse_if_unfit(pod, now);
  if (!pod.admitted && !pod.refusal) (pod.hold ? held_ : applicants_).insert(pod.uid);
}

// Where there is no room for all, an edited pod keeps its place, and the rest goes by priority and then by age.
void Node::admit_applicants(Moment now) {
  std::vector<Pod*> applicants;
  for (const std::string& uid : std::exchange(applicants_, {})) applicants.push_back(&touch(uid));
  std::ranges::sort(applicants, {}, [](const Pod* pod) {
    return std::tuple{!pod->is_replacement, -pod->priority.value_or(0), pod->created, pod->spec.key.name};
  });
  for (Pod* pod : applicants) {
    if (!find_hold(*pod, classes_, facts_, condition_for(*pod))) admit(*pod, now);
  }
}

void Node::admit(Pod& pod, Moment now) {
  pod.admitted = now.wall;
  pod.starting_since = now.monotonic;
  if (pod.spec.active_deadline) pod.expires_at = now.monotonic + *pod.spec.active_deadline;
  pod.eviction.reset();
  ++pod.revision;
  update_occupancy(pod);
  if (pod.spec.has_image() && JsonView{pod.manifest.document}["spec"]["shareProcessNamespace"].is_true())
    pod.note({now.wall, true, "NotShared", "shareProcessNamespace has no effect on a container that has an image"});
  for (const ContainerSpec& container : pod.spec.containers) {
    const auto warn = [&](std::string_view controller) {
      pod.note(
          {now.wall, true, "LimitNotEnforced",
           fmt::format("The {0} setting of container {1} is not enforced: there is no cgroup v2 {0} controller to use",
                       controller, container.name)});
    };
    if (container.requests.cpu > 0 && !facts_.enforces_cpu) warn("cpu");
    if (container.limits.memory > 0 && !facts_.enforces_memory) warn("memory");
  }
}

}  // namespace podkeeper::agent
