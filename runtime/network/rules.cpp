#include "runtime/network/rules.h"

#include <netinet/in.h>

#include <set>

#include <fmt/core.h>

#include "base/text.h"

namespace podkeeper::runtime {
namespace {

// On the first packet of a connection that we have forwarded, until it leaves. Others use the lower bits.
constexpr std::uint32_t kMark = 0x0200'0000;

// One rule for each target, and the last takes what is left. A map would be shorter, but a packet that is in the old
// rule while a change commits finds that rule's map empty, and its connection is lost. So no rule that changes with
// the endpoints holds a map or a set.
std::vector<std::string> choice_among(const Forward& forward) {
  std::vector<std::string> rules{fmt::format("meta mark set meta mark | {:#x}", kMark)};
  const std::size_t count = forward.targets.size();
  for (std::size_t index = 0; index < count; ++index) {
    const std::string is_chosen = forward.is_sticky ? fmt::format("jhash ip saddr mod {} seed 1 == {} ", count, index)
                                                    : fmt::format("numgen random mod {} == 0 ", count - index);
    const Target& target = forward.targets[index];
    rules.push_back(fmt::format("meta l4proto {} {}dnat ip to {}:{}", forward.protocol,
                                index + 1 < count ? is_chosen : "", target.address.text(), target.port));
  }
  return rules;
}

}  // namespace

Rules::Rules(const Slot& slot, const NetworkPlan& plan) : slot_{slot} {
  for (const Forward& forward : plan.forwards) add_forward(forward);
  add_routing(plan.topology, plan.forwards);
  add_guard(plan.topology);
}

void Rules::add_forward(const Forward& forward) {
  Chain chain{.map = forward.address ? "addresses" : "ports",
              .key = fmt::format("{}{} . {}", forward.address ? forward.address->text() + " . " : "", forward.protocol,
                                 forward.port)};
  if (forward.targets.empty()) {
    chain.rules = {forward.protocol == IPPROTO_TCP ? "reject with tcp reset" : "reject"};
  } else {
    chain.rules = choice_among(forward);
  }
  chains_.emplace(
      fmt::format("to-{}-{}-{}", forward.address ? forward.address->text() : "host", forward.protocol, forward.port),
      std::move(chain));
}

void Rules::add_routing(const Topology& topology, const std::vector<Forward>& forwards) {
  const std::string gateway = gateway_of(topology.range).text();
  chains_["dispatch"] = {{"ip daddr . meta l4proto . th dport vmap @addresses",
                          "ip daddr " + topology.service_range.text() + " reject",
                          "ip daddr != 127.0.0.0/8 fib daddr type local meta l4proto . th dport vmap @ports"}};
  chains_["prerouting"] = {{"ip daddr != 127.0.0.0/8 jump dispatch"}, "type nat hook prerouting priority -100;"};
  chains_["output"] = {{"jump dispatch"}, "type nat hook output priority -100;"};

  // A client keeps its address wherever the answer comes back this way without help. The mark must not reach the
  // tunnel, whose own packet would inherit it.
  chains_["forwarded"] = {{fmt::format("meta mark set meta mark & {:#x}", ~kMark),
                           // A UDP server would answer 127.0.0.1 from there, and not from where it was asked.
                           "oifname \"lo\" ip saddr 127.0.0.0/8 meta l4proto udp snat to ip daddr",
                           "oifname \"lo\" accept",
                           fmt::format("oifname != \"{}*\" masquerade fully-random", kDevicePrefix),
                           "ip saddr 127.0.0.0/8 snat to " + gateway + " fully-random",
                           fmt::format("oifname \"{}\" ip saddr != {} snat to {} fully-random", slot_.tunnel(),
                                       topology.cluster_range.text(), gateway)}};
  Chain& leaving = chains_["postrouting"] = {{fmt::format("meta mark & {:#x} != 0 jump forwarded", kMark),
                                              fmt::format("ip saddr {} ip daddr != {} oifname != \"lo\" masquerade "
                                                          "fully-random",
                                                          topology.range.text(), topology.cluster_range.text())},
                                             "type nat hook postrouting priority 100;"};
  // A pod would not take its own address for the sender of what reaches it through its Service.
  std::set<std::string> loops;
  for (const Forward& forward : forwards) {
    for (const Target& target : forward.targets) {
      if (topology.range.contains(target.address)) loops.insert(target.address.text());
    }
  }
  for (const std::string& pod : loops)
    leaving.rules.push_back(fmt::format("ip saddr {0} ip daddr {0} snat to {1}", pod, gateway));
}

void Rules::add_guard(const Topology& topology) {
  const std::string ours = fmt::format(R"(iifname {{ "{}", "{}" }})", slot_.bridge(), slot_.tunnel());
  Chain& guard = chains_["guard"] = {
      {ours + " ip daddr 127.0.0.0/8 drop", ours + " ip saddr 127.0.0.0/8 drop",
       // Source NAT may give a connection any port, those that are closed below too.
       "ct direction reply ct status snat accept",
       fmt::format(R"(ip daddr {} meta l4proto {{ tcp, udp }} th dport {{ 53, {} }} iifname != {{ "lo", "{}" }} drop)",
                   gateway_of(topology.range).text(), kNameServerPort, slot_.bridge())},
      // After connection tracking, and before NAT changes the destination.
      "type filter hook prerouting priority -150;"};
  std::set<std::string> peers;
  for (const Peer& peer : topology.peers) peers.insert(peer.address.text());
  if (!peers.empty()) {
    guard.rules.push_back(
        fmt::format("udp dport {} ip saddr != {{ {} }} fib daddr type local drop", kTunnelPort, join(peers, ", ")));
  }
}

std::string Rules::script_from(const Chains& old) const {
  const std::string table = "ip " + slot_.table();
  std::string chains;  // Before any rule that names one.
  std::string rest;
  for (const auto& [name, chain] : old) {
    if (!chains_.contains(name))
      rest +=
          fmt::format("delete element {0} {1} {{ {2} }}\ndelete chain {0} {3}\n", table, chain.map, chain.key, name);
  }
  for (const auto& [name, chain] : chains_) {
    const auto known = old.find(name);
    if (known != old.end() && known->second.rules == chain.rules) continue;
    chains += known != old.end() ? fmt::format("flush chain {} {}\n", table, name)
                                 : fmt::format("add chain {} {} {{ {} }}\n", table, name, chain.hook);
    for (const std::string& rule : chain.rules) rest += fmt::format("add rule {} {} {}\n", table, name, rule);
    if (known == old.end() && !chain.map.empty())
      rest += fmt::format("add element {} {} {{ {} : goto {} }}\n", table, chain.map, chain.key, name);
  }
  return chains + rest;
}

std::string Rules::whole() const {
  return removal(slot_) +
         fmt::format(
             "add table ip {0}\n"
             "add map ip {0} addresses {{ type ipv4_addr . inet_proto . inet_service : verdict; }}\n"
             "add map ip {0} ports {{ type inet_proto . inet_service : verdict; }}\n",
             slot_.table()) +
         script_from({});
}

std::string Rules::removal(const Slot& slot) {
  return fmt::format("add table ip {0}\ndelete table ip {0}\n", slot.table());
}

}  // namespace podkeeper::runtime
