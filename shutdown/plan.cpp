#include "shutdown/plan.h"

#include <algorithm>
#include <cassert>
#include <tuple>

namespace podkeeper::shutdown {
namespace {

Duration own_grace(const Member& member) { return std::max(member.grace, kShortestTier); }

// A hook that uses up the grace period is followed by SIGTERM and the usual wait.
Duration longest_stop(const Member& member) {
  return member.has_hook ? member.grace + kShortestTier : own_grace(member);
}

Duration longest(const Tier& tier, Duration (*measure)(const Member&)) {
  Duration most{};
  for (const Member& member : tier.members) most = std::max(most, measure(member));
  return most;
}

// The highest setting at or below the priority, or else the lowest.
std::size_t setting_for(const Policy& policy, std::int64_t priority) {
  const auto above = std::ranges::upper_bound(policy.tiers, priority, {}, &TierSetting::priority);
  return std::max<std::ptrdiff_t>(above - policy.tiers.begin() - 1, 0);
}

std::vector<Tier> group(const Policy& policy, std::vector<Member> members, std::size_t most_tiers) {
  const auto level = [&](const Member& member) {
    return policy.tiers.empty() ? member.priority : static_cast<std::int64_t>(setting_for(policy, member.priority));
  };
  // From the top down, so that it is the lowest that are merged once the tiers run out.
  std::ranges::sort(members, [](const Member& a, const Member& b) {
    return std::tie(a.priority, a.name) > std::tie(b.priority, b.name);
  });
  std::vector<Tier> tiers;
  for (Member& member : members) {
    if (tiers.empty() || (tiers.size() < most_tiers && level(member) != level(tiers.back().members.back())))
      tiers.emplace_back();
    tiers.back().members.push_back(std::move(member));
  }
  std::ranges::reverse(tiers);
  for (Tier& tier : tiers) std::ranges::reverse(tier.members);
  return tiers;
}

void set_automatic_deadlines(std::vector<Tier>& tiers, Duration usable) {
  std::vector<Duration> reserved(tiers.size(), kShortestTier);
  Duration spare = usable - kShortestTier * std::ssize(tiers);
  // Every pod's grace comes before any hook's overrun, and within each round the highest priority comes first.
  for (const auto measure : {own_grace, longest_stop}) {
    for (std::size_t index = tiers.size(); index-- > 0;) {
      const Duration more = std::clamp(longest(tiers[index], measure) - reserved[index], 0ns, spare);
      reserved[index] += more;
      spare -= more;
    }
  }
  Duration deadline = spare;
  for (std::size_t index = 0; index < tiers.size(); ++index) tiers[index].deadline = deadline += reserved[index];
}

void set_explicit_deadlines(std::vector<Tier>& tiers, const Policy& policy, Duration usable) {
  Duration previous{};
  auto tiers_above = std::ssize(tiers);
  for (Tier& tier : tiers) {
    Duration periods{};
    const std::size_t own = setting_for(policy, tier.members.back().priority);
    for (std::size_t index = 0; index <= own; ++index) periods += policy.tiers[index].period;
    previous = tier.deadline = std::clamp(periods, previous + kShortestTier, usable - kShortestTier * --tiers_above);
  }
}

void work_out_worst_case(std::vector<Tier>& tiers) {
  Duration start{};
  for (Tier& tier : tiers) {
    tier.worst_start = start;
    for (Member& member : tier.members) member.assured = std::min(own_grace(member), tier.deadline - start);
    start = tier.worst_end = std::min(start + longest(tier, longest_stop), tier.deadline);
  }
}

}  // namespace

Plan make_plan(const Policy& policy, std::vector<Member> members) {
  assert(policy.budget >= kSmallestBudget);
  const Duration usable = policy.budget - kMargin;
  Plan plan{policy.budget, policy.tiers.empty(), group(policy, std::move(members), usable / kShortestTier)};
  if (plan.automatic) {
    set_automatic_deadlines(plan.tiers, usable);
  } else {
    set_explicit_deadlines(plan.tiers, policy, usable);
  }
  work_out_worst_case(plan.tiers);
  return plan;
}

}  // namespace podkeeper::shutdown
