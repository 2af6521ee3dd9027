#include "runtime/network/netfilter.h"

#include <arpa/inet.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>

#include <algorithm>
#include <map>

#include "runtime/network/links.h"
#include "runtime/process/tool.h"

namespace podkeeper::runtime {
namespace {

using Place = std::pair<std::optional<Ipv4>, int>;
using Places = std::map<Place, std::vector<Target>>;

NetlinkMessage request_to(unsigned subsystem, unsigned type, unsigned flags, int family = NFPROTO_IPV4) {
  return {static_cast<int>(subsystem << 8U | type), flags, nfgenmsg{.nfgen_family = static_cast<std::uint8_t>(family)}};
}

Places udp_places(const std::vector<Forward>& forwards) {
  Places places;
  for (const Forward& forward : forwards) {
    if (forward.protocol == IPPROTO_UDP) places.emplace(Place{forward.address, forward.port}, forward.targets);
  }
  return places;
}

Target end_of(const Attributes& tuple, int address, int port) {
  return {tuple[CTA_TUPLE_IP][address].address(), ntohs(tuple[CTA_TUPLE_PROTO][port].as<std::uint16_t>())};
}

}  // namespace

Result<void> run_nft(const std::string& script) {
  const auto output = run_tool({{"nft", "-f", "-"}, script});
  if (output) return {};
  return output.error().is_errno(ENOENT) ? Error{"the program nft is missing; install nftables"} : output.error();
}

std::vector<NftTable> ipv4_tables() {
  std::vector<NftTable> tables;
  const auto take = [&](const nlmsghdr& reply) {
    const int family = static_cast<const nfgenmsg*>(mnl_nlmsg_get_payload(&reply))->nfgen_family;
    if (family == NFPROTO_IPV4 || family == NFPROTO_INET)
      tables.push_back(
          {family == NFPROTO_IPV4 ? "ip" : "inet", Attributes{reply, sizeof(nfgenmsg)}[NFTA_TABLE_NAME].text()});
  };
  const auto netlink = Netlink::open(NETLINK_NETFILTER);
  NetlinkMessage request{NFNL_SUBSYS_NFTABLES << 8U | NFT_MSG_GETTABLE, NLM_F_DUMP, nfgenmsg{}};
  return netlink && netlink->ask(request, "list the tables", take) ? tables : std::vector<NftTable>{};
}

bool has_table(int family, const std::string& name) {
  const auto netlink = Netlink::open(NETLINK_NETFILTER);
  NetlinkMessage request = request_to(NFNL_SUBSYS_NFTABLES, NFT_MSG_GETTABLE, 0, family);
  return netlink && netlink->ask(request.put(NFTA_TABLE_NAME, name), "find the table");
}

UniqueFd watch_ruleset() {
  UniqueFd socket{::socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_NETFILTER)};
  const sockaddr_nl groups{.nl_family = AF_NETLINK, .nl_groups = 1U << (NFNLGRP_NFTABLES - 1)};
  if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&groups), sizeof groups) != 0) socket.reset();
  return socket;
}

std::uint32_t ruleset_generation() {
  std::uint32_t generation = 0;
  NetlinkMessage request = request_to(NFNL_SUBSYS_NFTABLES, NFT_MSG_GETGEN, 0);
  const auto read = [&](const nlmsghdr& reply) {
    const Attributes attributes{reply, sizeof(nfgenmsg)};
    generation = ntohl(attributes[NFTA_GEN_ID].as<std::uint32_t>());
  };
  const auto netlink = Netlink::open(NETLINK_NETFILTER);
  return netlink && netlink->ask(request, "read the generation of the rules", read) ? generation : 0;
}

Result<void> forget_stale_flows(const std::vector<Forward>& before, const std::vector<Forward>& after) {
  Places changed = udp_places(after);
  for (const auto& [place, targets] : udp_places(before)) {
    if (const auto [now, is_gone] = changed.try_emplace(place); !is_gone && now->second == targets) changed.erase(now);
  }
  if (changed.empty()) return {};
  const auto netlink = Netlink::open(NETLINK_NETFILTER);
  const auto links = netlink ? Links::open() : netlink.error();
  if (!links) return links.error();

  std::vector<std::string> stale;
  NetlinkMessage list = request_to(NFNL_SUBSYS_CTNETLINK, IPCTNL_MSG_CT_GET, NLM_F_DUMP);
  auto listed = netlink->ask(list, "list the UDP flows", [&](const nlmsghdr& reply) {
    const Attributes flow{reply, sizeof(nfgenmsg)};
    if (flow[CTA_TUPLE_ORIG][CTA_TUPLE_PROTO][CTA_PROTO_NUM].as<std::uint8_t>() != IPPROTO_UDP) return;
    const Target asked = end_of(flow[CTA_TUPLE_ORIG], CTA_IP_V4_DST, CTA_PROTO_DST_PORT);
    auto place = changed.find({asked.address, asked.port});
    if (place == changed.end() && changed.contains({std::nullopt, asked.port}) && links->find_owner(asked.address))
      place = changed.find({std::nullopt, asked.port});
    const Target reached = end_of(flow[CTA_TUPLE_REPLY], CTA_IP_V4_SRC, CTA_PROTO_SRC_PORT);
    if (place != changed.end() && std::ranges::count(place->second, reached) == 0)
      stale.emplace_back(flow[CTA_TUPLE_ORIG].bytes());
  });
  for (const std::string& tuple : stale) {
    NetlinkMessage request = request_to(NFNL_SUBSYS_CTNETLINK, IPCTNL_MSG_CT_DELETE, 0);
    request.put_bytes(CTA_TUPLE_ORIG | NLA_F_NESTED, tuple.data(), tuple.size());
    if (auto gone = netlink->ask(request, "forget a UDP flow"); !gone && !gone.error().is_errno(ENOENT)) return gone;
  }
  return listed;
}

}  // namespace podkeeper::runtime
