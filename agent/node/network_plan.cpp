#include "agent/node/network_plan.h"

#include <netinet/in.h>

#include <fmt/core.h>

namespace podkeeper::agent {
namespace {

using api::ServiceEndpoint;
using Endpoints = std::vector<ServiceEndpoint>;

int protocol_number(std::string_view name) {
  return name == "TCP" ? IPPROTO_TCP : (name == "UDP" ? IPPROTO_UDP : IPPROTO_SCTP);
}

Ipv4 address_of(const ServiceEndpoint& endpoint) { return Ipv4::parse(endpoint.address).value_or(Ipv4{}); }

// A node knows the state of its own pods sooner than the coordinator does, and also while that is unreachable.
Endpoints endpoints_of(const api::Service& service, const Node& node) {
  Endpoints endpoints;
  for (ServiceEndpoint endpoint : service.endpoints) {
    if (endpoint.node == node.facts().name && !endpoint.pod.empty()) {
      if (!node.pods().contains(endpoint.pod)) continue;
      const PodEndpoint& own = node.pods().at(endpoint.pod).live.endpoint;
      if (!own.is_ready && !service.publishes_all) continue;
      endpoint.state = std::max(endpoint.state, own.state);
    }
    endpoints.push_back(std::move(endpoint));
  }
  return endpoints;
}

Endpoints best_of(Endpoints endpoints) {
  if (endpoints.empty()) return endpoints;
  const api::EndpointState best = std::ranges::min(endpoints, {}, &ServiceEndpoint::state).state;
  std::erase_if(endpoints, [&](const ServiceEndpoint& endpoint) { return endpoint.state != best; });
  return endpoints;
}

class Planner {
 public:
  explicit Planner(const Node& node) : node_{node} {
    const api::ClusterNetwork& cluster_network = node.network().view().cluster_network;
    plan_.domain = cluster_network.domain;
    plan_.topology = {Ipv4::parse(node.facts().address).value_or(kLoopback), node.network().view().range.value(),
                      Ipv4Range::parse(cluster_network.cluster_range).value_or(Ipv4Range{}),
                      Ipv4Range::parse(cluster_network.service_range).value_or(Ipv4Range{})};
    for (const api::OtherNode& peer : cluster_network.peers) {
      const auto address = Ipv4::parse(peer.address);
      const auto range = Ipv4Range::parse(peer.range);
      // One that shares this host has its own bridge here.
      if (address && range && !address->is_loopback() && address != plan_.topology.address)
        plan_.topology.peers.push_back({*address, *range});
    }
  }

  void add_host_ports(const Pod& pod) {
    for (const PortMapping& port : pod.view().port_mappings()) {
      const auto address = port.host_ip.empty() ? Ipv4{} : Ipv4::parse(port.host_ip);
      if (!address) continue;
      runtime::Forward forward{address == Ipv4{} ? kLoopback : address,
                               protocol_number(port.protocol),
                               port.host_port,
                               {{pod.live.endpoint.address.value(), port.container_port}}};
      plan_.forwards.push_back(forward);
      forward.address.reset();
      if (address == Ipv4{}) plan_.forwards.push_back(std::move(forward));
    }
  }

  void add_service(const api::Service& service) {
    const Endpoints endpoints = endpoints_of(service, node_);
    const std::string name = fmt::format("{}.{}.svc.{}", service.key.name, service.key.ns, plan_.domain);
    if (const std::string& other = service.external_name; !other.empty())
      return plan_.records.push_back({name, "CNAME", other.ends_with('.') ? other : other + "."});
    const auto address = Ipv4::parse(service.address);
    for (std::size_t index = 0; address && index < service.ports.size(); ++index)
      add_forwards(service, endpoints, index);
    if (address) add_host(name, *address, true);
    for (const api::ServicePort& port : address ? service.ports : std::vector<api::ServicePort>{})
      add_port(name, port, port.port, name);
    add_members(name, service, endpoints);
  }

