#include "agent/lifecycle/pod_status.h"

#include <fmt/core.h>

#include "agent/lifecycle/pod_history.h"
#include "agent/requests/log_requests.h"
#include "base/json_fields.h"

namespace podkeeper::agent {
namespace {

constexpr const char* kShutdownMessage = "Pod was terminated in response to imminent node shutdown.";

// Whether a bare pod starts again after the shutdown. Its phase must then not be final, since that cannot be undone.
bool outlasts_shutdown(const Pod& pod) {
  if (!pod.stops_for(StopCause::kShutdown) || pod.is_retired() || pod.record().is_final || !pod.is_bare()) return false;
  if (!pod.finished()) return true;
  // A program that exits with 0 when it is told to stop has not done its work.
  for (std::size_t index = 0; index < pod.container_count(); ++index) {
    const auto& run = pod.container(index).current;
    if (pod.spec.containers[index].role == Role::kApp && run && run->stop)
      return pod.spec.restart_policy == RestartPolicy::kOnFailure;
  }
  return false;
}

// Why the node ended the pod, if it did.
std::optional<WaitReason> ending(const Pod& pod) {
  if (pod.record().refusal) return pod.record().refusal;
  if (pod.stops_for(StopCause::kEvicted))
    return WaitReason{"Evicted", pod.record().eviction.value_or(Eviction{}).message};
  if (pod.stops_for(StopCause::kDeadline)) return WaitReason{"DeadlineExceeded", kDeadlineMessage};
  if (outlasts_shutdown(pod))
    return WaitReason{"Terminated", "Pod was stopped by a node shutdown, and starts again after it."};
  if (pod.stops_for(StopCause::kShutdown) && (!pod.is_retired() || pod.record().is_final))
    return WaitReason{"Terminated", kShutdownMessage};
  return std::nullopt;
}

bool is_disrupted(const Pod& pod) {
  return ending(pod) && !pod.stops_for(StopCause::kDeadline) && !pod.record().refusal;
}

// An init container is done with before readiness matters, and so counts as ready once it has succeeded.
bool is_ready(const Pod& pod, std::size_t index) {
  return pod.spec.containers[index].role == Role::kInit ? pod.lets_next_start(index) : pod.container(index).ready();
}

bool is_unready(const Pod& pod, std::size_t index) {
  return pod.spec.containers[index].role != Role::kInit && !is_ready(pod, index);
}

bool holds_up_init(const Pod& pod, std::size_t index) {
  const Role role = pod.spec.containers[index].role;
  // Once a pod has stopped, an app container's run shows that its init was complete.
  const bool has_stopped = pod.stop() || pod.finished();
  return role != Role::kApp && !pod.lets_next_start(index) && !(has_stopped && pod.record().containers.back().current);
}

using ContainerTest = bool (*)(const Pod&, std::size_t);

std::vector<std::string_view> names_where(const Pod& pod, ContainerTest test) {
  std::vector<std::string_view> names;
  for (std::size_t index = 0; index < pod.container_count(); ++index) {
    if (test(pod, index)) names.push_back(pod.spec.containers[index].name);
  }
  return names;
}

bool is_initialized(const Pod& pod) { return names_where(pod, holds_up_init).empty(); }

std::array<std::pair<std::string_view, bool>, 7> condition_values(const Pod& pod) {
  const bool has_shim = pod.has_shim() || std::ranges::any_of(pod.record().containers, &ContainerState::running);
  const bool ready = agent::is_ready(pod);
  return {{{"PodReadyToStartContainers", has_shim},
           {"Initialized", is_initialized(pod)},
           {"Ready", ready},
           {"ContainersReady", ready},
           {"PodScheduled", true},
           {"DisruptionTarget", is_disrupted(pod)},
           {api::kWithdrawnCondition, pod.has_left_services()}}};
}

// Empty for a condition that needs no explaining.
WaitReason explain_condition(const Pod& pod, std::string_view type, bool holds, const std::string& phase) {
  const auto listed = [&](const char* status, ContainerTest test) {
    return fmt::format("containers with {} status: [{}]", status, join(names_where(pod, test), " "));
  };
  if (type == "DisruptionTarget") return {"TerminationByKubelet", ending(pod).value().message};
  if (type == api::kWithdrawnCondition) return {to_json(pod.endpoint_state()).as_string().c_str(), ""};
  if (type == "Initialized" && !holds) return {"ContainersNotInitialized", listed("incomplete", holds_up_init)};
  const bool is_readiness = type == "Ready" || type == "ContainersReady";
  if (phase == "Succeeded" && (is_readiness || type == "Initialized")) return {"PodCompleted", ""};
  if (holds || !is_readiness) return {};
  return phase == "Failed" ? WaitReason{"PodFailed", ""}
                           : WaitReason{"ContainersNotReady", listed("unready", is_unready)};
}

json::array conditions(const Pod& pod, const std::string& phase) {
  json::array list;
  for (const auto& [type, holds] : condition_values(pod)) {
    if ((type == "DisruptionTarget" || type == api::kWithdrawnCondition) && !holds) continue;
    const auto changed = std::ranges::find(pod.record().transitions, type, &Transition::type);
    const WallTime since = changed == pod.record().transitions.end() ? pod.record().created : changed->time;
    json::object entry{{"type", type},
                       {"status", holds ? "True" : "False"},
                       {"lastProbeTime", nullptr},
                       {"lastTransitionTime", format_rfc3339(since)}};
    const WaitReason why = explain_condition(pod, type, holds, phase);
    if (!why.reason.empty()) entry["reason"] = why.reason;
    if (!why.message.empty()) entry["message"] = why.message;
    list.push_back(std::move(entry));
  }
  return list;
}

// Null for a program of the host, and before the first start. The spec alone would not do: it follows today's
// hostImages, and a run may be older than those.
const ImageUse* image_in_use(const Pod& pod, std::size_t index) {
  const std::vector<ImageUse>& images = pod.record().images;
  const bool has_one = pod.spec.containers[index].has_image && index < images.size() && !images[index].id.empty();
  return has_one ? &images[index] : nullptr;
}

std::string image_id(const Pod& pod, std::size_t index) {
  if (const ImageUse* image = image_in_use(pod, index))
    return image->digest.empty() ? "sha256:" + image->id : image->digest;
  return pod.container(index).current ? "host://" + pod.spec.containers[index].image : "";
}

// Each run has its own. The coordinator tells a program of the host by the prefix.
std::string container_id(const Pod& pod, std::size_t index, const RunStatus& run) {
  return (image_in_use(pod, index) != nullptr ? "crun://" : "host://") + run_id(pod, index, run.run);
}

json::object terminated_state(const Pod& pod, std::size_t index, const RunStatus& run) {
  json::object state{{"containerID", container_id(pod, index, run)},
                     {"exitCode", run.exit_code.value_or(0)},
                     {"reason", termination_reason(run)},
                     {"startedAt", format_rfc3339(run.started_wall)},
                     {"finishedAt", format_rfc3339(run.finished_wall)}};
  const std::string& message = run.start_error.empty() ? run.message : run.start_error;
  if (!message.empty()) state["message"] = repair_utf8(message);
  return {{"terminated", std::move(state)}};
}

json::object container_status(const Pod& pod, std::size_t index) {
  const ContainerSpec& spec = pod.spec.containers[index];
  const ContainerState& container = pod.container(index);
  const std::optional<WaitReason> waiting = waiting_reason(pod, index);
  const auto& last = waiting && !container.running() ? container.current : container.previous;
  json::object status{{"name", spec.name},
                      {"image", spec.image},
                      {"imageID", image_id(pod, index)},
                      {"ready", is_ready(pod, index)},
                      {"started", spec.role != Role::kInit && container.started()},
                      {"restartCount", container.current ? container.current->run : 0},
                      {"lastState", last ? terminated_state(pod, index, *last) : json::object{}}};
  if (container.current) status["containerID"] = container_id(pod, index, *container.current);
  json::object& state = object_at(status, "state");
  if (waiting) {
    object_at(state, "waiting")["reason"] = waiting->reason;
    if (!waiting->message.empty()) object_at(state, "waiting")["message"] = waiting->message;
  } else if (container.running()) {
    object_at(state, "running")["startedAt"] = format_rfc3339(container.current.value().started_wall);
  } else {
    state = terminated_state(pod, index, container.current.value());
  }
  return status;
}

json::object pod_status(const Pod& pod, const std::string& address) {
  const std::string phase = pod_phase(pod);
  json::object status{
      {"phase", phase}, {"conditions", conditions(pod, phase)}, {"qosClass", manifests::qos_name(pod.spec.qos)}};
  std::optional<WaitReason> why = pod.may_have_processes() ? std::nullopt : ending(pod);
  if (!why && !pod.is_admitted()) why = pod.live.wait_reason;
  if (why) {
    status["reason"] = why->reason;
    status["message"] = why->message;
  }
  if (pod.is_admitted()) status["startTime"] = format_rfc3339(*pod.record().admitted);
  for (const auto& [name, ip] : {std::pair{"hostIP", address}, std::pair{"podIP", pod.reached_at(address)}}) {
    if (!pod.is_admitted() || ip.empty()) continue;
    status[name] = ip;
    status[std::string{name} + "s"].emplace_array().push_back(json::object{{"ip", ip}});
  }
  for (std::size_t index = 0; index < pod.container_count(); ++index) {
    const bool is_app = pod.spec.containers[index].role == Role::kApp;
    array_at(status, is_app ? "containerStatuses" : "initContainerStatuses").push_back(container_status(pod, index));
  }
  return status;
}

}  // namespace

bool is_ready(const Pod& pod) { return names_where(pod, is_unready).empty(); }

std::optional<WaitReason> waiting_reason(const Pod& pod, std::size_t index) {
  const ContainerState& container = pod.container(index);
  if (container.running()) {
    if (container.stage != Stage::kCreating) return std::nullopt;
    if (container.current->is_launching) return WaitReason{"ContainerCreating", "its program is being started"};
    const bool failed = container.current->post_start && container.current->post_start->exit_code > 0;
    return failed ? WaitReason{"PostStartHookError", "its postStart hook failed"}
                  : WaitReason{"ContainerCreating", "its postStart hook is running"};
  }
  if (container.current && (!container.restart_at || pod.stop() || pod.is_retired() || pod.finished()))
    return std::nullopt;
  if (pod.live.wait_reason) return pod.live.wait_reason;
  if (const auto& own = pod.live.containers[index].wait_reason) return own;
  if (container.current && container.restart_at > container.current->finished_at && !container.outdated) {
    const Duration delay = container.restart_at.value() - container.current->finished_at.value();
    return WaitReason{"CrashLoopBackOff", "back-off " + format_duration(delay) + " restarting failed container"};
  }
  const bool has_init = pod.spec.containers.front().role != Role::kApp;
  return pod.live.node_error.value_or(WaitReason{has_init ? "PodInitializing" : "ContainerCreating", ""});
}

std::string pod_phase(const Pod& pod) {
  const bool stopped = !pod.may_have_processes();
  if (stopped && ((ending(pod) && !outlasts_shutdown(pod)) || pod.init_failed())) return "Failed";
  if (pod.finished() && outlasts_shutdown(pod)) return "Running";
  bool all_have_run = true;
  bool all_succeeded = true;
  for (std::size_t index = 0; index < pod.container_count(); ++index) {
    if (pod.spec.containers[index].role != Role::kApp) continue;
    const ContainerState& container = pod.container(index);
    const bool still_creating = container.running() && container.stage == Stage::kCreating && !container.previous;
    all_have_run = all_have_run && container.current && !still_creating;
    all_succeeded = all_succeeded && container.current && container.current->exit_code == 0;
  }
  if (!all_have_run || !is_initialized(pod)) return "Pending";
  if (std::ranges::any_of(pod.record().containers, &ContainerState::running) || (!pod.is_retired() && !pod.finished()))
    return "Running";
  return all_succeeded ? "Succeeded" : "Failed";
}

void record_transitions(Pod& pod, WallTime now) {
  for (const auto& [type, holds] : condition_values(pod)) pod.set_condition(type, holds, now);
}

json::value pod_document(const Pod& pod, const std::string& node_name, const std::string& address) {
  json::object document = pod.document().as_object();
  json::object& metadata = object_at(document, "metadata");
  metadata["name"] = pod.listed_name(node_name);
  metadata["uid"] = pod.uid();
  metadata["creationTimestamp"] = format_rfc3339(pod.record().created);
  if (pod.is_retired()) {
    const Duration grace = pod.record().removal_grace.value_or(pod.spec.grace);
    metadata["deletionTimestamp"] = format_rfc3339(*pod.record().retired + grace);
    metadata["deletionGracePeriodSeconds"] = grace / 1s;
  }
  json::object& spec = object_at(document, "spec");
  spec["nodeName"] = node_name;
  if (pod.record().priority) spec["priority"] = *pod.record().priority;
  document["status"] = pod_status(pod, address);
  return document;
}

}  // namespace podkeeper::agent
