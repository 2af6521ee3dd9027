#include "runtime/network/links.h"

#include <net/if.h>

namespace podkeeper::runtime {
namespace {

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

}  // namespace

MacAddress mac_for(Ipv4 address) {
  MacAddress mac{0x02, 0x70};
  const std::uint32_t bytes = htonl(address.bits);
  std::memcpy(&mac[2], &bytes, sizeof bytes);
  return mac;
}

std::string link_name(int index) {
  std::array<char, IF_NAMESIZE> name{};
  return ::if_indextoname(index, name.data()) != nullptr ? name.data() : "";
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
  });
  return found ? Result{link} : found.error();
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

Result<void> Links::add_tunnel_peer(const Link& tunnel, Ipv4 address) const {
  // From the address to its MAC address, and from that back to the address.
  for (const std::uint8_t family : {AF_INET, AF_BRIDGE}) {
    NetlinkMessage request{RTM_NEWNEIGH, NLM_F_CREATE | NLM_F_REPLACE,
                           ndmsg{.ndm_family = family,
                                 .ndm_ifindex = tunnel.index,
                                 .ndm_state = NUD_PERMANENT,
                                 .ndm_flags = static_cast<std::uint8_t>(family == AF_BRIDGE ? NTF_SELF : 0)}};
    request.put(NDA_DST, address).put(NDA_LLADDR, mac_for(address));
    if (auto added = netlink_.ask(request, "add " + address.text() + " to " + tunnel.name); !added) return added;
  }
  return {};
}

}  // namespace podkeeper::runtime
