#include "agent/pod_spec.h"

namespace podkeeper::agent {
namespace {

ContainerSpec container_spec(JsonView container) {
  const JsonView lifecycle = container["lifecycle"];
  const JsonView hook = lifecycle["preStop"];
  return {.name = container["name"].string(),
          .image = container["image"].string(),
          .stop_signal = lifecycle["stopSignal"].text().empty() ? "SIGTERM" : lifecycle["stopSignal"].string(),
          .pre_stop_command = hook["exec"] || hook["httpGet"],
          .pre_stop_sleep = clamped_seconds(hook["sleep"]["seconds"].integer().value_or(0)),
          .uses_cpu_controller = static_cast<bool>(container["resources"]["requests"]["cpu"]),
          .uses_memory_controller = static_cast<bool>(container["resources"]["limits"]["memory"])};
}

RestartPolicy restart_policy_named(std::string_view name) {
  if (name == "Never") return RestartPolicy::kNever;
  return name == "OnFailure" ? RestartPolicy::kOnFailure : RestartPolicy::kAlways;
}

}  // namespace

PodSpec PodSpec::of(JsonView pod) {
  const JsonView spec = pod["spec"];
  // As in the kubelet, no stop has less than a second, so a preStop hook always gets to start.
  const std::int64_t grace = std::max<std::int64_t>(spec["terminationGracePeriodSeconds"].integer().value_or(0), 1);
  PodSpec view{.key = manifests::ObjectKey::of(pod),
               .priority_class = spec["priorityClassName"].string(),
               .priority = spec["priority"].integer(),
               .restart_policy = restart_policy_named(spec["restartPolicy"].text()),
               .grace = clamped_seconds(grace)};
  for (const JsonView container : spec["containers"].items()) {
    view.containers.push_back(container_spec(container));
    for (const JsonView port : container["ports"].items()) {
      const std::string address = port["hostIP"].string();
      view.host_ports.push_back({to_text(port["containerPort"].value()) + "/" + port["protocol"].string(),
                                 address == "0.0.0.0" ? "" : address});
    }
  }
  return view;
}

}  // namespace podkeeper::agent
