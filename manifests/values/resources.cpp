#include "manifests/values/resources.h"

namespace podkeeper::manifests {

JsonView container_status(JsonView pod, std::string_view name) {
  const JsonView found = pod["status"]["containerStatuses"].item_with("name", name);
  return found ? found : pod["status"]["initContainerStatuses"].item_with("name", name);
}

std::vector<JsonView> containers_of(JsonView pod) {
  std::vector<JsonView> containers = pod["spec"]["initContainers"].items();
  std::ranges::copy(pod["spec"]["containers"].items(), std::back_inserter(containers));
  return containers;
}

void edit_containers(json::value& spec, const std::function<void(json::value&, const char*)>& edit) {
  for (const char* list : kContainerLists) {
    if (!JsonView{spec}[list].value().is_array()) continue;
    for (json::value& container : spec.at(list).get_array()) {
      if (container.is_object()) edit(container, list);
    }
  }
}

QosClass qos_class_of(JsonView pod) {
  bool has_any = false;
  bool is_guaranteed = true;
  for (const JsonView container : containers_of(pod)) {
    const Resources requests = Resources::of(container["resources"]["requests"]);
    const Resources limits = Resources::of(container["resources"]["limits"]);
    for (const auto amount : {&Resources::cpu, &Resources::memory}) {
      has_any = has_any || requests.*amount > 0 || limits.*amount > 0;
      is_guaranteed = is_guaranteed && limits.*amount > 0 && requests.*amount == limits.*amount;
    }
  }
  if (is_guaranteed) return QosClass::kGuaranteed;
  return has_any ? QosClass::kBurstable : QosClass::kBestEffort;
}

const char* qos_name(QosClass qos) {
  constexpr std::array kNames{"BestEffort", "Burstable", "Guaranteed"};
  return kNames.at(static_cast<std::size_t>(qos));
}

// An init container runs beside the sidecars before it, and nothing else.
Resources peak_resources(JsonView pod, std::string_view which) {
  Resources lasting;
  Resources highest;
  for (const JsonView container : pod["spec"]["initContainers"].items()) {
    const Resources together = lasting + Resources::of(container["resources"][which]);
    highest = highest.at_least(together);
    if (container["restartPolicy"].text() == "Always") lasting = together;
  }
  for (const JsonView container : pod["spec"]["containers"].items())
    lasting = lasting + Resources::of(container["resources"][which]);
  return highest.at_least(lasting);
}

bool has_own_address(JsonView pod) {
  if (pod["spec"]["hostNetwork"].is_true()) return false;
  const std::string_view annotation = pod["metadata"]["annotations"][kNetworkAnnotation].text();
  if (!annotation.empty()) return annotation == "pod";
  return std::ranges::any_of(containers_of(pod),
                             [](JsonView container) { return container["image"].text() != "host"; });
}

// On the host's network, every port that a pod declares is the host's.
std::vector<HostPort> host_ports_of(JsonView pod) {
  const char* field = has_own_address(pod) ? "hostPort" : "containerPort";
  std::vector<HostPort> ports;
  for (const JsonView container : containers_of(pod)) {
    for (const JsonView port : container["ports"].items()) {
      if (port[field].integer().value_or(0) == 0) continue;
      const std::string address = port["hostIP"].string();
      ports.push_back({port[field].spelling() + "/" + port["protocol"].string(), address == "0.0.0.0" ? "" : address});
    }
  }
  return ports;
}

}  // namespace podkeeper::manifests
