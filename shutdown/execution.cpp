#include "shutdown/execution.h"

#include <algorithm>

namespace podkeeper::shutdown {
namespace {

// How long a tier that was late already waits for SIGKILL to take effect.
constexpr Duration kShortestKillWait = 100ms;

}  // namespace

Execution::Execution(Report report) : report_{std::move(report)} {
  const std::vector<Tier>& tiers = report_.plan.tiers;
  for (std::size_t tier = 0; tier < tiers.size(); ++tier) {
    for (std::size_t member = 0; member < tiers[tier].members.size(); ++member) {
      places_[tiers[tier].members[member].id] = {tier, member};
    }
  }
}

// A tier that begins late, because no agent was running, still gets its SIGTERM heard.
Instant Execution::deadline_of(const Tier& tier) const {
  return std::max(report_.began + tier.deadline, tier.began.value() + kShortestTier);
}

// A process in uninterruptible sleep outlives SIGKILL, and must not use up the time of the tiers above it.
Instant Execution::give_up_time(const Tier& tier) const {
  const Instant planned = std::max(report_.began + tier.deadline + kMargin / 2, deadline_of(tier) + kShortestKillWait);
  // The agent that began the tier may have died before it had signalled every member.
  const Instant resumed = first_advance_.value_or(Instant{});
  return tier.began < resumed ? std::max(planned, resumed + kShortestTier + kMargin / 2) : planned;
}

std::optional<Turn> Execution::turn_of(const std::string& id) const {
  const Tier& tier = report_.plan.tiers[places_.at(id).first];
  if (!tier.began) return std::nullopt;
  return Turn{*tier.began, deadline_of(tier)};
}

void Execution::record(const std::string& id, std::vector<Trace> traces, bool stopped) {
  const auto [tier, index] = places_.at(id);
  Member& member = report_.plan.tiers[tier].members[index];
  if (member.stopped || (member.traces == traces && !stopped)) return;
  member.traces = std::move(traces);
  member.stopped = stopped;
  changed_ = true;
}

std::vector<std::string> Execution::advance(Instant now) {
  std::vector<std::string> due;
  if (report_.ended || report_.cancelled) return due;
  if (!first_advance_) first_advance_ = now;
  for (Tier& tier : report_.plan.tiers) {
    if (tier.ended) continue;
    if (!tier.began) {
      tier.began = now;
      changed_ = true;
      for (const Member& member : tier.members) due.push_back(member.id);
    }
    if (!std::ranges::all_of(tier.members, &Member::stopped) && now < give_up_time(tier)) return due;
    tier.ended = now;
  }
  report_.ended = now;
  changed_ = true;
  return due;
}

std::optional<Instant> Execution::next_wake() const {
  for (const Tier& tier : report_.plan.tiers) {
    if (tier.began && !tier.ended && !report_.cancelled) return give_up_time(tier);
  }
  return std::nullopt;
}

void Execution::cancel(Instant now) {
  report_.cancelled = now;
  changed_ = true;
}

}  // namespace podkeeper::shutdown
