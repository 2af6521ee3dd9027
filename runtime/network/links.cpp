#include "runtime/network/links.h"

#include <net/if.h>

#include <thread>
#include <tuple>

#include "base/os/files.h"
#include "base/time.h"

namespace podkeeper::runtime {
namespace {

// IF_OPER_UP, whose header clashes with net/if.h.
constexpr std::uint8_t kOperationalState = 6;

NetlinkMessage route_request(int type, unsigned flags, const Route& route) {
  const bool is_direct = route.gateway == Ipv4{};
  NetlinkMessage request{type, flags,
                         rtmsg{.rtm_family = AF_INET,
                               .rtm_dst_len = static_cast<std::uint8_t>(route.range.prefix),
                               .rtm_table = RT_TABLE_MAIN,
                               .rtm_scope = static_cast<std::uint8_t>(is_direct ? RT_SCOPE_LINK : RT_SCOPE_UNIVERSE),
                               .rtm_type = RTN_UNICAST,
                               .rtm_flags = is_direct ? 0U : RTNH_F_ONLINK}};
  request.put(RTA_DST, route.range.base).put(RTA_OIF, route.link);
  if (!is_direct) request.put(RTA_GATEWAY, route.gateway);
  if (route.source != Ipv4{}) request.put(RTA_PREFSRC, route.source);
  return request;
}

NetlinkMessage neighbour_request(int type, const ndmsg& header, Ipv4 address) {
  NetlinkMessage request{type, type == RTM_NEWNEIGH ? NLM_F_CREATE | NLM_F_REPLACE : 0U, header};
  request.put(NDA_DST, address).put(NDA_LLADDR, mac_for(address));
  return request;
}

}  // namespace

std::string link_name(int index) {
  std::array<char, IF_NAMESIZE> name{};
  return ::if_indextoname(index, name.data()) != nullptr ? name.data() : "";
}

std::vector<std::string> link_names() {
  std::vector<std::string> names;
  auto* const all = ::if_nameindex();
  for (const auto* link = all; link != nullptr && link->if_index != 0; ++link) names.emplace_back(link->if_name);
  if (all != nullptr) ::if_freenameindex(all);
  return names;
}

void set_device_sysctl(const char* family, const std::string& device, const char* setting, const char* value) {
  std::ignore = write_control_file(Path{"/proc/sys/net"} / family / "conf" / device / setting, value);
}

Result<Links> Links::open() {
  auto netlink = Netlink::open(NETLINK_ROUTE);
  if (!netlink) return netlink.error();
  return Links{std::move(*netlink)};
}

Result<Link> Links::find(const std::string& name) const {
  Link link{name};
  NetlinkMessage request{RTM_GETLINK, 0, ifinfomsg{}};
  const auto found = netlink_.ask(request.put(IFLA_IFNAME, name), "find " + name, [&](const nlmsghdr& reply) {
    const Attributes attributes{reply, sizeof(ifinfomsg)};
    link.index = static_cast<const ifinfomsg*>(mnl_nlmsg_get_payload(&reply))->ifi_index;
    link.mtu = attributes[IFLA_MTU].as<int>();
    link.alias = attributes[IFLA_IFALIAS].text();
    link.is_operational = attributes[IFLA_OPERSTATE].as<std::uint8_t>() == kOperationalState;
  });
  return found ? Result{link} : found.error();
}

void Links::await_operational(const std::string& name) const {
  const Instant deadline = monotonic_now() + 100ms;
  for (auto link = find(name); link && !link->is_operational && monotonic_now() < deadline; link = find(name))
    std::this_thread::sleep_for(100us);
}

Result<Link> Links::create(const std::string& name, const char* kind, const Fill& general, const Fill& special) const {
  NetlinkMessage request{RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL, ifinfomsg{}};
  general(request.put(IFLA_IFNAME, name));
  request.nest(IFLA_LINKINFO, [&] {
    request.put(IFLA_INFO_KIND, std::string{kind});
    if (special) request.nest(IFLA_INFO_DATA, [&] { special(request); });
  });
  const auto made = netlink_.ask(request, std::string{"create the "} + kind + " device " + name);
  return made ? find(name) : made.error();
}

Result<void> Links::bring_up(const std::string& name, const Fill& changes) const {
  NetlinkMessage request{RTM_NEWLINK, 0, ifinfomsg{.ifi_flags = IFF_UP, .ifi_change = IFF_UP}};
  request.put(IFLA_IFNAME, name);
  if (changes) changes(request);
  return netlink_.ask(request, "bring up " + name);
}

Result<Link> Links::provide(const std::string& name, const std::string& purpose,
                            const std::function<Result<Link>()>& create) const {
  Result<Link> link = find(name);
  if (!link || link->alias != purpose) {
    if (const auto removed = remove(name); !removed) return removed.error();
    if (link = create(); !link) return link;
    set_device_sysctl("ipv6", name, "disable_ipv6", "1");
    set_device_sysctl("ipv4", name, "forwarding", "1");
    // For ports on 127.0.0.1. The rules drop what a pod might send there itself.
    set_device_sysctl("ipv4", name, "route_localnet", "1");
  }
  const auto is_up = bring_up(name, [&](NetlinkMessage& request) {
    if (link->alias != purpose) request.put(IFLA_IFALIAS, purpose);
  });
  return is_up ? link : is_up.error();
}

Result<void> Links::set_mtu(const Link& link, int mtu) const {
  if (mtu == link.mtu) return {};
  return bring_up(link.name, [&](NetlinkMessage& request) { request.put(IFLA_MTU, mtu); });
}

Result<void> Links::remove(const std::string& name) const {
  NetlinkMessage request{RTM_DELLINK, 0, ifinfomsg{}};
  const auto removed = netlink_.ask(request.put(IFLA_IFNAME, name), "remove " + name);
  return !removed && removed.error().is_errno(ENODEV) ? Result<void>{} : removed;
}

Result<void> Links::add_address(const Link& link, Ipv4 address) const {
  NetlinkMessage request{
      RTM_NEWADDR, NLM_F_CREATE | NLM_F_REPLACE,
      ifaddrmsg{.ifa_family = AF_INET, .ifa_prefixlen = 32, .ifa_index = static_cast<unsigned>(link.index)}};
  return netlink_.ask(request.put(IFA_LOCAL, address), "give " + link.name + " the address " + address.text());
}

Result<Link> Links::find_owner(Ipv4 address) const {
  int index = 0;
  NetlinkMessage request{RTM_GETADDR, NLM_F_DUMP, ifaddrmsg{.ifa_family = AF_INET}};
  const auto listed = netlink_.ask(request, "list the addresses", [&](const nlmsghdr& reply) {
    if (Attributes{reply, sizeof(ifaddrmsg)}[IFA_LOCAL].address() == address)
      index = static_cast<const ifaddrmsg*>(mnl_nlmsg_get_payload(&reply))->ifa_index;
  });
  if (!listed) return listed.error();
  return index != 0 ? find(link_name(index)) : Error{"no device of this host has the address " + address.text()};
}

Result<std::vector<Route>> Links::routes() const {
  std::vector<Route> routes;
  NetlinkMessage request{RTM_GETROUTE, NLM_F_DUMP, rtmsg{.rtm_family = AF_INET}};
  const auto listed = netlink_.ask(request, "list the routes", [&](const nlmsghdr& reply) {
    const auto* header = static_cast<const rtmsg*>(mnl_nlmsg_get_payload(&reply));
    const Attributes route{reply, sizeof(rtmsg)};
    if (header->rtm_table != RT_TABLE_MAIN) return;
    routes.push_back({{route[RTA_DST].address(), header->rtm_dst_len},
                      route[RTA_OIF].as<int>(),
                      route[RTA_GATEWAY].address(),
                      route[RTA_PREFSRC].address()});
  });
  if (!listed) return listed.error();
  return routes;
}

Result<void> Links::add(const Route& route, bool goes_first) const {
  NetlinkMessage request = route_request(RTM_NEWROUTE, goes_first ? NLM_F_CREATE : NLM_F_CREATE | NLM_F_APPEND, route);
  static_cast<rtmsg*>(mnl_nlmsg_get_payload(request.get()))->rtm_protocol = RTPROT_STATIC;
  return netlink_.ask(request, "add a route to " + route.range.text());
}

Result<void> Links::remove(const Route& route) const {
  NetlinkMessage request = route_request(RTM_DELROUTE, 0, route);
  return netlink_.ask(request, "remove the route to " + route.range.text());
}

Result<void> Links::set_routes(const Link& link, std::vector<Route> wanted,
                               std::optional<Ipv4> preferred_source) const {
  const auto present = routes();
  if (!present) return present.error();
  std::vector<Route> surplus;
  for (const Route& route : *present) {
    if (route.link == link.index && std::erase(wanted, route) == 0) surplus.push_back(route);
  }
  // In this order, so that a route is replaced without a gap.
  for (const Route& route : wanted) {
    if (auto added = add(route, route.source == preferred_source); !added) return added;
  }
  for (const Route& route : surplus) {
    if (auto removed = remove(route); !removed) return removed;
  }
  return {};
}

Result<void> Links::add_neighbour(const Link& link, Ipv4 address) const {
  NetlinkMessage request = neighbour_request(
      RTM_NEWNEIGH, {.ndm_family = AF_INET, .ndm_ifindex = link.index, .ndm_state = NUD_PERMANENT}, address);
  return netlink_.ask(request, "add the neighbour " + address.text() + " to " + link.name);
}

Result<void> Links::remove_neighbour(const Link& link, Ipv4 address) const {
  NetlinkMessage request = neighbour_request(RTM_DELNEIGH, {.ndm_family = AF_INET, .ndm_ifindex = link.index}, address);
  return netlink_.ask(request, "remove the neighbour " + address.text() + " from " + link.name);
}

Result<std::vector<Ipv4>> Links::permanent_neighbours(const Link& link) const {
  std::vector<Ipv4> addresses;
  NetlinkMessage request{RTM_GETNEIGH, NLM_F_DUMP, ndmsg{.ndm_family = AF_INET}};
  const auto listed = netlink_.ask(request, "list the neighbours", [&](const nlmsghdr& reply) {
    const auto* header = static_cast<const ndmsg*>(mnl_nlmsg_get_payload(&reply));
    if (header->ndm_ifindex == link.index && header->ndm_state == NUD_PERMANENT)
      addresses.push_back(Attributes{reply, sizeof(ndmsg)}[NDA_DST].address());
  });
  if (!listed) return listed.error();
  return addresses;
}

Result<void> Links::add_to_port(const Link& port, Ipv4 address) const {
  // To a bridge, NUD_NOARP means an entry that never ages, and NUD_PERMANENT an address of the host's own.
  NetlinkMessage request = neighbour_request(
      RTM_NEWNEIGH,
      {.ndm_family = AF_BRIDGE, .ndm_ifindex = port.index, .ndm_state = NUD_NOARP, .ndm_flags = NTF_MASTER}, address);
  return netlink_.ask(request, "add " + address.text() + " to " + port.name);
}

Result<void> Links::add_to_vxlan(const Link& tunnel, Ipv4 address) const {
  NetlinkMessage request = neighbour_request(
      RTM_NEWNEIGH,
      {.ndm_family = AF_BRIDGE, .ndm_ifindex = tunnel.index, .ndm_state = NUD_PERMANENT, .ndm_flags = NTF_SELF},
      address);
  return netlink_.ask(request, "add " + address.text() + " to " + tunnel.name);
}

}  // namespace podkeeper::runtime
