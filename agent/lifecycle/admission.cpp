#include "agent/lifecycle/admission.h"

#include <fmt/core.h>

#include "agent/lifecycle/pod_images.h"

namespace podkeeper::agent {
namespace {

std::optional<WaitReason> find_lack_of_room(const Resources& wanted, const Resources& used,
                                            const Resources& allocatable) {
  for (const auto& [name, amount] : {std::pair{"cpu", &Resources::cpu}, std::pair{"memory", &Resources::memory},
                                     std::pair{"ephemeral-storage", &Resources::disk}}) {
    if (wanted.*amount <= (allocatable - used).*amount) continue;
    const auto shown = [member = amount](const Resources& resources) {
      return member == &Resources::cpu ? std::to_string(resources.cpu) + "m" : format_bytes(resources.*member);
    };
    return WaitReason{std::string{"OutOf"} + name,
                      fmt::format("Node didn't have enough resource: {}, requested: {}, used: {}, capacity: {}", name,
                                  shown(wanted), shown(used), shown(allocatable))};
  }
  return std::nullopt;
}

// As in the kubelet, short memory keeps out only BestEffort pods. An edit of a running pod adds nothing to the node.
std::optional<WaitReason> find_pressure(const Pod& pod, const EvictionPolicy& policy, const NodeCondition& node) {
  if (node.pressure == nullptr) return std::nullopt;
  if (const auto& eviction = pod.record().eviction) {
    if (eviction->supply &&
        (eviction->supply == Supply::kMemory ? node.pressure->on_memory() : node.pressure->on_disk()))
      return WaitReason{"Evicted", eviction->message + " It starts again when the pressure has gone."};
    if (node.predecessor_running) return WaitReason{"Evicted", eviction->message};
  }
  if (pod.is_critical() || pod.live.is_replacement) return std::nullopt;
  if (node.pressure->on_disk() && !policy.only_if_it_helps)
    return WaitReason{"DiskPressure", "The node has the condition DiskPressure; see the setting evictionHard"};
  if (node.pressure->on_memory() && pod.spec.qos == QosClass::kBestEffort)
    return WaitReason{"MemoryPressure", "The node has the condition MemoryPressure, and the pod requests no resources"};
  return std::nullopt;
}

}  // namespace

void PriorityClasses::set(const std::string& name, JsonView document) {
  classes_.erase(name);
  if (const PriorityClassView view{document}; document) classes_[name] = {view.value(), view.is_global_default()};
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
    if (std::ranges::any_of(other.host_ports, [&](const HostPort& theirs) { return port.clashes_with(theirs); }))
      return "The host's port " + port.name + " is taken by the pod " + other.display_name();
  }
  return "";
}

std::optional<WaitReason> find_wait_reason(const Pod& pod, const PriorityClasses& classes, const NodeFacts& facts,
                                           const NodeCondition& node) {
  if (node.shutting_down) return WaitReason{api::kShutdownReason, "Pod was rejected as the node is shutting down."};
  for (const manifests::Diagnostic& warning : pod.record().manifest.warnings) {
    if (warning.severity != manifests::Severity::kRefusal) continue;
    const std::string place = pod.is_assigned() ? "" : fmt::format("{}:{}: ", pod.record().file, warning.line);
    return WaitReason{"CreateContainerConfigError", place + warning.field + " " + warning.message};
  }
  for (const ContainerSpec& container : pod.spec.containers) {
    if (!container.has_image && JsonView{pod.document()}["metadata"]["annotations"][api::kConfinedAnnotation] &&
        pod.is_assigned())
      return WaitReason{"CreateContainerConfigError",
                        "This node serves the image " + quote(container.image) +
                            " by a program of the host, which only a cluster administrator may run"};
    if (auto wait_reason = find_image_wait_reason(container, facts)) return wait_reason;
  }
  if (!pod.record().priority) {
    return WaitReason{"PriorityClassNotFound", "Waiting for the PriorityClass " + quote(pod.spec.priority_class) +
                                                   ", which no manifest defines" +
                                                   suggestion(pod.spec.priority_class, classes.names())};
  }
  if (auto wait_reason = find_pressure(pod, facts.settings.eviction, node)) return wait_reason;
  if (node.predecessor_running)
    return WaitReason{"AwaitingPredecessor", "Waiting for the pod that this one replaces to stop"};
  if (!pod.record().is_confirmed && pod.is_movable())
    return WaitReason{api::kUnconfirmedReason,
                      "It may have moved, and starts once the coordinator says that it has not"};
  if (!node.port_clash.empty()) return WaitReason{"NodePorts", node.port_clash};
  if (node.full) return WaitReason{"OutOfpods", "The node already runs as many pods as maxPods allows"};
  return pod.is_admitted() ? std::nullopt : find_lack_of_room(pod.spec.requests, node.requested, facts.allocatable());
}

}  // namespace podkeeper::agent
