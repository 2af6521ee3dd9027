#include "runtime/network/bridge.h"

#include <linux/if_link.h>
#include <linux/veth.h>

#include <tuple>

#include <fmt/core.h>

#include "runtime/network/tunnel.h"

namespace podkeeper::runtime {
namespace {

// A wider route is a default one, which a VPN may have split up.
constexpr int kWidestClash = 8;

Result<void> find_clash(const Slot& slot, const Topology& topology, const std::vector<Route>& routes) {
  for (const Route& route : routes) {
    const bool has_pods = route.range.overlaps(topology.cluster_range);
    if (route.range.prefix < kWidestClash || (!has_pods && !route.range.overlaps(topology.service_range))) continue;
    const std::string device = link_name(route.link);
    if (slot.owns(device)) continue;
    // Another node on this machine has routes to its own range, and to the whole cluster's.
    const bool takes_our_range = route.range == topology.range ||
                                 (route.range.overlaps(topology.range) && route.range != topology.cluster_range);
    if (device.starts_with(kDevicePrefix) && !takes_our_range) continue;
    return Error{fmt::format("the setting {}, {}, clashes with this host's route to {}{}; choose another range",
                             has_pods ? "clusterCIDR" : "serviceClusterIPRange",
                             (has_pods ? topology.cluster_range : topology.service_range).text(), route.range.text(),
                             device.empty() ? "" : " on " + device)};
  }
  return {};
}

// Nothing is left to ARP or to learning. All namespaces share one neighbour table, which by default holds 1,024 entries
// beside the permanent ones, and a pod would take two. And a frame for an unknown address is copied to every port.
Result<void> plug_in(const Links& links, const Link& port, const Link& bridge, Ipv4 address) {
  set_device_sysctl("ipv6", port.name, "disable_ipv6", "1");
  auto done = links.bring_up(port.name, [&](NetlinkMessage& request) { request.put(IFLA_MASTER, bridge.index); });
  const auto set_options = [](NetlinkMessage& request) {
    request.nest(IFLA_LINKINFO, [&] {
      request.put(IFLA_INFO_SLAVE_KIND, std::string{"bridge"});
      request.nest(IFLA_INFO_SLAVE_DATA, [&] {
        // With br_netfilter, a pod that reaches itself through a Service is bridged back out of its own port.
        request.put(IFLA_BRPORT_MODE, std::uint8_t{1});
        request.put(IFLA_BRPORT_UNICAST_FLOOD, std::uint8_t{0});
      });
    });
  };
  if (done) done = links.bring_up(port.name, set_options);
  if (done) done = links.add_to_port(port, address);
  return done ? links.add_neighbour(bridge, address) : done;
}

// A client of a pod that has gone then gets "No route to host", and does not wait for a timeout.
void forget_gone_pods(const Links& links, const Link& bridge) {
  for (const Ipv4 address : links.permanent_neighbours(bridge).value_or({})) {
    if (!links.find(port_name(address))) std::ignore = links.remove_neighbour(bridge, address);
  }
}

std::vector<std::pair<Link, Ipv4>> find_ports(const Links& links, const Ipv4Range& range) {
  std::vector<std::pair<Link, Ipv4>> ports;
  for (std::int64_t index = 2; index < range.size(); ++index) {
    if (const auto port = links.find(port_name(range.at(index)))) ports.emplace_back(*port, range.at(index));
  }
  return ports;
}

Result<Link> create_bridge(const Links& links, const Slot& slot, const Topology& topology) {
  const auto general = [&](NetlinkMessage& request) {
    request.put(IFLA_ADDRESS, mac_for(gateway_of(topology.range))).put(IFLA_MTU, pod_mtu(links, topology));
  };
  auto bridge = links.create(slot.bridge(), "bridge", general, nullptr);
  if (!bridge) return bridge;
  // Pods may be left from a bridge that somebody has removed.
  for (const auto& [port, address] : find_ports(links, topology.range))
    std::ignore = plug_in(links, port, *bridge, address);
  return bridge;
}

Result<void> route_to_bridge(const Links& links, const Link& bridge, const Topology& topology, bool has_address) {
  // A UDP server on the host's network must answer from the address that it was asked at, which is the node's. The
  // kernel drops a route with its source address, so those from the gateway are kept as a fallback.
  const Ipv4 gateway = gateway_of(topology.range);
  std::vector<Route> wanted;
  for (const Ipv4Range& range : {topology.range, topology.service_range}) {
    wanted.push_back({range, bridge.index, {}, gateway});
    if (has_address) wanted.push_back({range, bridge.index, {}, topology.address});
  }
  // What the tunnel does not take ends here. By the default route it would leave the host in the clear.
  if (topology.cluster_range != topology.range) wanted.push_back({topology.cluster_range, bridge.index, {}, gateway});
  return links.set_routes(bridge, std::move(wanted), topology.address);
}

}  // namespace

bool is_port_name(const std::string& device) {
  return device.starts_with("pk") && device.size() == port_name({}).size();
}

Result<void> build_bridge(const Slot& slot, const Topology& topology) {
  const auto links = Links::open();
  const auto routes = links ? links->routes() : links.error();
  if (!routes) return routes.error();
  if (auto is_free = find_clash(slot, topology, *routes); !is_free) return is_free;

  const auto bridge = links->provide(slot.bridge(), "pods in " + topology.range.text(),
                                     [&] { return create_bridge(*links, slot, topology); });
  if (!bridge) return bridge.error();
  if (auto added = links->add_address(*bridge, gateway_of(topology.range)); !added) return added;
  forget_gone_pods(*links, *bridge);
  const bool has_address = !topology.address.is_loopback() && links->find_owner(topology.address);
  // A pod keeps the MTU that it started with, and would drop larger frames.
  if (const int mtu = pod_mtu(*links, topology);
      has_address && mtu != bridge->mtu && (mtu < bridge->mtu || find_ports(*links, topology.range).empty())) {
    if (auto changed = links->set_mtu(*bridge, mtu); !changed) return changed;
  }
  return route_to_bridge(*links, *bridge, topology, has_address);
}

Result<void> connect_pod(const Slot& slot, Ipv4 gateway, Ipv4 address, int pod_namespace, const Links& inside) {
  const std::string inner_name = "eth0";
  const auto links = Links::open();
  const auto bridge = links ? links->find(slot.bridge()) : links.error();
  if (!bridge) return bridge.error();
  // The last pod that had the address may still have its device, since the kernel removes namespaces slowly.
  if (auto removed = links->remove(port_name(address)); !removed) return removed;
  const auto general = [&](NetlinkMessage& request) { request.put(IFLA_MTU, bridge->mtu); };
  const auto special = [&](NetlinkMessage& request) {
    request.nest(VETH_INFO_PEER, [&] {
      request.append(ifinfomsg{});
      request.put(IFLA_IFNAME, inner_name).put(IFLA_NET_NS_FD, pod_namespace);
      request.put(IFLA_ADDRESS, mac_for(address)).put(IFLA_MTU, bridge->mtu);
    });
  };
  const auto port = links->create(port_name(address), "veth", general, special);
  const auto inner = port ? inside.find(inner_name) : port;
  if (!inner) return inner.error();
  // Even a neighbour is reached by way of the gateway, so that the answer to a Service's client passes the rules too.
  Result<void> done = inside.bring_up("lo");
  if (done) done = inside.bring_up(inner_name);
  if (done) done = inside.add_address(*inner, address);
  if (done) done = inside.add({{{}, 0}, inner->index, gateway});
  if (done) done = inside.add_neighbour(*inner, gateway);
  if (done) done = plug_in(*links, *port, *bridge, address);
  if (!done) return done;
  // Otherwise the pod's first packets may be lost on a busy machine.
  inside.await_operational(inner_name);
  links->await_operational(port->name);
  return {};
}

}  // namespace podkeeper::runtime
