#include "runtime/nftables/rules.h"

#include <netinet/in.h>

#include <algorithm>

#include <fmt/core.h>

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

// One rule for each target, and the last takes what is left. A map would be shorter, but see Table.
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

bool faces_outside(const Forward& forward, const Topology& topology) {
  if (!forward.address) return true;
  const Ipv4 address = *forward.address;
  return !address.is_loopback() && !topology.service_range.contains(address) &&
         !topology.cluster_range.contains(address) && std::ranges::count(topology.peers, address, &Peer::address) == 0;
}

Rules::Rules(const Slot& slot, const NetworkPlan& plan, std::shared_ptr<const PolicyRules> policies,
             const std::vector<int>& closed_devices, Instant now)
    : slot_{slot}, policies_{std::move(policies)} {
  ip_.sets = {{"addresses", "ipv4_addr . inet_proto . inet_service : verdict"},
              {"ports", "inet_proto . inet_service : verdict"},
              {"outer-addresses", "ipv4_addr . inet_proto . inet_service"},
              {"outer-ports", "inet_proto . inet_service"},
              {"served-ports", "inet_proto . inet_service"},
              {"hairpins", "ipv4_addr . ipv4_addr"},
              {"closed-devices", "iface_index"},
              {"same-device", "iface_index . iface_index"},
              {"peers", "ipv4_addr"}};
  for (const Forward& forward : plan.forwards) add_forward(forward, plan.topology, now);
  add_destination_nat(plan);
  add_source_nat(plan);
  add_guard(plan.topology, policies_ != nullptr);
  add_transit_guard(closed_devices);
  add_firewall_hooks(plan);
  if (!policies_) return;
  policies_->add_pods(ip_, plan.policy_pods.groups);
  bridge_ = sender_checks(plan.policy_pods.own_pods);
}

// Returns a rule that drops each SYN, which the client then sends again. It matches for as long as its set has an
// element, so the kernel ends the hold even if all our programs are dead.
std::string Rules::add_hold(Instant until, Instant now) {
  const std::string set = fmt::format("held-until-{}", until.time_since_epoch() / 1ms);
  ip_.sets[set] = fmt::format("inet_proto; flags timeout; elements = {{ tcp timeout {}ms }}", (until - now) / 1ms + 1);
  return "meta l4proto @" + set + " drop";
}

void Rules::add_forward(const Forward& forward, const Topology& topology, Instant now) {
  const std::string name = chain_of(forward);
  if (ip_.chains.contains(name)) return;
  std::vector<std::string>& rules = ip_.chains[name].rules;
  if (forward.targets.empty()) {
    rules = {forward.protocol == IPPROTO_TCP ? "reject with tcp reset" : "reject"};
    if (forward.held_until && *forward.held_until > now)
      rules.insert(rules.begin(), add_hold(*forward.held_until, now));
  } else {
    rules = choice_among(forward);
  }
  if (forward.is_restricted) {
    rules.insert(rules.begin(), "jump clients-" + name);
    std::vector<std::string>& clients = ip_.chains["clients-" + name].rules;
    for (const Ipv4Range& range : forward.sources) clients.push_back("ip saddr " + range.text() + " return");
    clients.emplace_back("drop");
  }
  const std::string map = forward.address ? "addresses" : "ports";
  const std::string key =
      fmt::format("{}{} . {}", forward.address ? forward.address->text() + " . " : "", forward.protocol, forward.port);
  ip_.elements[map].insert(key + " : goto " + name);
  if (faces_outside(forward, topology)) ip_.elements["outer-" + map].insert(key);
}

