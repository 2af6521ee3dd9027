#include "runtime/nftables/policy_rules.h"

#include <algorithm>

#include <fmt/format.h>
#include <openssl/sha.h>

#include "base/text.h"
#include "runtime/protocol/network_slot.h"

namespace podkeeper::runtime {
namespace {

// Whoever could make two texts have the same name could change the rules of another namespace, so this is no
// short_hash().
std::string name_for(std::string_view prefix, std::string_view text) {
  constexpr int kBytes = 10;
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  ::SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), hash.data());
  return fmt::format("{}-{:02x}", prefix, fmt::join(hash.begin(), hash.begin() + kBytes, ""));
}

// The addresses from the first to the last.
using Span = std::pair<std::int64_t, std::int64_t>;

Span span_of(const Ipv4Range& range) { return {range.base.bits, range.base.bits + range.size() - 1}; }

void cut_out(std::vector<Span>& spans, const Ipv4Range& range) {
  const auto [from, to] = span_of(range);
  for (const auto& [first, last] : std::exchange(spans, {})) {
    if (first < from) spans.emplace_back(first, std::min(last, from - 1));
    if (last > to) spans.emplace_back(std::max(first, to + 1), last);
  }
}

// In the tunnel another node has its gateway's address, so that counts as the node's own.
std::vector<Span> spans_of(const AddressBlock& block, const Topology& topology) {
  std::vector<Span> spans{span_of(block.range)};
  for (const Ipv4Range& exception : block.exceptions) cut_out(spans, exception);
  const auto holds = [&](Ipv4 address) {
    return std::ranges::any_of(
        spans, [&](const Span& span) { return span.first <= address.bits && address.bits <= span.second; });
  };
  for (const Peer& peer : topology.peers) {
    const Ipv4Range gateway{gateway_of(peer.range)};
    if (!holds(peer.address)) {
      cut_out(spans, gateway);
    } else if (!holds(gateway.base)) {
      spans.push_back(span_of(gateway));
    }
  }
  return spans;
}

struct Direction {
  bool is_egress;
  const char* name;
  const char* own_end;  // The match for the address of the pod that is isolated.
  const char* peer_end;
};

class PolicyWriter {
 public:
  PolicyWriter(Table& table, const PolicyPlan& plan, const Topology& topology)
      : table_{table}, plan_{plan}, topology_{topology} {
    for (const PodGroup& group : plan.groups) members_[group.name] = &group.members;
  }

  // Each direction has a hook of its own, so that what one accepts must still pass the other.
  void add(const Direction& direction) {
    std::map<Ipv4, std::vector<const Isolation*>> by_pod;
    for (const Isolation& isolation : plan_.isolations) {
      if (isolation.is_egress != direction.is_egress) continue;
      for (const GroupMember& pod : members_of(isolation.group)) by_pod[pod.address].push_back(&isolation);
    }
    const std::string map = direction.name;
    const std::string isolated = map + "-isolated";
    table_.sets[map] = "ipv4_addr : verdict";
    table_.sets[isolated] = "ipv4_addr";
    std::map<std::vector<const Isolation*>, std::string> chains;
    for (const auto& [address, isolations] : by_pod) {
      std::string& chain = chains[isolations];
      if (chain.empty()) chain = add_chain(direction, isolations);
      table_.elements[map].insert(address.text() + " : jump " + chain);
      table_.elements[isolated].insert(address.text());
    }
    // The drop has a set of its own, since a packet may miss an element of the map while that is being replaced.
    table_.chains[map + "-policies"] = {
        {"ct direction reply accept", "ct state related accept",
         fmt::format("{} != @{} accept", direction.own_end, isolated),
         fmt::format("{} vmap @{}", direction.own_end, map), "ip saddr . ip daddr @hairpins accept", "drop"},
        "type filter hook forward priority -15;"};
  }

 private:
  const std::vector<GroupMember>& members_of(const std::string& group) const {
    static const std::vector<GroupMember> kNobody;
    const auto found = members_.find(group);
    return found != members_.end() ? *found->second : kNobody;
  }

  // The pods that have the same policies share a chain, which only leads to each policy's own. So a pod that gets
  // another label costs few new rules.
  std::string add_chain(const Direction& direction, const std::vector<const Isolation*>& isolations) {
    std::vector<std::string> jumps;
    jumps.reserve(isolations.size());
    for (const Isolation* isolation : isolations) jumps.push_back("jump " + add_policy(direction, *isolation));
    std::string name = name_for(direction.name, join(jumps, "\n"));
    table_.chains[name] = {std::move(jumps)};
    return name;
  }

