#include "manifests/resources.h"

namespace podkeeper::manifests {

std::vector<JsonView> containers_of(JsonView pod) {
  std::vector<JsonView> containers = pod["spec"]["initContainers"].items();
  std::ranges::copy(pod["spec"]["containers"].items(), std::back_inserter(containers));
  return containers;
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

// Every pod shares the host's network, so every port that it declares is the host's.
std::vector<HostPort> host_ports_of(JsonView pod) {
  std::vector<HostPort> ports;
  for (const JsonView container : containers_of(pod)) {
    for (const JsonView port : container["ports"].items()) {
      const std::string address = port["hostIP"].string();
      ports.push_back(
          {port["containerPort"].spelling() + "/" + port["protocol"].string(), address == "0.0.0.0" ? "" : address});
    }
  }
  return ports;
}

}  // namespace podkeeper::manifests
