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
std::vector<Span> spans_of(const AddressBlock& block, const std::vector<Peer>& peers) {
  std::vector<Span> spans{span_of(block.range)};
  for (const Ipv4Range& exception : block.exceptions) cut_out(spans, exception);
  const auto holds = [&](Ipv4 address) {
    return std::ranges::any_of(
        spans, [&](const Span& span) { return span.first <= address.bits && address.bits <= span.second; });
  };
  for (const Peer& peer : peers) {
    const Ipv4Range gateway{gateway_of(peer.range)};
    if (!holds(peer.address)) {
      cut_out(spans, gateway);
    } else if (!holds(gateway.base)) {
      spans.push_back(span_of(gateway));
    }
  }
  return spans;
}

// As a rule matches an address against it.
std::string text_of(const Span& span) {
  const auto text = [](std::int64_t bits) { return Ipv4{static_cast<std::uint32_t>(bits)}.text(); };
  return span.first == span.second ? text(span.first) : text(span.first) + "-" + text(span.second);
}

constexpr const char* kAddressSet = "ipv4_addr";
constexpr const char* kAddressAndPortSet = "ipv4_addr . inet_service";

std::string direction_name(bool is_egress) { return is_egress ? "egress" : "ingress"; }
const char* address_match(bool is_sender) { return is_sender ? "ip saddr" : "ip daddr"; }

}  // namespace

PolicyRules::PolicyRules(const Isolations& isolations, const std::vector<Peer>& peers) {
  for (const Isolation& isolation : isolations.list) add_policy(isolation, peers);
}

void PolicyRules::add_policy(const Isolation& isolation, const std::vector<Peer>& peers) {
  const std::string chain =
      name_for(direction_name(isolation.is_egress) + "-policy", isolation.policy + " " + isolation.group);
  policies_.push_back({isolation.is_egress, isolation.group, chain});
  std::vector<std::string>& rules = fixed_.chains[chain].rules;
  for (const Allowance& allowance : isolation.allowances) {
    const std::string ports = add_ports(allowance.ports);
    const auto allow = [&](const std::string& addresses) {
      rules.push_back(fmt::format("{} {} {}", address_match(!isolation.is_egress), addresses, ports));
    };
    for (const std::string& group : allowance.groups) allow("@" + add_set(group, kAddressSet));
    for (const AddressBlock& block : allowance.blocks) {
      for (const Span& span : spans_of(block, peers)) allow(text_of(span));
    }
  }
}

// Returns the end of a rule that accepts them.
std::string PolicyRules::add_ports(const std::vector<PortRange>& ports) {
  std::vector<std::string> rules;
  for (const PortRange& port : ports) {
    std::string match = fmt::format("th dport {}", port.first);
    if (port.last > port.first) match += fmt::format("-{}", port.last);
    if (!port.group.empty()) match = "ip daddr . th dport @" + add_set(port.group, kAddressAndPortSet);
    rules.push_back(fmt::format("meta l4proto {} {} accept", port.protocol, match));
  }
  if (rules.size() <= 1) return rules.empty() ? "accept" : rules.front();
  const std::string name = name_for("ports", join(rules, "\n"));
  fixed_.chains[name] = {std::move(rules)};
  return "jump " + name;
}

const std::string& PolicyRules::add_set(const std::string& group, const char* type) {
  const std::string& name = sets_[group] = name_for("pods", group);
  fixed_.sets[name] = type;
  return name;
}

void PolicyRules::add_pods(Table& table, const std::vector<PodGroup>& groups) const {
  for (const PodGroup& group : groups) {
    const auto set = sets_.find(group.name);
    if (set == sets_.end()) continue;
    const bool has_ports = fixed_.sets.at(set->second) == kAddressAndPortSet;
    for (const GroupMember& pod : group.members)
      table.elements[set->second].insert(pod.address.text() + (has_ports ? fmt::format(" . {}", pod.port) : ""));
  }
  for (const bool is_egress : {true, false}) add_direction(table, is_egress, groups);
}

// Each direction has a hook of its own, so that what one accepts must still pass the other.
void PolicyRules::add_direction(Table& table, bool is_egress, const std::vector<PodGroup>& groups) const {
  std::map<Ipv4, std::vector<const Policy*>> by_pod;
  for (const Policy& policy : policies_) {
    if (policy.is_egress != is_egress) continue;
    const auto group = std::ranges::lower_bound(groups, policy.group, {}, &PodGroup::name);
    if (group == groups.end() || group->name != policy.group) continue;
    for (const GroupMember& pod : group->members) by_pod[pod.address].push_back(&policy);
  }
  const std::string map = direction_name(is_egress);
  const std::string isolated = map + "-isolated";
  table.sets[map] = "ipv4_addr : verdict";
  table.sets[isolated] = kAddressSet;
  // The pods that have the same policies share a chain, which only leads to each policy's own. So a pod that gets
  // another label costs few new rules.
  std::map<std::vector<const Policy*>, std::string> chains;
  for (const auto& [address, policies] : by_pod) {
    std::string& chain = chains[policies];
    if (chain.empty()) {
      std::vector<std::string> jumps;
      jumps.reserve(policies.size());
      for (const Policy* policy : policies) jumps.push_back("jump " + policy->chain);
      chain = name_for(map, join(jumps, "\n"));
      table.chains[chain] = {std::move(jumps)};
    }
    table.elements[map].insert(address.text() + " : jump " + chain);
    table.elements[isolated].insert(address.text());
  }
  // The drop has a set of its own, since a packet may miss an element of the map while that is being replaced.
  const char* own_end = address_match(is_egress);
  table.chains[map + "-policies"] = {
      {"ct direction reply accept", "ct state related accept", fmt::format("{} != @{} accept", own_end, isolated),
       fmt::format("{} vmap @{}", own_end, map), "ip saddr . ip daddr @hairpins accept", "drop"},
      "type filter hook forward priority -15;"};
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