void Rules::add_destination_nat(const NetworkPlan& plan) {
  const Topology& topology = plan.topology;
  ip_.chains["dispatch"] = {{"ip daddr . meta l4proto . th dport vmap @addresses",
                             "ip daddr " + topology.service_range.text() + " reject",
                             "ip daddr != 127.0.0.0/8 fib daddr type local meta l4proto . th dport vmap @ports"}};
  ip_.chains["output"] = {{"jump dispatch"}, "type nat hook output priority -100;"};
  ip_.chains["prerouting"] = {
      {fmt::format("iifname {} ip daddr {} goto from-peers", tunnel_of(slot_), gateway_of(topology.range).text()),
       // It has yet to pass the host's firewall; see network/reentry.h.
       from_outside() + " fib daddr type local accept",
       // The tunnel would take it past that node's firewall.
       from_outside() + " ip daddr @peers accept", "ip daddr != 127.0.0.0/8 jump dispatch"},
      "type nat hook prerouting priority -100;"};

  // Only pods' ranges are routed into the tunnel. So a peer sends to our gateway what is meant for the node's address.
  std::vector<std::string>& from_peers = ip_.chains["from-peers"].rules;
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
  ip_.chains["postrouting"] = {{astray, fmt::format("meta mark & {:#x} != 0 jump forwarded", kMark), into_tunnel,
                                fmt::format(R"(ip saddr {} ip daddr != {} oifname != "lo" masquerade fully-random)",
                                            range, topology.cluster_range.text())},
                               "type nat hook postrouting priority 100;"};

  // A client keeps its address wherever the answer comes back this way without help. The mark must not reach the
  // tunnel, whose own packet would inherit it.
  Table::Chain& forwarded =
      ip_.chains["forwarded"] = {{fmt::format("meta mark set meta mark & {:#x}", ~kMark),
                                  // A UDP server would answer 127.0.0.1 from there, and not from where it was asked.
                                  R"(oifname "lo" ip saddr 127.0.0.0/8 meta l4proto udp snat to ip daddr)",
                                  R"(oifname "lo" accept)", "oifname != " + our_devices() + " masquerade fully-random",
                                  "ip saddr 127.0.0.0/8 " + to_gateway + " fully-random"}};
  // A pod would not take its own address for the sender of what reaches it through its Service.
  for (const Forward& forward : plan.forwards) {
    for (const Target& target : forward.targets) {
      if (topology.range.contains(target.address))
        ip_.elements["hairpins"].insert(fmt::format("{0} . {0}", target.address.text()));
    }
  }
  forwarded.rules.push_back("ip saddr . ip daddr @hairpins " + to_gateway);

  // A server on the host's network sees the client's node as the sender, as it would without the tunnel.
  Table::Chain& arriving = ip_.chains["arriving"] = {{}, "type nat hook input priority 100;"};
  for (const Peer& peer : topology.peers) {
    arriving.rules.push_back(fmt::format("iifname {} ip saddr {} ct status dnat snat to {}", tunnel_of(slot_),
                                         peer.range.text(), peer.address.text()));
  }
}

void Rules::add_guard(const Topology& topology, bool has_policies) {
  const std::string gateway = gateway_of(topology.range).text();
  // After connection tracking, and before NAT changes the destination. Every packet passes here, so each rule begins
  // with its cheapest match, and WireGuard's own packets leave at the first.
  ip_.chains["guard"] = {{"ip daddr 127.0.0.0/8 iifname " + our_devices() + " drop",
                          "ip saddr 127.0.0.0/8 iifname " + our_devices() + " drop",
                          // Source NAT may give a connection any port, those that are closed below too.
                          "ct direction reply ct status snat accept", from_outside() + " jump from-outside"},
                         "type filter hook prerouting priority -150;"};

  std::vector<std::string>& outside = ip_.chains["from-outside"].rules;
  for (const int port : {53, kNameServerPort})
    outside.push_back(fmt::format("ip daddr {} th dport {} drop", gateway, port));
  if (topology.is_encrypted) {
    // A stranger on the link could otherwise use this host as its router to the pods, or pose as one of them.
    outside.push_back("ip daddr " + topology.cluster_range.text() + " drop");
    outside.push_back("ip saddr " + topology.cluster_range.text() + " drop");
    outside.push_back("ip daddr " + topology.service_range.text() + " drop");
  } else if (has_policies) {
    // Policies know a pod by its address. So no stranger may use one, and no pod may wrap one in a packet for VXLAN,
    // which would leave with this node's address.
    outside.push_back("ip saddr " + topology.cluster_range.text() + " drop");
    ip_.chains["forged-tunnel"] = {{fmt::format("udp dport {1} ct direction original iifname {0} oifname != {0} drop",
                                                our_devices(), kTunnelPort)},
                                   "type filter hook forward priority -15;"};
  }
  for (const Peer& peer : topology.peers) ip_.elements["peers"].insert(peer.address.text());
  if (topology.peers.empty()) return;
  const std::string to_tunnel = fmt::format("udp dport {} fib daddr type local", kTunnelPort);
  outside.push_back(to_tunnel + " ip saddr @peers " + mark_connection() + " accept");
  // VXLAN would take a packet from anybody. WireGuard knows a peer by its key, whichever address that sends from.
  std::vector<std::string>& guard = ip_.chains["guard"].rules;
  if (topology.is_encrypted) {
    guard.insert(guard.begin(), fmt::format("udp dport {} ip daddr {} ct mark & {:#x} != 0 accept", kTunnelPort,
                                            topology.address.text(), kMark));
  } else {
    guard.push_back(to_tunnel + " drop");
  }
}

