#include "coordinator/rules/services.h"

#include "base/json_fields.h"

namespace podkeeper::coordinator {
namespace {

void add_endpoints(const EndpointSlice& slice, const Cluster& cluster, api::Service& service) {
  std::vector<int> ports;
  for (const api::ServicePort& wanted : service.ports) {
    const Port port = slice.port_named(wanted.name);
    ports.push_back(port.protocol == wanted.protocol ? port.number : 0);
  }
  const json::value withdrawn = parse_json(slice.annotation(kWithdrawnAnnotation).text()).value_or({});
  for (const Endpoint& endpoint : slice.endpoints()) {
    const Pod* pod = cluster.find_uid<Pod>(endpoint.pod_uid);
    const bool serves = endpoint.is_ready || (endpoint.is_terminating && endpoint.is_serving);
    if (!serves && (pod == nullptr || pod->uses_network())) continue;
    api::EndpointState state = api::EndpointState::kLeaving;
    from_json(JsonView{withdrawn}[endpoint.pod_uid], state);
    (serves ? service.endpoints : service.unready_on_hosts)
        .push_back({endpoint.address, ports, endpoint.is_terminating ? state : api::EndpointState::kReady,
                    std::string{endpoint.hostname}, std::string{endpoint.node},
                    pod != nullptr ? api::uid_on_node(pod->document) : std::string{endpoint.pod_uid}});
  }
}

}  // namespace

api::Service service_for_nodes(const Service& service, const Cluster& cluster) {
  api::Service sent{.key = service.key,
                    .address = std::string{service.cluster_ip == "None" ? "" : service.cluster_ip},
                    .external_name = service.external_name(),
                    .external_addresses = service.external_ips(),
                    .is_sticky = service.is_sticky(),
                    .publishes_all = service.publishes_not_ready,
                    .keeps_internal_local = service.keeps_internal_local(),
                    .keeps_external_local = service.keeps_external_local()};
  for (const Port& port : service.ports())
    sent.ports.push_back(
        {std::string{port.name}, std::string{port.protocol}, port.number, port.node_port, service.holds(port)});
  if (service.is_balanced()) sent.balancer = {service.source_ranges(), service.health_port};
  for (const EndpointSlice* slice : cluster.slices_of(service.key)) add_endpoints(*slice, cluster, sent);
  return sent;
}

}  // namespace podkeeper::coordinator
