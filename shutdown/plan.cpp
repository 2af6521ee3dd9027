#include "shutdown/plan.h"

#include <cassert>
#include <map>
#include <tuple>

namespace podkeeper::shutdown {
namespace {

// Most programs stop within the first of these, and nearly all within the second.
constexpr Duration kQuickStop = 5s;
constexpr Duration kUsualStop = 10s;

Duration own_grace(const Member& member) { return std::max(member.grace, kShortestTier); }

// What a tier, or a step of a queue, would like.
struct Need {
  Duration usual{};
  Duration grace{};
  Duration with_hooks{};

  static Need of(const Member& member) {
    return {std::min(own_grace(member), kUsualStop), own_grace(member), member.longest_stop()};
  }
  Need beside(const Need& other) const {
    return {std::max(usual, other.usual), std::max(grace, other.grace), std::max(with_hooks, other.with_hooks)};
  }
  Need then(const Need& other) const {
    // No budget is longer, and a long queue must not overflow.
    const auto add = [](Duration first, Duration second) { return std::min<Duration>(first + second, kLongestPeriod); };
    return {add(usual, other.usual), add(grace, other.grace), add(with_hooks, other.with_hooks)};
  }
};

// The deadlines of steps that follow each other. If time is short, each first gets enough for a quick stop, so that the
// order holds for most programs. The rest goes to the later ones first.
std::vector<Duration> share_time(const std::vector<Need>& needs, Duration usable) {
  std::vector<Duration> times(needs.size(), kShortestTier);
  Duration spare = usable - kShortestTier * std::ssize(needs);
  const auto raise = [&](std::size_t index, Duration wanted) {
    const Duration more = std::clamp(wanted - times[index], 0ns, spare);
    times[index] += more;
    spare -= more;
  };
  // One share is kept back, so that the last step gets the most.
  const Duration share = usable / (std::ssize(needs) + 1) / 100ms * 100ms;
  for (std::size_t index = needs.size(); index-- > 0;) raise(index, std::min({share, kQuickStop, needs[index].grace}));
  raise(needs.size() - 1, needs.back().grace);
  // Every pod's grace comes before any hook's overrun.
  for (const auto wanted : {&Need::usual, &Need::grace, &Need::with_hooks}) {
    for (std::size_t index = needs.size(); index-- > 0;) raise(index, needs[index].*wanted);
  }
  Duration deadline = spare;
  for (Duration& time : times) time = deadline += time;
  return times;
}

// Each is in the order of stopping. A member that waits for no other has one to itself.
std::vector<std::vector<Member*>> queues_of(Tier& tier) {
  std::vector<std::vector<Member*>> queues;
  std::map<std::string_view, std::size_t> places;
  for (Member& member : tier.members) {
    const std::size_t place =
        member.queue.empty() ? queues.size() : places.emplace(member.queue, queues.size()).first->second;
    if (place == queues.size()) queues.emplace_back();
    queues[place].push_back(&member);
  }
  for (auto& queue : queues) std::ranges::sort(queue, std::greater{}, &Member::ordinal);
  return queues;
}

Need need_of(Tier& tier) {
  Need most;
  for (const auto& queue : queues_of(tier)) {
    Need sum;
    for (const Member* member : queue) sum = sum.then(Need::of(*member));
    most = most.beside(sum);
  }
  return most;
}

// The highest setting at or below the priority, or else the lowest.
std::size_t setting_for(const Policy& policy, std::int64_t priority) {
  const auto above = std::ranges::upper_bound(policy.tiers, priority, {}, &TierSetting::priority);
  return std::max<std::ptrdiff_t>(above - policy.tiers.begin() - 1, 0);
}

std::vector<Tier> group(const Policy& policy, std::vector<Member> members, std::size_t most_tiers) {
  const auto level = [&](const Member& member) {
    return std::pair{
        policy.tiers.empty() ? member.priority : static_cast<std::int64_t>(setting_for(policy, member.priority)),
        member.stops_last};
  };
  // From the top down, so that it is the lowest that are merged once the tiers run out.
  std::ranges::sort(members, std::greater{}, [&](const Member& member) {
    return std::tuple{level(member), member.priority, std::string_view{member.name}};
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
  if (tiers.empty()) return;
  std::vector<Need> needs(tiers.size());
  std::ranges::transform(tiers, needs.begin(), need_of);
  const std::vector<Duration> deadlines = share_time(needs, usable);
  for (std::size_t index = 0; index < tiers.size(); ++index) tiers[index].deadline = deadlines[index];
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

// Returns when the queue's last stop window ends at the latest. If time is too short, the first members share a step.
Duration plan_queue(const std::vector<Member*>& queue, Duration start, Duration deadline, Duration kill_by) {
  const auto steps = std::min(queue.size(), static_cast<std::size_t>((deadline - start) / kShortestTier));
  const auto step_of = [&](std::size_t index) { return std::max(index + steps, queue.size()) - queue.size(); };
  std::vector<Need> needs(steps);
  for (std::size_t index = 0; index < queue.size(); ++index)
    needs[step_of(index)] = needs[step_of(index)].beside(Need::of(*queue[index]));
  const std::vector<Duration> deadlines = share_time(needs, deadline - start);
  Duration step_start = start;
  Duration end = start;
  for (std::size_t index = 0; index < queue.size(); ++index) {
    Member& member = *queue[index];
    if (step_of(index) > 0) step_start = end;
    member.deadline = start + deadlines[step_of(index)];
    member.notice = std::clamp(member.deadline - member.longest_stop(), 0ns, member.notice);
    member.worst_start = std::max(step_start, member.notice);
    member.kill_by = kill_by;
    member.assured = std::min(own_grace(member), kill_by - member.worst_start);
    end = std::max(end, std::min(member.worst_end(), member.deadline));
  }
  return end;
}

void plan_members(Plan& plan, Duration usable) {
  Duration start{};
  for (Tier& tier : plan.tiers) {
    tier.worst_start = start;
    const Duration kill_by = plan.automatic ? usable : tier.deadline;
    for (const auto& queue : queues_of(tier))
      start = std::max(start, plan_queue(queue, tier.worst_start, tier.deadline, kill_by));
    tier.worst_end = std::ranges::max_element(tier.members, {}, &Member::worst_end)->worst_end();
  }
}

}  // namespace

Plan make_plan(const Policy& policy, std::vector<Member> members, const std::optional<Notice>& notice) {
  assert(policy.budget >= kSmallestBudget);
  const Duration usable = policy.budget - kMargin;
  const Duration notice_length = notice ? std::min(Notice::kLength, policy.budget / 2) : 0s;
  for (Member& member : members) member.notice = notice && notice->members.contains(member.id) ? notice_length : 0s;
  Plan plan{policy.budget, policy.tiers.empty(), group(policy, std::move(members), usable / kShortestTier),
            notice_length};
  if (plan.automatic) {
    set_automatic_deadlines(plan.tiers, usable);
  } else {
    set_explicit_deadlines(plan.tiers, policy, usable);
  }
  plan_members(plan, usable);
  return plan;
}

}  // namespace podkeeper::shutdown