void Rules::add_transit_guard(const std::vector<int>& closed_devices) {
  for (const int index : closed_devices) {
    ip_.elements["closed-devices"].insert(std::to_string(index));
    ip_.elements["same-device"].insert(fmt::format("{0} . {0}", index));
  }
  // Under br_netfilter, what a bridge of the host only passes between its ports comes through this hook too.
  ip_.chains["transit"] = {{"oifname " + our_devices() + " accept", "ct status dnat accept",
                            R"(meta iifkind "bridge" iif . oif @same-device accept)", "iif @closed-devices drop"},
                           "type filter hook forward priority -20;"};
}

// Just before the chains of the host's firewall, and after them.
void Rules::add_firewall_hooks(const NetworkPlan& plan) {
  const Topology& topology = plan.topology;
  const std::string is_ours = "ct state new iifname " + our_devices();
  ip_.chains["mark-forward"] = {{is_ours + " " + mark_connection()}, "type filter hook forward priority -10;"};
  // Of the host's own ports, only those that a forward or a Service leads to. The rest are its firewall's to decide.
  ip_.chains["mark-input"] = {{fmt::format("{} meta mark & {:#x} != 0 {}", is_ours, kMark, mark_connection()),
                               fmt::format("{} ip daddr {} meta l4proto . th dport @served-ports {}", is_ours,
                                           topology.address.text(), mark_connection())},
                              "type filter hook input priority -10;"};
  for (const Port& port : plan.served_ports)
    ip_.elements["served-ports"].insert(fmt::format("{} . {}", port.protocol, port.number));
  const std::string is_outsiders = "ct state new " + from_outside();
  const std::string send_round = "dup to " + reentry_address(topology.range).text() + " drop";
  if (!ip_.elements.contains("outer-addresses") && !ip_.elements.contains("outer-ports")) return;
  ip_.chains["reentry"] = {{is_outsiders + " ip daddr . meta l4proto . th dport @outer-addresses " + send_round,
                            is_outsiders + " fib daddr type local meta l4proto . th dport @outer-ports " + send_round},
                           "type filter hook input priority 1000;"};
}

Table Rules::whole_ip_table() const {
  Table table = ip_;
  if (!policies_) return table;
  const Table& fixed = policies_->fixed_part();
  table.sets.insert(fixed.sets.begin(), fixed.sets.end());
  table.chains.insert(fixed.chains.begin(), fixed.chains.end());
  return table;
}

std::string Rules::changes_from(const Rules& old) const {
  const std::string ip = "ip " + slot_.table();
  return (policies_ == old.policies_ ? ip_.changes_from(old.ip_, ip)
                                     : whole_ip_table().changes_from(old.whole_ip_table(), ip)) +
         bridge_.changes_from(old.bridge_, "bridge " + slot_.table());
}

}  // namespace podkeeper::runtime
