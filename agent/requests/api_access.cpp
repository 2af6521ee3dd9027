#include "agent/requests/api_access.h"

#include "agent/requests/volume_requests.h"

namespace podkeeper::agent {
namespace {

// /var/run is a link to /run on every host, and in most images.
std::string through_links(std::string_view path) {
  const std::string folder = absolute_path(path) + "/";
  return folder.starts_with("/var/run/") ? folder.substr(4) : folder;
}

}  // namespace

std::string token_mount_problem(const Pod& pod, std::size_t index, const NodeFacts& node) {
  const auto mounts = pod.container_document(index)["volumeMounts"].items();
  if (!pod.is_assigned() || std::ranges::none_of(mounts, api::is_api_access)) return "";
  if (!node.is_root) return "a volume needs an agent that is root";
  const std::string folder = through_links(api::kApiAccessFolder);
  for (const JsonView mount : mounts) {
    if (api::is_api_access(mount)) continue;
    const std::string target = through_links(mount["mountPath"].text());
    const bool is_writable = !mount["readOnly"].is_true() &&
                             pod.spec_document()["volumes"].item_with("name", mount["name"].text())["emptyDir"];
    if (target.starts_with(folder) || (folder.starts_with(target) && !is_writable))
      return "its volume " + quote(mount["name"].text()) + " is mounted in the way of " + api::kApiAccessFolder;
  }
  return pod.live.containers[index].token_mount_error;
}

bool is_about_token_mount(std::string_view error) {
  return error.find(api::kApiAccessPrefix) != std::string_view::npos ||
         error.find("run/secrets") != std::string_view::npos;
}

std::optional<api::Service> api_service_for(const Pod& pod, const PodInputs& inputs) {
  const NetworkView& network = inputs.network;
  const auto found = network.services.find(api::api_service_key());
  if (!pod.is_assigned() || found == network.services.end()) return std::nullopt;
  api::Service service = found->second;
  const bool has_rules = network.is_wanted && (!network.status || network.status->has_bridge);
  if (has_rules || service.endpoints.empty() || service.ports.empty()) return service;
  // No network is started for this Service alone, so the pod is told where a coordinator really is.
  const auto own = std::ranges::find(service.endpoints, inputs.node.address, &api::ServiceEndpoint::address);
  const api::ServiceEndpoint& coordinator = own != service.endpoints.end() ? *own : service.endpoints.front();
  service.address = coordinator.address;
  service.ports.front().port = coordinator.ports.at(0);
  return service;
}

}  // namespace podkeeper::agent