  runtime::NetworkPlan finish() {
    std::ranges::sort(plan_.records);
    plan_.records.erase(std::unique(plan_.records.begin(), plan_.records.end()), plan_.records.end());
    return std::move(plan_);
  }

 private:
  void add_forwards(const api::Service& service, const Endpoints& endpoints, std::size_t index) {
    const api::ServicePort& port = service.ports[index];
    const auto add = [&](std::optional<Ipv4> address, int number, bool keeps_local) {
      Endpoints usable;
      std::ranges::copy_if(endpoints, std::back_inserter(usable), [&](const ServiceEndpoint& endpoint) {
        const bool is_local = endpoint.node == node_.facts().name;
        // The kernel lets what comes from loopback out only by our own devices.
        const bool is_near = is_local || plan_.topology.cluster_range.contains(address_of(endpoint));
        return index < endpoint.ports.size() && endpoint.ports[index] != 0 && (is_local || !keeps_local) &&
               (is_near || address != kLoopback);
      });
      runtime::Forward forward{address, protocol_number(port.protocol), number, {}, service.is_sticky};
      for (const ServiceEndpoint& endpoint : best_of(std::move(usable)))
        forward.targets.push_back({address_of(endpoint), endpoint.ports[index]});
      std::ranges::sort(forward.targets);
      plan_.forwards.push_back(std::move(forward));
    };
    add(Ipv4::parse(service.address), port.port, service.keeps_internal_local);
    for (const std::string& text : service.external_addresses) {
      if (const auto address = Ipv4::parse(text)) add(address, port.port, service.keeps_external_local);
    }
    if (port.node_port == 0) return;
    add(std::nullopt, port.node_port, service.keeps_external_local);
    add(kLoopback, port.node_port, service.keeps_external_local);
  }

  // A member keeps its own name for as long as it serves, though it may have left that of its Service.
  void add_members(const std::string& name, const api::Service& service, const Endpoints& endpoints) {
    const auto name_of = [&](const ServiceEndpoint& endpoint) {
      std::string label = endpoint.host_name.empty() ? endpoint.address : endpoint.host_name;
      std::ranges::replace(label, '.', '-');
      return label + "." + name;
    };
    const bool is_headless = service.address.empty();
    for (const ServiceEndpoint& endpoint : endpoints) {
      if (is_headless || !endpoint.host_name.empty()) add_host(name_of(endpoint), address_of(endpoint), true);
    }
    if (!is_headless) return;
    for (const ServiceEndpoint& endpoint : service.publishes_all ? endpoints : best_of(endpoints)) {
      add_host(name, address_of(endpoint), false);
      for (std::size_t index = 0; index < std::min(service.ports.size(), endpoint.ports.size()); ++index)
        add_port(name, service.ports[index], endpoint.ports[index], name_of(endpoint));
    }
  }

  void add_host(const std::string& name, Ipv4 address, bool is_its_own) {
    plan_.records.push_back({name, "A", address.text()});
    if (is_its_own)
      plan_.records.push_back({Ipv4{__builtin_bswap32(address.bits)}.text() + ".in-addr.arpa", "PTR", name + "."});
  }

  void add_port(const std::string& name, const api::ServicePort& port, int number, const std::string& host) {
    if (number == 0) return;
    const std::string data = fmt::format("0 100 {} {}.", number, host);
    plan_.records.push_back({name, "SRV", data});
    if (!port.name.empty())
      plan_.records.push_back({fmt::format("_{}._{}.{}", port.name, lower_case(port.protocol), name), "SRV", data});
  }

  const Node& node_;
  runtime::NetworkPlan plan_;
};

}  // namespace

runtime::NetworkPlan plan_network(const Node& node) {
  Planner planner{node};
  for (const auto& [key, service] : node.network().view().services) planner.add_service(service);
  for (const auto& [uid, pod] : node.pods()) {
    if (pod.live.endpoint.address && !pod.spec.host_ports.empty()) planner.add_host_ports(pod);
  }
  return planner.finish();
}

}  // namespace podkeeper::agent
