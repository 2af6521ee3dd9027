#include "coordinator/kinds/load_balancer.h"

#include <fmt/core.h>

#include "base/json_fields.h"
#include "coordinator/rules/services.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::string_view kExcludedNodeLabel = "node.kubernetes.io/exclude-from-external-load-balancers";

// The Service that has this port on the nodes' addresses, other than as a balanced port of `service`; or null.
const Service* holder_of(const Port& wanted, const Service& service, const Cluster& cluster) {
  for (const Service* other : cluster.list<Service>()) {
    if (other->is_balanced() && wanted.protocol == "TCP" && other->health_port == wanted.number) return other;
    for (const Port& port : other->has_node_ports ? other->ports() : std::vector<Port>{}) {
      if (port.protocol != wanted.protocol || (other == &service && port.number == wanted.number)) continue;
      if (port.node_port == wanted.number || (port.number == wanted.number && other->holds(port))) return other;
    }
  }
  return nullptr;
}

std::vector<std::string> take_free_ports(const Service& service, const Cluster& cluster, Plan& plan) {
  std::vector<std::string> held;
  for (const Port& port : service.ports()) {
    if (const Service* holder = holder_of(port, service, cluster)) {
      plan.explain("PortInUse", fmt::format("Port {} is left to the {}", port.text(), holder->key.describe()));
    } else {
      held.push_back(port.text());
    }
  }
  if (const json::value list(join(held, " ")); list != service.annotation(kHeldPortsAnnotation).value())
    plan.annotate(service, kHeldPortsAnnotation, list);
  return held;
}

api::PortReport ports_on(const Node& node) {
  return from_json<api::PortReport>(parse_json(node.annotation(api::kPortReportAnnotation).text()).value_or({}));
}

void explain_closed_ports(const Service& service, std::vector<std::string> needed, const Cluster& cluster, Plan& plan) {
  for (const int port : {api::kNodeHealthPort, service.health_port})
    needed.push_back(api::port_with_protocol(port, "TCP"));
  for (const Node* node : cluster.nodes()) {
    if (!node->is_ready()) continue;
    if (!node->is_newer_than_0_1())
      plan.explain("NotOpened", "The release on the node " + node->key.name + " serves only node ports. Upgrade it.");
    for (const std::string& port : ports_on(*node).taken) {
      if (std::ranges::count(needed, port) == 0) continue;
      const Pods pods = cluster.pods_with_ports_on(node->key.name);
      const auto pod = std::ranges::find_if(
          pods, [&](const Pod* each) { return std::ranges::count(each->ports, port, &manifests::HostPort::name) > 0; });
      plan.explain("PortInUse",
                   fmt::format("On the node {}, port {} is left to {}", node->key.name, port,
                               pod != pods.end() ? "the " + (*pod)->key.describe() : "a program of the host"));
    }
  }
}

// Null if the node has none of the ports open.
json::value ingress_at(const Node& node, const Service& service, const std::vector<std::string>& held) {
  const std::vector<std::string> open = ports_on(node).open;
  json::array ports;
  std::size_t closed = 0;
  for (const Port& port : service.ports()) {
    ports.push_back({{"port", port.number}, {"protocol", port.protocol}});
    if (std::ranges::count(held, port.text()) > 0 && std::ranges::count(open, port.text()) > 0) continue;
    ports.back().as_object()["error"] = "podkeeper/NotOpen";
    ++closed;
  }
  if (closed == ports.size()) return nullptr;
  json::object ingress{{"ip", node.address()}, {"ipMode", "VIP"}};
  if (closed > 0) ingress["ports"] = std::move(ports);
  return ingress;
}

json::array ingresses_of(const Service& service, const std::vector<std::string>& held, const Cluster& cluster) {
  std::set<std::string> serving;
  for (const api::ServiceEndpoint& endpoint : service_for_nodes(service, cluster).endpoints) {
    if (endpoint.state == api::EndpointState::kReady) serving.insert(endpoint.node);
  }
  std::map<std::string_view, json::value> by_address;
  for (const Node* node : cluster.nodes()) {
    if (!node->is_ready() || node->labels()[kExcludedNodeLabel]) continue;
    if (service.keeps_external_local() && !serving.contains(node->key.name)) continue;
    if (json::value ingress = ingress_at(*node, service, held); !ingress.is_null())
      by_address[node->address()] = std::move(ingress);
  }
  json::array ingresses;
  for (auto& [address, ingress] : by_address) ingresses.push_back(std::move(ingress));
  return ingresses;
}

void set_ingresses(const Service& service, json::array ingresses, Plan& plan) {
  json::value status = service.status() ? service.status().value() : json::object{};
  json::object& balancer = object_at(status, "loadBalancer") = {};
  if (!ingresses.empty()) balancer["ingress"] = std::move(ingresses);
  plan.set_status(service, std::move(status));
}

}  // namespace

void mark_load_balancer(const Admission& service) {
  if (JsonView{service.document}["metadata"]["annotations"][kHeldPortsAnnotation])
    annotations_in(service.document).erase(kHeldPortsAnnotation);
  service.keep_annotation(kHeldPortsAnnotation);
  if (!ServiceSpec{service.document.at("spec")}.is_load_balancer) return;
  service.keep_annotation(kLoadBalancerAnnotation);
  if (service.old == nullptr || !as<Service>(*service.old).is_load_balancer)
    annotations_in(service.document).emplace(kLoadBalancerAnnotation, "true");
}

void control_load_balancer(const Service& service, const Cluster& cluster, Plan& plan) {
  if (service.is_balanced()) {
    const std::vector<std::string> held = take_free_ports(service, cluster, plan);
    explain_closed_ports(service, held, cluster, plan);
    set_ingresses(service, ingresses_of(service, held, cluster), plan);
  } else if (service.annotation(kHeldPortsAnnotation)) {
    set_ingresses(service, {}, plan);
    plan.annotate(service, kHeldPortsAnnotation, nullptr);
  } else if (service.is_load_balancer && !service.annotation(kLoadBalancerAnnotation)) {
    plan.explain("NodePortsOnly",
                 fmt::format("It is from before the upgrade. To open its ports on the nodes, give it the "
                             "annotation {}=true",
                             kLoadBalancerAnnotation),
                 false);
  }
}

void wake_waiting_balancers(const Change& change, const ClusterView& view, Wakes& wakes) {
  if (!change.before || !as<Service>(*change.before).has_node_ports || !change.is_essential()) return;
  for (const Service* other : view.cluster.list<Service>()) {
    if (other->is_balanced() &&
        !std::ranges::all_of(other->ports(), [&](const Port& port) { return other->holds(port); }))
      wakes.add(other);
  }
}

}  // namespace podkeeper::coordinator
