#include "runtime/network/rules.h"

#include <netinet/in.h>

#include <fmt/core.h>

#include "runtime/network/reentry.h"

namespace podkeeper::runtime {
namespace {

// As the rules match them: every device of ours, and the node's tunnel.
std::string our_devices() { return fmt::format("\"{}*\"", kDevicePrefix); }
std::string tunnel_of(const Slot& slot) { return fmt::format("\"{}*\"", slot.tunnel_prefix()); }
std::string from_outside() { return "iifname != " + our_devices() + " iifname != \"lo\""; }
std::string mark_connection() { return fmt::format("ct mark set ct mark | {:#x}", kMark); }

std::string chain_of(const Forward& forward) {
  return fmt::format("to-{}-{}-{}", forward.address ? forward.address->text() : "host", forward.protocol, forward.port);
}

// One rule for each target, and the last takes what is left. A map would be shorter, but a packet that is in the old
// rule while a change commits finds that rule's map empty, and its connection is lost. So no rule holds a map or
// a set of its own, and those that have a name are changed element by element.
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

Rules::Rules(const Slot& slot, const NetworkPlan& plan, const std::vector<int>& closed_devices) : slot_{slot} {
  for (const Forward& forward : plan.forwards) add_forward(forward, plan.topology);
  add_destination_nat(plan);
  add_source_nat(plan);
  add_guard(plan.topology);
  add_transit_guard(closed_devices);
  add_firewall_hooks(plan);
}

void Rules::add_forward(const Forward& forward, const Topology& topology) {
  Chain chain{.map = forward.address ? "addresses" : "ports",
              .key = fmt::format("{}{} . {}", forward.address ? forward.address->text() + " . " : "", forward.protocol,
                                 forward.port)};
  if (forward.targets.empty()) {
    chain.rules = {forward.protocol == IPPROTO_TCP ? "reject with tcp reset" : "reject"};
  } else {
    chain.rules = choice_among(forward);
  }
  if (faces_outside(forward, topology)) elements_.emplace("outer-" + chain.map, chain.key);
  chains_.emplace(chain_of(forward), std::move(chain));
}

void Rules::add_destination_nat(const NetworkPlan& plan) {
  const Topology& topology = plan.topology;
  chains_["dispatch"] = {{"ip daddr . meta l4proto . th dport vmap @addresses",
                          "ip daddr " + topology.service_range.text() + " reject",
                          "ip daddr != 127.0.0.0/8 fib daddr type local meta l4proto . th dport vmap @ports"}};
  chains_["output"] = {{"jump dispatch"}, "type nat hook output priority -100;"};
  chains_["prerouting"] = {
      {fmt::format("iifname {} ip daddr {} goto from-peers", tunnel_of(slot_), gateway_of(topology.range).text()),
       // It has yet to pass the host's firewall; see reentry.h.
       from_outside() + " fib daddr type local accept",
       // The tunnel would take it past that node's firewall.
       from_outside() + " ip daddr @peers accept", "ip daddr != 127.0.0.0/8 jump dispatch"},
      "type nat hook prerouting priority -100;"};

  // Only pods' ranges are routed into the tunnel. So a peer sends to our gateway what is meant for the node's address.
  std::vector<std::string>& from_peers = chains_["from-peers"].rules;
  for (const Forward& forward : plan.forwards) {
    if (forward.address == topology.address)
      from_peers.push_back(
          fmt::format("meta l4proto {} th dport {} goto {}", forward.protocol, forward.port, chain_of(forward)));
  }
  from_peers.emplace_back("meta l4proto . th dport vmap @ports");
  from_peers.push_back("dnat to " + topology.address.text());
}

void Rules::add_source_nat(const NetworkPlan& plan) {
  const Topology& topology = plan.topology;
  const std::string range = topology.range.text();
  const std::string to_gateway = "snat to " + gateway_of(topology.range).text();
  // A peer takes only what comes from our range.
  const std::string into_tunnel =
      fmt::format("oifname {} ip saddr != {} {} fully-random", tunnel_of(slot_), range, to_gateway);
  // A first packet that has missed the tunnel or its Service, as may happen while those are replaced. Nothing is then
  // remembered of it, and the client's next try is decided anew.
  const std::string astray = fmt::format(R"(oifname "{}" ip daddr != {} drop)", slot_.bridge(), range);
  chains_["postrouting"] = {{astray, fmt::format("meta mark & {:#x} != 0 jump forwarded", kMark), into_tunnel,
                             fmt::format(R"(ip saddr {} ip daddr != {} oifname != "lo" masquerade fully-random)", range,
                                         topology.cluster_range.text())},
                            "type nat hook postrouting priority 100;"};

  // A client keeps its address wherever the answer comes back this way without help. The mark must not reach the
  // tunnel, whose own packet would inherit it.
  Chain& forwarded =
      chains_["forwarded"] = {{fmt::format("meta mark set meta mark & {:#x}", ~kMark),
                               // A UDP server would answer 127.0.0.1 from there, and not from where it was asked.
                               R"(oifname "lo" ip saddr 127.0.0.0/8 meta l4proto udp snat to ip daddr)",
                               R"(oifname "lo" accept)", "oifname != " + our_devices() + " masquerade fully-random",
                               "ip saddr 127.0.0.0/8 " + to_gateway + " fully-random"}};
  // A pod would not take its own address for the sender of what reaches it through its Service.
  for (const Forward& forward : plan.forwards) {
    for (const Target& target : forward.targets) {
      if (topology.range.contains(target.address))
        elements_.emplace("hairpins", fmt::format("{0} . {0}", target.address.text()));
    }
  }
  forwarded.rules.push_back("ip saddr . ip daddr @hairpins " + to_gateway);

  // A server on the host's network sees the client's node as the sender, as it would without the tunnel.
  Chain& arriving = chains_["arriving"] = {{}, "type nat hook input priority 100;"};
  for (const Peer& peer : topology.peers) {
    arriving.rules.push_back(fmt::format("iifname {} ip saddr {} ct status dnat snat to {}", tunnel_of(slot_),
                                         peer.range.text(), peer.address.text()));
  }
}

void Rules::add_guard(const Topology& topology) {
  const std::string gateway = gateway_of(topology.range).text();
  // After connection tracking, and before NAT changes the destination. Every packet passes here, so each rule begins
  // with its cheapest match, and WireGuard's own packets leave at the first.
  chains_["guard"] = {{"ip daddr 127.0.0.0/8 iifname " + our_devices() + " drop",
                       "ip saddr 127.0.0.0/8 iifname " + our_devices() + " drop",
                       // Source NAT may give a connection any port, those that are closed below too.
                       "ct direction reply ct status snat accept", from_outside() + " jump from-outside"},
                      "type filter hook prerouting priority -150;"};

  std::vector<std::string>& outside = chains_["from-outside"].rules;
  for (const int port : {53, kNameServerPort})
    outside.push_back(fmt::format("ip daddr {} th dport {} drop", gateway, port));
  if (topology.is_encrypted) {
    // A stranger on the link could otherwise use this host as its router to the pods, or pose as one of them.
    outside.push_back("ip daddr " + topology.cluster_range.text() + " drop");
    outside.push_back("ip saddr " + topology.cluster_range.text() + " drop");
    outside.push_back("ip daddr " + topology.service_range.text() + " drop");
  }
  for (const Peer& peer : topology.peers) elements_.emplace("peers", peer.address.text());
  if (topology.peers.empty()) return;
  const std::string to_tunnel = fmt::format("udp dport {} fib daddr type local", kTunnelPort);
  outside.push_back(to_tunnel + " ip saddr @peers " + mark_connection() + " accept");
  // VXLAN would take a packet from anybody. WireGuard knows a peer by its key, whichever address that sends from.
  std::vector<std::string>& guard = chains_["guard"].rules;
  if (topology.is_encrypted) {
    guard.insert(guard.begin(), fmt::format("udp dport {} ip daddr {} ct mark & {:#x} != 0 accept", kTunnelPort,
                                            topology.address.text(), kMark));
  } else {
    guard.push_back(to_tunnel + " drop");
  }
}

void Rules::add_transit_guard(const std::vector<int>& closed_devices) {
  for (const int index : closed_devices) {
    elements_.emplace("closed-devices", std::to_string(index));
    elements_.emplace("same-device", fmt::format("{0} . {0}", index));
  }
  // Under br_netfilter, what a bridge of the host only passes between its ports comes through this hook too.
  chains_["transit"] = {{"oifname " + our_devices() + " accept", "ct status dnat accept",
                         R"(meta iifkind "bridge" iif . oif @same-device accept)", "iif @closed-devices drop"},
                        "type filter hook forward priority -20;"};
}

// Just before the chains of the host's firewall, and after them.
void Rules::add_firewall_hooks(const NetworkPlan& plan) {
  const Topology& topology = plan.topology;
  const std::string is_ours = "ct state new iifname " + our_devices();
  chains_["mark-forward"] = {{is_ours + " " + mark_connection()}, "type filter hook forward priority -10;"};
  // Of the host's own ports, only those that a forward or a Service leads to. The rest are its firewall's to decide.
  chains_["mark-input"] = {{fmt::format("{} meta mark & {:#x} != 0 {}", is_ours, kMark, mark_connection()),
                            fmt::format("{} ip daddr {} meta l4proto . th dport @served-ports {}", is_ours,
                                        topology.address.text(), mark_connection())},
                           "type filter hook input priority -10;"};
  for (const Port& port : plan.served_ports)
    elements_.emplace("served-ports", fmt::format("{} . {}", port.protocol, port.number));
  const std::string is_outsiders = "ct state new " + from_outside();
  const std::string send_round = "dup to " + reentry_address(topology).text() + " drop";
  if (std::ranges::none_of(elements_, [](const auto& element) { return element.first.starts_with("outer-"); })) return;
  chains_["reentry"] = {{is_outsiders + " ip daddr . meta l4proto . th dport @outer-addresses " + send_round,
                         is_outsiders + " fib daddr type local meta l4proto . th dport @outer-ports " + send_round},
                        "type filter hook input priority 1000;"};
}

std::string Rules::script_from(const Chains& old, const Elements& old_elements) const {
  const std::string table = "ip " + slot_.table();
  std::string chains;  // Before any rule that names one.
  std::string rest;
  for (const auto& [name, chain] : old) {
    if (chains_.contains(name)) continue;
    if (!chain.map.empty()) rest += fmt::format("delete element {} {} {{ {} }}\n", table, chain.map, chain.key);
    rest += fmt::format("delete chain {} {}\n", table, name);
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
  const auto change_elements = [&](const char* verb, const Elements& these, const Elements& but_not) {
    for (const auto& element : these) {
      if (!but_not.contains(element))
        rest += fmt::format("{} element {} {} {{ {} }}\n", verb, table, element.first, element.second);
    }
  };
  change_elements("delete", old_elements, elements_);
  change_elements("add", elements_, old_elements);
  return chains + rest;
}

std::string Rules::whole() const {
  return removal(slot_) +
         fmt::format(
             "add table ip {0}\n"
             "add map ip {0} addresses {{ type ipv4_addr . inet_proto . inet_service : verdict; }}\n"
             "add map ip {0} ports {{ type inet_proto . inet_service : verdict; }}\n"
             "add set ip {0} outer-addresses {{ type ipv4_addr . inet_proto . inet_service; }}\n"
             "add set ip {0} outer-ports {{ type inet_proto . inet_service; }}\n"
             "add set ip {0} served-ports {{ type inet_proto . inet_service; }}\n"
             "add set ip {0} hairpins {{ type ipv4_addr . ipv4_addr; }}\n"
             "add set ip {0} closed-devices {{ type iface_index; }}\n"
             "add set ip {0} same-device {{ type iface_index . iface_index; }}\n"
             "add set ip {0} peers {{ type ipv4_addr; }}\n",
             slot_.table()) +
         script_from({}, {});
}

std::string Rules::removal(const Slot& slot) {
  return fmt::format("add table ip {0}\ndelete table ip {0}\n", slot.table());
}

}  // namespace podkeeper::runtime
