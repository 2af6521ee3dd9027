#include "coordinator/rules/services.h"

#include "base/json_fields.h"
#include "coordinator/model/maintenance.h"
#include "coordinator/rules/node_health.h"
#include "manifests/objects/failover.h"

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

bool is_last_of_a_service(const Pod& pod, const Cluster& cluster) {
  return std::ranges::any_of(cluster.list<Service>(pod.key.ns), [&](const Service* service) {
    if (!service->selects(pod)) return false;
    const auto endpoints = service_for_nodes(*service, cluster).endpoints;
    return std::ranges::count(endpoints, pod.uid, &api::ServiceEndpoint::pod) > 0 &&
           std::ranges::count(endpoints, api::EndpointState::kReady, &api::ServiceEndpoint::state) == 0;
  });
}

bool has_other_ready_node(const Pod& pod, const Cluster& cluster) {
  return std::ranges::any_of(cluster.nodes(),
                             [&](const Node* node) { return node->is_ready() && node->key.name != pod.node; });
}

// Whether another pod is to take the place of this stopping one, without waiting for a boot.
bool has_successor(const Pod& pod, const Cluster& cluster) {
  if (std::ranges::any_of(pod.claims(), [&](const ObjectKey& claim) { return VolumeJob::holds(claim, cluster); }))
    return true;
  const auto* set = cluster.find_uid<PodSet>(pod.controller.uid);
  if (set == nullptr || set->is_deleting()) return false;
  if (!pod.is_deleting() && (!is_leaving(pod, cluster) || pod.annotation(manifests::kPinnedAnnotation) ||
                             !set->kind.has_replicas || !has_other_ready_node(pod, cluster)))
    return false;
  if (const auto* stateful = if_a<StatefulSet>(set)) return stateful->wants(pod.ordinal_in(set->key.name).value_or(-1));
  const auto* deployment = cluster.find_uid<PodSet>(set->controller.uid);
  return (deployment != nullptr ? deployment : set)->replicas > 0 || if_a<DaemonSet>(set) != nullptr;
}

bool takes_connections(const Pod& pod, const Cluster& cluster) {
  if (!pod.is_ready() && !serves_while_leaving(pod, cluster)) return false;
  if (!pod.is_withdrawn()) return true;
  return pod.endpoint_state() == api::EndpointState::kWithdrawn && should_await_replacement(pod, cluster);
}

std::optional<WallTime> stored_hold(const Service& service, const Cluster& cluster) {
  const auto slices = cluster.slices_of(service.key);
  return slices.empty() ? std::nullopt : parse_rfc3339(slices.front()->annotation(kHeldSinceAnnotation).text());
}

}  // namespace

bool should_await_replacement(const Pod& pod, const Cluster& cluster) {
  if (cluster.find_uid<ReplicaSet>(pod.controller.uid) == nullptr ||
      (!is_leaving(pod, cluster) && !pod.condition("DisruptionTarget").is_true()))
    return false;
  const auto is_coming = [&](const Pod* other) {
    return other->is_active() && !other->is_ready() && other->node != pod.node && is_on_ready_node(*other, cluster);
  };
  return std::ranges::any_of(cluster.dependents<Pod>(pod.controller.uid), is_coming) &&
         is_last_of_a_service(pod, cluster);
}

std::optional<WallTime> held_since(const Service& service, const Pods& pods, const ClusterView& view, Plan& plan) {
  const Cluster& cluster = view.cluster;
  if (std::ranges::any_of(pods, [&](const Pod* pod) { return takes_connections(*pod, cluster); })) return std::nullopt;
  const bool is_making_way =
      std::ranges::any_of(pods, [&](const Pod* pod) { return pod->is_withdrawn() && has_successor(*pod, cluster); });
  auto since = stored_hold(service, cluster);
  if (!since && is_making_way) since = view.now.wall;
  const Duration left = since ? *since + api::ConnectionHold::kLongest - view.now.wall : 0s;
  if (left > 0s) plan.look_again_in(left);
  // A hold that has run out stays on record while its pod is stopping, which would otherwise begin another.
  return left > 0s || is_making_way ? since : std::nullopt;
}

bool is_served(const Service& service, const Cluster& cluster) {
  const auto last_state = stored_hold(service, cluster) ? api::EndpointState::kLeaving : api::EndpointState::kWithdrawn;
  return std::ranges::any_of(service_for_nodes(service, cluster).endpoints,
                             [&](const api::ServiceEndpoint& endpoint) { return endpoint.state <= last_state; });
}

std::optional<api::ConnectionHold> hold_for_nodes(const Service& service, const ClusterView& view) {
  const auto since = stored_hold(service, view.cluster);
  if (!since) return std::nullopt;
  return api::ConnectionHold{*since, *since + api::ConnectionHold::kLongest - view.now.wall};
}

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
