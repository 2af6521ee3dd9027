#include "runtime/network/host_network.h"

#include <fmt/core.h>

#include "runtime/network/bridge.h"
#include "runtime/network/firewalls.h"
#include "runtime/network/forwarding.h"
#include "runtime/network/iptables.h"
#include "runtime/network/listeners.h"
#include "runtime/network/netfilter.h"
#include "runtime/network/reentry.h"

namespace podkeeper::runtime {
namespace {

// Adds the forward of each that is free, and returns a report on those ports alone.
NetworkReport open_balanced_ports(NetworkPlan& plan) {
  NetworkReport report;
  for (const BalancedPort& port : plan.balanced_ports) {
    const bool is_taken = port.is_host_port || has_listener(port.forward.protocol, port.forward.port);
    (is_taken ? report.taken_ports : report.open_ports).push_back(port.name);
    if (!is_taken) plan.forwards.push_back(port.forward);
  }
  return report;
}

}  // namespace

void HostNetwork::isolate(Isolations isolations) {
  isolations_ = std::move(isolations);
  policy_rules_.reset();
}

HostNetwork::Applied HostNetwork::apply(NetworkPlan plan, bool check_for_drift) {
  NetworkReport report = open_balanced_ports(plan);
  const Topology& topology = plan.topology;
  const std::pair before{tunnel_.additions(), has_reentry_};
  const bool needs_reentry =
      std::ranges::any_of(plan.forwards, [&](const Forward& forward) { return faces_outside(forward, topology); });
  const bool is_new = built_ != topology || has_reentry_ != needs_reentry;
  if (is_new) policy_rules_.reset();
  const bool must_build = check_for_drift || is_new;
  const Result<void> built = must_build ? build_devices(topology, needs_reentry) : Result<void>{};

  if (check_for_drift && ruleset_generation() != generation_) rules_.reset();
  // The legacy iptables has no generation to tell that it has changed.
  if (has_bridge_ && (!rules_ || (check_for_drift && (are_firewalls_stale_ || uses_legacy_iptables())))) {
    const std::uint32_t generation = ruleset_generation();
    firewalls_ = pass_firewalls();
    are_firewalls_stale_ = ruleset_generation() != generation;
  }
  const Result<void> ruled = has_bridge_ ? set_rules(plan) : Result<void>{};
  // Without the rules that guard its devices, the host would be a router for anybody.
  if (has_bridge_ && must_build) turn_forwarding_on(rules_ ? closed_devices_ : std::vector<int>{});

  const Result<void>& worst = ruled ? built : ruled;
  const bool has_rules = rules_ || (has_bridge_ && has_table(NFPROTO_IPV4, slot_.table()));
  report.has_bridge = has_bridge_ && has_rules;
  report.is_behind = has_rules && !ruled;
  report.problem = worst ? "" : worst.error().message;
  report.tunnel = tunnel_.status();
  report.firewalls = firewalls_;
  if (!rules_) report.open_ports.clear();
  return {std::move(report), before != std::pair{tunnel_.additions(), has_reentry_}};
}

Result<void> HostNetwork::build_devices(const Topology& topology, bool needs_reentry) {
  Result<void> built = build_bridge(slot_, topology);
  // A clash that comes later leaves the pods their Services.
  has_bridge_ = built || (has_bridge_ && (!built_ || built_->range == topology.range));
  const auto keep_first_error = [&](Result<void> next) {
    if (built) built = std::move(next);
  };
  if (has_bridge_) {
    Result<void> reentry = needs_reentry ? build_reentry(slot_, topology) : remove_reentry(slot_);
    has_reentry_ = needs_reentry && reentry;
    closed_devices_ = devices_closed_to_forwarding();
    keep_first_error(tunnel_.build(topology));
    keep_first_error(std::move(reentry));
  } else if (topology.is_encrypted) {
    keep_first_error(tunnel_.remove_other_kinds(topology));
  }
  built_ = built ? std::optional{topology} : std::nullopt;
  return built;
}

bool HostNetwork::settle() {
  // udev gives a new device the system's defaults, some time after it is made.
  if (has_reentry_) loosen_source_check(slot_);
  return !tunnel_.repeat_handshakes() && !has_reentry_;
}

Result<void> HostNetwork::set_rules(const NetworkPlan& plan) {
  if (!policy_rules_ && !isolations_.list.empty())
    policy_rules_ = std::make_shared<const PolicyRules>(isolations_, plan.topology.peers);
  Rules wanted{slot_, plan, policy_rules_, closed_devices_, monotonic_now()};
  const std::string changes = rules_ ? wanted.changes_from(*rules_) : "";
  if (!rules_ || (!changes.empty() && !run_nft(changes))) {
    // Whoever has removed our table may have loaded a firewall in its place.
    if (rules_) are_firewalls_stale_ = true;
    rules_.reset();
    // Flows that began without the rules have no target.
    forwards_.clear();
    generation_ = ruleset_generation() + 1;
    if (auto replaced = run_nft(removal_of_tables() + wanted.whole()); !replaced) return replaced;
  } else if (!changes.empty()) {
    ++generation_;
  }
  rules_ = std::move(wanted);
  auto forgotten = forget_stale_flows(forwards_, plan.forwards);
  if (forgotten) forwards_ = plan.forwards;
  return forgotten;
}

// A table that is not there is not named, lest the kernel load the module of its family for nothing. One that is there
// is added first, in case it goes meanwhile.
std::string HostNetwork::removal_of_tables() const {
  std::string script;
  for (const auto& [family, word] : {std::pair{NFPROTO_IPV4, "ip"}, std::pair{NFPROTO_BRIDGE, "bridge"}}) {
    if (has_table(family, slot_.table()))
      script += fmt::format("add table {0} {1}\ndelete table {0} {1}\n", word, slot_.table());
  }
  return script;
}

Result<void> HostNetwork::remove() {
  // The devices first, since the rules guard them.
  const auto links = Links::open();
  Result<void> removed = links ? tunnel_.remove() : links.error();
  if (removed) removed = remove_reentry(slot_);
  if (removed) removed = links->remove(slot_.bridge());
  if (removed) turn_forwarding_back();
  if (removed) close_iptables();
  if (!removed || removal_of_tables().empty()) return removed;
  removed = run_nft(removal_of_tables());
  return removed ? forget_stale_flows(forwards_, {}) : removed;
}

}  // namespace podkeeper::runtime