  const std::string& add_policy(const Direction& direction, const Isolation& isolation) {
    std::string& name = policy_chains_[&isolation];
    if (!name.empty()) return name;
    name = name_for(std::string{direction.name} + "-policy", isolation.policy + " " + isolation.group);
    std::vector<std::string>& rules = table_.chains[name].rules;
    for (const Allowance& allowance : isolation.allowances) {
      const std::string ports = add_ports(allowance.ports);
      for (const std::string& peers : add_peers(allowance))
        rules.push_back(fmt::format("{} {} {}", direction.peer_end, peers, ports));
    }
    return name;
  }

  // Returns what to match an address against.
  std::vector<std::string> add_peers(const Allowance& allowance) {
    std::vector<std::string> peers;
    peers.reserve(allowance.groups.size());
    for (const std::string& group : allowance.groups) peers.push_back("@" + add_set(group, false));
    const auto text = [](std::int64_t bits) { return Ipv4{static_cast<std::uint32_t>(bits)}.text(); };
    for (const AddressBlock& block : allowance.blocks) {
      for (const auto& [first, last] : spans_of(block, topology_))
        peers.push_back(first == last ? text(first) : text(first) + "-" + text(last));
    }
    return peers;
  }

  // Returns the end of a rule that accepts them.
  std::string add_ports(const std::vector<PortRange>& ports) {
    std::vector<std::string> rules;
    for (const PortRange& port : ports) {
      std::string match = fmt::format("th dport {}", port.first);
      if (port.last > port.first) match += fmt::format("-{}", port.last);
      if (!port.group.empty()) match = "ip daddr . th dport @" + add_set(port.group, true);
      rules.push_back(fmt::format("meta l4proto {} {} accept", port.protocol, match));
    }
    if (rules.size() <= 1) return rules.empty() ? "accept" : rules.front();
    const std::string name = name_for("ports", join(rules, "\n"));
    table_.chains[name] = {std::move(rules)};
    return "jump " + name;
  }

  std::string add_set(const std::string& group, bool has_ports) {
    std::string name = name_for("pods", group);
    if (!table_.sets.emplace(name, has_ports ? "ipv4_addr . inet_service" : "ipv4_addr").second) return name;
    for (const GroupMember& pod : members_of(group))
      table_.elements[name].insert(pod.address.text() + (has_ports ? fmt::format(" . {}", pod.port) : ""));
    return name;
  }

  Table& table_;
  const PolicyPlan& plan_;
  const Topology& topology_;
  std::map<std::string_view, const std::vector<GroupMember>*> members_;
  std::map<const Isolation*, std::string> policy_chains_;
};

}  // namespace

void add_policy_rules(Table& table, const PolicyPlan& plan, const Topology& topology) {
  PolicyWriter writer{table, plan, topology};
  writer.add({true, "egress", "ip saddr", "ip daddr"});
  writer.add({false, "ingress", "ip daddr", "ip saddr"});
}

Table sender_checks(const std::vector<Ipv4>& pods) {
  Table table{.sets = {{"pods", "ifname"}, {"senders", "ifname . ether_addr . ipv4_addr"}}};
  for (const Ipv4 pod : pods) {
    const std::string port = '"' + port_name(pod) + '"';
    table.elements["pods"].insert(port);
    table.elements["senders"].insert(fmt::format("{} . {:02x} . {}", port, fmt::join(mac_for(pod), ":"), pod.text()));
  }
  // Before the bridge learns from a frame, and before br_netfilter. A pod that release 0.1 has started uses ARP.
  table.chains["prerouting"] = {
      {"iifname != @pods accept", "meta pkttype host iifname . ether saddr . ip saddr @senders ether type ip accept",
       "iifname . ether saddr . arp saddr ip @senders accept", "drop"},
      "type filter hook prerouting priority -300;"};
  // With br_netfilter, a packet for a Service is bridged to the pod that it leads to.
  table.chains["forward"] = {{"iifname @pods ether type != ip drop"}, "type filter hook forward priority -300;"};
  // Frames for the bridge's own protocols skip the first hook, and the bridge would learn their senders.
  table.chains["input"] = {{"meta pkttype multicast iifname @pods drop"}, "type filter hook input priority -300;"};
  return table;
}

}  // namespace podkeeper::runtime
