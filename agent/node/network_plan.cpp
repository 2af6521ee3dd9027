#include "agent/node/network_plan.h"

#include <netinet/in.h>

#include <fmt/core.h>

#include "runtime/protocol/network_slot.h"

namespace podkeeper::agent {
namespace {

using api::ServiceEndpoint;
using Endpoints = std::vector<ServiceEndpoint>;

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

// A range for IPv6 restricts the forward, and lets nobody in.
void restrict_sources(runtime::Forward& forward, const std::vector<std::string>& ranges) {
  forward.is_restricted = !ranges.empty();
  for (const std::string& text : ranges) {
    if (const auto range = Ipv4Range::parse_loosely(text)) forward.sources.push_back(*range);
  }
}

class Planner {
 public:
  explicit Planner(const Node& node) : node_{node} {
    const api::ClusterNetwork& cluster_network = node.network().view().cluster_network;
    plan_.domain = cluster_network.domain;
    plan_.topology = {Ipv4::parse(node.facts().address).value_or(kLoopback), node.network().view().range.value(),
                      Ipv4Range::parse(cluster_network.cluster_range).value_or(Ipv4Range{}),
                      Ipv4Range::parse(cluster_network.service_range).value_or(Ipv4Range{})};
    plan_.topology.node_name = node.facts().name;
    plan_.topology.is_encrypted = cluster_network.encryption == api::Encryption::kWireGuard;
    plan_.topology.needs_key = cluster_network.encryption != api::Encryption::kNone;
    for (const api::OtherNode& peer : cluster_network.peers) {
      const auto address = Ipv4::parse(peer.address);
      const auto range = Ipv4Range::parse(peer.range);
      // One that shares this host has its own bridge here.
      if (address && range && !address->is_loopback() && address != plan_.topology.address)
        plan_.topology.peers.push_back({*address, *range, peer.public_key, peer.boot_id});
    }
    for (const runtime::Peer& peer : plan_.topology.peers) {
      if (plan_.topology.is_encrypted && peer.public_key.empty()) keyless_ranges_.push_back(peer.range);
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
    if (service.balancer) add_health_checks(service, endpoints);
    for (const Endpoints* some : {&service.endpoints, &service.unready_on_hosts}) {
      for (const ServiceEndpoint& endpoint : *some) add_direct_access(service, endpoint);
    }
  }

  runtime::NetworkPlan finish() {
    std::ranges::move(detours_, std::back_inserter(plan_.forwards));
    std::ranges::sort(plan_.records);
    plan_.records.erase(std::unique(plan_.records.begin(), plan_.records.end()), plan_.records.end());
    return std::move(plan_);
  }

 private:
  // Where connections to the endpoint are sent. The tunnel leads to a pod on another node's own network by way of that
  // node's gateway. Absent if the pod could be reached only in the clear, since its node has no range.
  std::optional<Ipv4> route_to(const ServiceEndpoint& endpoint) const {
    const runtime::Topology& topology = plan_.topology;
    const Ipv4 address = address_of(endpoint);
    if (!topology.is_encrypted || topology.cluster_range.contains(address)) return address;
    const auto peer = std::ranges::find(topology.peers, address, &runtime::Peer::address);
    if (peer != topology.peers.end()) return runtime::gateway_of(peer->range);
    const bool is_here = endpoint.node == node_.facts().name || address == topology.address || address.is_loopback();
    return is_here || endpoint.pod.empty() ? std::optional{address} : std::nullopt;
  }

  // Whether it is on a node that has no key, and so no tunnel.
  bool is_cut_off(const ServiceEndpoint& endpoint) const {
    return std::ranges::any_of(
        keyless_ranges_, [&](const Ipv4Range& range) { return range.contains(route_to(endpoint).value_or(Ipv4{})); });
  }

  // A headless Service's clients connect to the pod's own address, which for a pod on a host's network is the node's.
  // They need a detour through the tunnel to another node, and a way past the firewall of this one.
  void add_direct_access(const api::Service& service, const ServiceEndpoint& endpoint) {
    const Ipv4 address = address_of(endpoint);
    const Ipv4 route = route_to(endpoint).value_or(address);
    for (std::size_t index = 0; index < std::min(service.ports.size(), endpoint.ports.size()); ++index) {
      const int protocol = protocol_number(service.ports[index].protocol);
      const int port = endpoint.ports[index];
      if (port == 0 || (protocol == IPPROTO_UDP && port == runtime::kTunnelPort)) continue;
      if (address == plan_.topology.address) plan_.served_ports.push_back({protocol, port});
      if (route != address && !endpoint.pod.empty()) detours_.push_back({address, protocol, port, {{route, port}}});
    }
  }

  // For the Service's port with that index, at this place.
  runtime::Forward forward_for(const Endpoints& endpoints, std::size_t index, runtime::Forward forward,
                               bool keeps_local) const {
    Endpoints usable;
    std::ranges::copy_if(endpoints, std::back_inserter(usable), [&](const ServiceEndpoint& endpoint) {
      const bool is_local = endpoint.node == node_.facts().name;
      const auto route = route_to(endpoint);
      // The kernel lets what comes from loopback out only by our own devices.
      const bool is_near = is_local || plan_.topology.cluster_range.contains(route.value_or(Ipv4{}));
      const bool is_passed_over = forward.held_until && endpoint.state >= api::EndpointState::kWithdrawn;
      return route && !is_passed_over && index < endpoint.ports.size() && endpoint.ports[index] != 0 &&
             (is_local || !keeps_local) && (is_near || forward.address != kLoopback);
    });
    // If all are cut off, they stay: a new node's key is a moment away, and a client would try again.
    if (const auto is_lost = [&](const ServiceEndpoint& endpoint) { return is_cut_off(endpoint); };
        !std::ranges::all_of(usable, is_lost))
      std::erase_if(usable, is_lost);
    for (const ServiceEndpoint& endpoint : best_of(std::move(usable)))
      forward.targets.push_back({route_to(endpoint).value(), endpoint.ports[index]});
    std::ranges::sort(forward.targets);
    return forward;
  }

  void add_forwards(const api::Service& service, const Endpoints& endpoints, std::size_t index) {
    const api::ServicePort& port = service.ports[index];
    const auto at = [&](std::optional<Ipv4> address, int number, bool keeps_local) {
      runtime::Forward place{address, protocol_number(port.protocol), number, {}, service.is_sticky};
      const auto& holds = node_.network().view().connection_holds;
      if (place.protocol == IPPROTO_TCP && holds.contains(service.key)) place.held_until = holds.at(service.key).second;
      // The node port too, which would otherwise be a way round the ranges.
      if (!address && service.balancer) restrict_sources(place, service.balancer->source_ranges);
      return forward_for(endpoints, index, std::move(place), keeps_local);
    };
    plan_.forwards.push_back(at(Ipv4::parse(service.address), port.port, service.keeps_internal_local));
    for (const std::string& text : service.external_addresses) {
      if (const auto address = Ipv4::parse(text))
        plan_.forwards.push_back(at(address, port.port, service.keeps_external_local));
    }
    if (port.is_balanced) {
      const std::string name = api::port_with_protocol(port.port, port.protocol);
      plan_.balanced_ports.push_back(
          {name, at(std::nullopt, port.port, service.keeps_external_local), is_host_port(name)});
    }
    if (port.node_port == 0) return;
    plan_.forwards.push_back(at(std::nullopt, port.node_port, service.keeps_external_local));
    plan_.forwards.push_back(at(kLoopback, port.node_port, service.keeps_external_local));
  }

  bool is_host_port(const std::string& name) const {
    return std::ranges::any_of(node_.pods().occupying(), [&](const std::string& uid) {
      return std::ranges::any_of(node_.pods().at(uid).spec.host_ports, [&](const HostPort& port) {
        return port.name == name && !port.address.starts_with("127.");
      });
    });
  }

  void add_health_checks(const api::Service& service, const Endpoints& endpoints) {
    const bool is_leaving = node_.network().view().is_leaving;
    if (const bool is_eligible = !is_leaving && !node_.network().view().is_arriving; plan_.health_checks.empty())
      plan_.health_checks.push_back({api::kNodeHealthPort, is_eligible, to_text({{"nodeEligible", is_eligible}})});
    if (service.balancer->health_port == 0) return;
    const auto count = std::ranges::count_if(endpoints, [&](const ServiceEndpoint& endpoint) {
      return endpoint.node == node_.facts().name && endpoint.state == api::EndpointState::kReady;
    });
    const json::value body{{"service", {{"namespace", service.key.ns}, {"name", service.key.name}}},
                           {"localEndpoints", count}};
    plan_.health_checks.push_back({service.balancer->health_port, !is_leaving && count > 0, to_text(body)});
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
  std::vector<runtime::Forward> detours_;  // They come last, so that an external address keeps its meaning.
  std::vector<Ipv4Range> keyless_ranges_;
};

}  // namespace

runtime::NetworkPlan plan_network(const Node& node) {
  Planner planner{node};
  for (const auto& [key, service] : node.network().view().services) planner.add_service(service);
  std::vector<const Pod*> with_addresses;
  for (const auto& [uid, pod] : node.pods()) {
    if (!pod.live.endpoint.address) continue;
    with_addresses.push_back(&pod);
    if (!pod.spec.host_ports.empty()) planner.add_host_ports(pod);
  }
  runtime::NetworkPlan plan = planner.finish();
  plan.policy_pods = node.network().view().policies.find_pods(with_addresses, plan.topology.range);
  return plan;
}

}  // namespace podkeeper::agent
