#include <fmt/core.h>

#include "manifests/columns/columns.h"

namespace podkeeper::manifests {
namespace {

std::string_view reason_of(JsonView state) {
  return (state["waiting"] ? state["waiting"] : state["terminated"])["reason"].text();
}

// While the init containers are at work; nothing after that.
std::string init_status(JsonView status) {
  if (status["conditions"].item_with("type", "Initialized")["status"].text() != "False") return "";
  const auto containers = status["initContainerStatuses"].items();
  const auto current = std::ranges::find_if(
      containers, [](JsonView container) { return !container["ready"].is_true() && !container["started"].is_true(); });
  const std::string reason{current == containers.end() ? "" : reason_of((*current)["state"])};
  if (!reason.empty() && reason != "PodInitializing" && reason != "ContainerCreating") return "Init:" + reason;
  return fmt::format("Init:{}/{}", current - containers.begin(), containers.size());
}

std::string pod_status(JsonView pod) {
  const JsonView status = pod["status"];
  if (pod["metadata"]["deletionTimestamp"]) return "Terminating";
  if (status["reason"]) return status["reason"].string();
  if (pod["spec"]["schedulingGates"]) return "SchedulingGated";
  if (status["conditions"].item_with("type", "DisruptionTarget")) return "Terminating";
  if (std::string init = init_status(status); !init.empty()) return init;
  for (const JsonView container : status["containerStatuses"].items()) {
    if (const auto reason = reason_of(container["state"]); !reason.empty() && reason != "Completed")
      return std::string{reason};
  }
  return status["phase"].text() == "Succeeded" ? "Completed" : status["phase"].string();
}

}  // namespace

PodSummary summarize_pod(JsonView pod) {
  const std::string status = pod_status(pod);
  int lasting = 0;
  int ready = 0;
  std::int64_t restarts = 0;
  for (const auto& [list, statuses] :
       {std::pair{"initContainers", "initContainerStatuses"}, std::pair{"containers", "containerStatuses"}}) {
    for (const JsonView container : pod["spec"][list].items()) {
      const JsonView state = pod["status"][statuses].item_with("name", container["name"].text());
      const bool lasts = list == std::string_view{"containers"} || container["restartPolicy"];
      lasting += lasts ? 1 : 0;
      ready += lasts && state["ready"].is_true() ? 1 : 0;
      if (lasts || status.starts_with("Init:")) restarts += state["restartCount"].integer().value_or(0);
    }
  }
  if (pod["status"]["reason"].text() == kNodeLostReason) ready = 0;
  return {fmt::format("{}/{}", ready, lasting), status, std::to_string(restarts)};
}

}  // namespace podkeeper::manifests
