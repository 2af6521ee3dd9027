#include "agent/pod_status.h"

#include "agent/pod_history.h"
#include "manifests/quantity.h"

namespace podkeeper::agent {
namespace {

using runtime::RunStatus;

constexpr const char* kShutdownMessage = "Pod was terminated in response to imminent node shutdown.";

bool is_running(const ContainerState& container) { return container.current && !container.current->finished_at; }

bool stopped_by_shutdown(const Pod& pod) { return pod.stop && !pod.retired && !pod.may_have_processes(); }

json::object terminated_state(const RunStatus& run) {
  json::object state{{"exitCode", run.exit_code.value_or(0)},
                     {"reason", termination_reason(run)},
                     {"startedAt", format_rfc3339(run.started_wall)},
                     {"finishedAt", format_rfc3339(run.finished_wall)}};
  if (!run.start_error.empty()) state["message"] = run.start_error;
  return {{"terminated", std::move(state)}};
}

json::object waiting_state(const Pod& pod, const ContainerState& container) {
  Hold why = pod.hold.value_or(pod.fault.value_or(Hold{"ContainerCreating", ""}));
  if (!pod.hold && container.current && container.restart_at > container.current->finished_at) {
    const Duration delay = container.restart_at.value() - container.current->finished_at.value();
    why = {"CrashLoopBackOff", "back-off " + format_duration(delay) + " restarting failed container"};
  }
  json::object state{{"reason", why.reason}};
  if (!why.message.empty()) state["message"] = why.message;
  return {{"waiting", std::move(state)}};
}

json::object container_status(const Pod& pod, const ContainerSpec& spec, const ContainerState& container) {
  const bool waiting = !container.current || (container.restart_at && !pod.stop && !pod.retired);
  const auto& last = waiting ? container.current : container.previous;
  json::object status{{"name", spec.name},
                      {"image", spec.image},
                      {"imageID", ""},
                      {"ready", is_running(container)},
                      {"started", is_running(container)},
                      {"restartCount", container.current ? container.current->run : 0},
                      {"lastState", last ? terminated_state(*last) : json::object{}}};
  if (waiting) {
    status["state"] = waiting_state(pod, container);
  } else if (is_running(container)) {
    status["state"] = {
        {"running", json::object{{"startedAt", format_rfc3339(container.current.value().started_wall)}}}};
  } else {
    status["state"] = terminated_state(container.current.value());
  }
  return status;
}

std::string qos_class(JsonView spec) {
  bool any = false;
  bool guaranteed = true;
  for (const JsonView container : spec["containers"].items()) {
    for (const char* resource : {"cpu", "memory"}) {
      const auto amount = [&](const char* list) {
        return manifests::Quantity::parse(container["resources"][list][resource].text())
            .value_or(manifests::Quantity{});
      };
      any = any || amount("requests").millis() > 0 || amount("limits").millis() > 0;
      guaranteed = guaranteed && amount("limits").millis() > 0 && amount("requests") == amount("limits");
    }
  }
  if (guaranteed) return "Guaranteed";
  return any ? "Burstable" : "BestEffort";
}

json::array conditions(const Pod& pod, const std::string& phase) {
  const auto condition = [](const char* type, bool holds, std::string_view reason_if_not = {}) {
    json::object entry{{"type", type}, {"status", holds ? "True" : "False"}};
    if (!holds && !reason_if_not.empty()) entry["reason"] = reason_if_not;
    return entry;
  };
  const bool ready = std::ranges::all_of(pod.containers, is_running);
  const char* unready =
      phase == "Succeeded" ? "PodCompleted" : (phase == "Failed" ? "PodFailed" : "ContainersNotReady");
  json::array list{condition("PodReadyToStartContainers", pod.shim == ShimState::kPresent),
                   condition("Initialized", true), condition("Ready", ready, unready),
                   condition("ContainersReady", ready, unready), condition("PodScheduled", true)};
  if (pod.stop && !pod.retired) {
    list.push_back({{"type", "DisruptionTarget"},
                    {"status", "True"},
                    {"reason", "TerminationByKubelet"},
                    {"message", kShutdownMessage}});
  }
  return list;
}

json::object pod_status(const Pod& pod) {
  const std::string phase = pod_phase(pod);
  json::object status{{"phase", phase},
                      {"conditions", conditions(pod, phase)},
                      {"qosClass", qos_class(JsonView{pod.manifest.document}["spec"])}};
  if (stopped_by_shutdown(pod)) {
    status["reason"] = "Terminated";
    status["message"] = kShutdownMessage;
  } else if (pod.hold && !pod.admitted) {
    status["reason"] = pod.hold->reason;
    status["message"] = pod.hold->message;
  }
  if (pod.admitted) status["startTime"] = format_rfc3339(*pod.admitted);
  json::array& containers = status["containerStatuses"].emplace_array();
  for (std::size_t index = 0; index < pod.containers.size(); ++index) {
    containers.push_back(container_status(pod, pod.spec.containers[index], pod.containers[index]));
  }
  return status;
}

}  // namespace

std::string pod_phase(const Pod& pod) {
  if (stopped_by_shutdown(pod)) return "Failed";
  if (std::ranges::any_of(pod.containers, [](const ContainerState& container) { return !container.current; }))
    return "Pending";
  if (std::ranges::any_of(pod.containers, is_running)) return "Running";
  if (!pod.retired && std::ranges::any_of(pod.containers, &ContainerState::will_start)) return "Running";
  const auto succeeded = [](const ContainerState& container) { return container.current.value().exit_code == 0; };
  return std::ranges::all_of(pod.containers, succeeded) ? "Succeeded" : "Failed";
}

json::value pod_document(const Pod& pod, const std::string& node_name) {
  json::object document = pod.manifest.document.as_object();
  json::object& metadata = object_at(document, "metadata");
  metadata["name"] = pod.spec.key.name + "-" + node_name;
  metadata["uid"] = pod.uid;
  metadata["creationTimestamp"] = format_rfc3339(pod.created);
  if (pod.retired) {
    metadata["deletionTimestamp"] = format_rfc3339(*pod.retired + pod.spec.grace);
    metadata["deletionGracePeriodSeconds"] = pod.spec.grace / 1s;
  }
  json::object& spec = object_at(document, "spec");
  spec["nodeName"] = node_name;
  if (pod.priority) spec["priority"] = *pod.priority;
  document["status"] = pod_status(pod);
  return document;
}

}  // namespace podkeeper::agent
