#include "runtime/network/host_network.h"

#include "runtime/network/devices.h"
#include "runtime/network/netfilter.h"

namespace podkeeper::runtime {

NetworkReport HostNetwork::apply(const NetworkPlan& plan, bool check_for_drift) {
  Result<void> built;
  if (check_for_drift || built_ != plan.topology) {
    built = build_bridge(slot_, plan.topology);
    // A clash that comes later leaves the pods their Services.
    has_bridge_ = built || (has_bridge_ && (!built_ || built_->range == plan.topology.range));
    if (built) built = build_tunnel(slot_, plan.topology);
    built_ = built ? std::optional{plan.topology} : std::nullopt;
  }
  if (check_for_drift && ruleset_generation() != generation_) rules_.reset();
  const Result<void> ruled = has_bridge_ ? set_rules(plan) : Result<void>{};
  const Result<void>& worst = ruled ? built : ruled;
  const bool has_rules = rules_ || (has_bridge_ && has_table(slot_.table()));
  return {.has_bridge = has_bridge_ && has_rules,
          .is_behind = has_rules && !ruled,
          .problem = worst ? "" : worst.error().message};
}

Result<void> HostNetwork::set_rules(const NetworkPlan& plan) {
  Rules wanted{slot_, plan};
  const std::string changes = rules_ ? wanted.changes_from(*rules_) : "";
  if (!rules_ || (!changes.empty() && !run_nft(changes))) {
    rules_.reset();
    // Flows that began without the rules have no target.
    forwards_.clear();
    generation_ = ruleset_generation() + 1;
    if (auto replaced = run_nft(wanted.whole()); !replaced) return replaced;
  } else if (!changes.empty()) {
    ++generation_;
  }
  rules_ = std::move(wanted);
  auto forgotten = forget_stale_flows(forwards_, plan.forwards);
  if (forgotten) forwards_ = plan.forwards;
  return forgotten;
}

Result<void> HostNetwork::remove() {
  // The devices first, since the rules guard them.
  if (auto removed = remove_devices(slot_); !removed || !has_table(slot_.table())) return removed;
  const auto removed = run_nft(Rules::removal(slot_));
  return removed ? forget_stale_flows(forwards_, {}) : removed;
}

}  // namespace podkeeper::runtime
