#include "agent/admission.h"

#include "manifests/kinds.h"

namespace podkeeper::agent {

void PriorityClasses::set(const std::string& name, JsonView document) {
  classes_.erase(name);
  if (document) classes_[name] = {document["value"].integer().value_or(0), document["globalDefault"].is_true()};
}

std::optional<std::int64_t> PriorityClasses::priority_of(const PodSpec& pod,
                                                         std::optional<std::int64_t> current) const {
  if (!pod.priority_class.empty()) {
    const auto found = classes_.find(pod.priority_class);
    if (found != classes_.end()) return found->second.value;
    const auto built_in = manifests::system_priority(pod.priority_class);
    return built_in ? built_in : current;
  }
  if (pod.priority) return pod.priority;
  // Of several defaults, Kubernetes takes the lowest.
  std::optional<std::int64_t> lowest;
  for (const auto& [name, priority_class] : classes_) {
    if (priority_class.is_default) lowest = std::min(priority_class.value, lowest.value_or(INT64_MAX));
  }
  return lowest.value_or(current.value_or(0));
}

std::vector<std::string_view> PriorityClasses::names() const {
  std::vector<std::string_view> names{"system-cluster-critical", "system-node-critical"};
  for (const auto& [name, priority_class] : classes_) names.push_back(name);
  return names;
}

std::string find_port_clash(const PodSpec& pod, const PodSpec& other) {
  for (const HostPort& port : pod.host_ports) {
    if (std::ranges::none_of(other.host_ports, [&](const HostPort& theirs) { return port.clashes_with(theirs); }))
      continue;
    return "The host's port " + port.name + " is taken by the pod " + other.display_name();
  }
  return "";
}

std::optional<Hold> find_hold(const Pod& pod, const PriorityClasses& classes, const NodeCondition& node) {
  if (node.shutting_down) return Hold{"NodeShutdown", "Pod was rejected as the node is shutting down."};
  for (const manifests::Diagnostic& warning : pod.manifest.warnings) {
    if (warning.severity != manifests::Severity::kRefusal) continue;
    return Hold{warning.field.ends_with("].image") ? "ErrImageNeverPull" : "CreateContainerConfigError",
                pod.file + ":" + std::to_string(warning.line) + ": " + warning.field + " " + warning.message};
  }
  if (!pod.priority) {
    return Hold{"PriorityClassNotFound", "Waiting for the PriorityClass " + quote(pod.spec.priority_class) +
                                             ", which no manifest defines" +
                                             suggestion(pod.spec.priority_class, classes.names())};
  }
  if (node.predecessor_running)
    return Hold{"AwaitingPredecessor", "Waiting for the pod that this one replaces to stop"};
  if (!node.port_clash.empty()) return Hold{"NodePorts", node.port_clash};
  if (node.full) return Hold{"OutOfpods", "The node already runs as many pods as maxPods allows"};
  return std::nullopt;
}

}  // namespace podkeeper::agent
