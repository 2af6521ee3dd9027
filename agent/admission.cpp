#include "agent/admission.h"

#include "manifests/kinds.h"

namespace podkeeper::agent {

void PriorityClasses::set(const std::string& name, JsonView document) {
  classes_.erase(name);
  if (document) classes_[name] = {document["value"].integer().value_or(0), document["globalDefault"].is_true()};
}

std::optional<std::int64_t> PriorityClasses::priority_of(const PodSpec& pod) const {
  if (!pod.priority_class.empty()) {
    const auto found = classes_.find(pod.priority_class);
    return found == classes_.end() ? manifests::system_priority(pod.priority_class) : found->second.value;
  }
  if (pod.priority) return pod.priority;
  // Of several defaults, Kubernetes takes the lowest.
  std::optional<std::int64_t> lowest;
  for (const auto& [name, priority_class] : classes_) {
    if (priority_class.is_default) lowest = std::min(priority_class.value, lowest.value_or(INT64_MAX));
  }
  return lowest.value_or(0);
}

std::vector<std::string_view> PriorityClasses::names() const {
  std::vector<std::string_view> names{"system-cluster-critical", "system-node-critical"};
  for (const auto& [name, priority_class] : classes_) names.push_back(name);
  return names;
}

std::optional<Hold> find_hold(const Pod& pod, const PriorityClasses& classes, NodeCondition node) {
  if (node.shutting_down) return Hold{"NodeShutdown", "Pod was rejected as the node is shutting down."};
  for (const manifests::Diagnostic& warning : pod.manifest.warnings) {
    if (warning.severity != manifests::Severity::kRefusal) continue;
    return Hold{"CreateContainerConfigError",
                pod.file + ":" + std::to_string(warning.line) + ": " + warning.field + " " + warning.message};
  }
  for (const ContainerSpec& container : pod.spec.containers) {
    if (container.image == "host") continue;
    return Hold{"ErrImageNeverPull", "Nothing serves the image " + quote(container.image) + " of container " +
                                         container.name + "; write \"image: host\" to run a program of this machine"};
  }
  if (!pod.priority) {
    return Hold{"PriorityClassNotFound", "Waiting for the PriorityClass " + quote(pod.spec.priority_class) +
                                             ", which no manifest defines" +
                                             suggestion(pod.spec.priority_class, classes.names())};
  }
  if (node.predecessor_running)
    return Hold{"AwaitingPredecessor", "Waiting for the pod that this one replaces to stop"};
  if (node.full) return Hold{"OutOfpods", "The node already runs as many pods as maxPods allows"};
  return std::nullopt;
}

}  // namespace podkeeper::agent
