#include "runtime/network/devices.h"

#include <linux/if_link.h>
#include <linux/veth.h>

#include <tuple>

#include <fmt/core.h>

#include "base/os/files.h"

namespace podkeeper::runtime {
namespace {

constexpr int kUsualMtu = 1500;
constexpr int kTunnelOverhead = 50;
constexpr std::uint32_t kTunnelId = 1;
// A wider route is a default one, which a VPN may have split up.
constexpr int kWidestClash = 8;

std::string port_name(Ipv4 address) { return fmt::format("pk{:08x}", address.bits); }

Result<void> find_clash(const Slot& slot, const Topology& topology, const std::vector<Route>& routes) {
  for (const Route& route : routes) {
    const bool has_pods = route.range.overlaps(topology.cluster_range);
    if (route.range.prefix < kWidestClash || (!has_pods && !route.range.overlaps(topology.service_range))) continue;
    const std::string device = link_name(route.link);
    if (device == slot.bridge() || device == slot.tunnel()) continue;
    if (device.starts_with(kDevicePrefix) && !route.range.overlaps(topology.range)) continue;
    return Error{fmt::format("the setting {}, {}, clashes with this host's route to {}{}; choose another range",
                             has_pods ? "clusterCIDR" : "serviceClusterIPRange",
                             (has_pods ? topology.cluster_range : topology.service_range).text(), route.range.text(),
                             device.empty() ? "" : " on " + device)};
  }
  return {};
}

int pod_mtu(const Links& links, const Topology& topology) {
  const auto outer = links.find_owner(topology.address);
  return (outer && !topology.address.is_loopback() ? outer->mtu : kUsualMtu) - kTunnelOverhead;
}

Result<void> set_mtu(const Links& links, const Link& link, int mtu) {
  if (mtu == link.mtu) return {};
  return links.bring_up(link.name, [&](NetlinkMessage& request) { request.put(IFLA_MTU, mtu); });
}

// Its alias says what it was made for, and one that was made for something else is replaced.
Result<Link> provide(const Links& links, const std::string& name, const std::string& purpose,
                     const std::function<Result<Link>()>& create) {
  Result<Link> link = links.find(name);
  if (!link || link->alias != purpose) {
    if (const auto removed = links.remove(name); !removed) return removed.error();
    if (link = create(); !link) return link;
    std::ignore = write_control_file("/proc/sys/net/ipv6/conf/" + name + "/disable_ipv6", "1");
    // For ports on 127.0.0.1. The rules drop what a pod might send there itself.
    std::ignore = write_control_file("/proc/sys/net/ipv4/conf/" + name + "/route_localnet", "1");
  }
  const auto is_up = links.bring_up(name, [&](NetlinkMessage& request) {
    if (link->alias != purpose) request.put(IFLA_IFALIAS, purpose);
  });
  return is_up ? link : is_up.error();
}

// Of two routes to one range, that with the preferred source is used.
Result<void> set_routes(const Links& links, const Link& link, std::vector<Route> missing,
                        std::optional<Ipv4> preferred_source = std::nullopt) {
  const auto routes = links.routes();
  if (!routes) return routes.error();
  std::vector<Route> surplus;
  for (const Route& route : *routes) {
    if (route.link == link.index && std::erase(missing, route) == 0) surplus.push_back(route);
  }
  // In this order, so that a route is replaced without a gap.
  for (const Route& route : missing) {
    if (auto added = links.add(route, route.source == preferred_source); !added) return added;
  }
  for (const Route& route : surplus) {
    if (auto removed = links.remove(route); !removed) return removed;
  }
  return {};
}

Result<void> plug_in(const Links& links, const std::string& port, const Link& bridge) {
  std::ignore = write_control_file("/proc/sys/net/ipv6/conf/" + port + "/disable_ipv6", "1");
  auto joined = links.bring_up(port, [&](NetlinkMessage& request) { request.put(IFLA_MASTER, bridge.index); });
  if (!joined) return joined;
  // With br_netfilter, a pod that reaches itself through a Service is bridged back out of its own port.
  return links.bring_up(port, [](NetlinkMessage& request) {
    request.nest(IFLA_LINKINFO, [&] {
      request.put(IFLA_INFO_SLAVE_KIND, std::string{"bridge"});
      request.nest(IFLA_INFO_SLAVE_DATA, [&] { request.put(IFLA_BRPORT_MODE, std::uint8_t{1}); });
    });
  });
}

Result<Link> create_bridge(const Links& links, const Slot& slot, const Topology& topology) {
  const auto general = [&](NetlinkMessage& request) {
    request.put(IFLA_ADDRESS, mac_for(gateway_of(topology.range))).put(IFLA_MTU, pod_mtu(links, topology));
  };
  auto bridge = links.create(slot.bridge(), "bridge", general, nullptr);
  // Pods may be left from a bridge that somebody has removed.
  for (std::int64_t index = 2; bridge && index < topology.range.size(); ++index) {
    if (const auto port = links.find(port_name(topology.range.at(index))))
      std::ignore = plug_in(links, port->name, *bridge);
  }
  return bridge;
}

}  // namespace

Result<void> build_bridge(const Slot& slot, const Topology& topology) {
  const auto links = Links::open();
  const auto routes = links ? links->routes() : links.error();
  if (!routes) return routes.error();
  if (auto is_free = find_clash(slot, topology, *routes); !is_free) return is_free;

  const auto bridge = provide(*links, slot.bridge(), "pods in " + topology.range.text(),
                              [&] { return create_bridge(*links, slot, topology); });
  if (!bridge) return bridge.error();
  const Ipv4 gateway = gateway_of(topology.range);
  if (auto added = links->add_address(*bridge, gateway); !added) return added;
  if (constexpr const char* kForwarding = "/proc/sys/net/ipv4/ip_forward";
      read_file(kForwarding).value_or("") != "1\n") {
    if (auto enabled = write_control_file(kForwarding, "1"); !enabled) return enabled;
  }
  // A UDP server on the host's network must answer from the address that it was asked at, which is the node's. The
  // kernel drops a route with its source address, so those from the gateway are kept as a fallback.
  const bool has_address = !topology.address.is_loopback() && links->find_owner(topology.address);
  std::vector<Route> wanted;
  for (const Ipv4Range& range : {topology.range, topology.service_range}) {
    wanted.push_back({range, bridge->index, {}, gateway});
    if (has_address) wanted.push_back({range, bridge->index, {}, topology.address});
  }
  // It is never raised, since the pods that are there keep theirs.
  if (const int mtu = pod_mtu(*links, topology); has_address && mtu < bridge->mtu) {
    if (auto lowered = set_mtu(*links, *bridge, mtu); !lowered) return lowered;
  }
  return set_routes(*links, *bridge, std::move(wanted), topology.address);
}

Result<void> check_node_address(const Topology& topology) {
  if (topology.peers.empty()) return {};
  const auto links = Links::open();
  const auto outer = links ? links->find_owner(topology.address) : links.error();
  return outer ? Result<void>{} : Error{outer.error().message + "; give it back, or set nodeIP to one that it has"};
}

Result<void> build_tunnel(const Slot& slot, const Topology& topology) {
  const auto links = Links::open();
  if (!links) return links.error();
  if (topology.peers.empty()) return links->remove(slot.tunnel());
  if (auto own = check_node_address(topology); !own) return own;
  const auto general = [&](NetlinkMessage& request) {
    request.put(IFLA_ADDRESS, mac_for(topology.address)).put(IFLA_MTU, pod_mtu(*links, topology));
  };
  const auto special = [&](NetlinkMessage& request) {
    request.put(IFLA_VXLAN_ID, kTunnelId).put(IFLA_VXLAN_LOCAL, topology.address);
    request.put(IFLA_VXLAN_PORT, htons(kTunnelPort)).put(IFLA_VXLAN_LEARNING, std::uint8_t{0});
  };
  const auto tunnel = provide(*links, slot.tunnel(), "to other nodes, from " + topology.address.text(),
                              [&] { return links->create(slot.tunnel(), "vxlan", general, special); });
  if (!tunnel) return tunnel.error();
  if (auto resized = set_mtu(*links, *tunnel, pod_mtu(*links, topology)); !resized) return resized;
  std::vector<Route> routes;
  for (const Peer& peer : topology.peers) {
    if (auto added = links->add_tunnel_peer(*tunnel, peer.address); !added) return added;
    routes.push_back({peer.range, tunnel->index, peer.address, gateway_of(topology.range)});
  }
  return set_routes(*links, *tunnel, std::move(routes));
}

Result<void> remove_devices(const Slot& slot) {
  const auto links = Links::open();
  if (!links) return links.error();
  const auto removed = links->remove(slot.tunnel());
  return removed ? links->remove(slot.bridge()) : removed;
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
  return done ? plug_in(*links, port->name, *bridge) : done;
}

}  // namespace podkeeper::runtime
