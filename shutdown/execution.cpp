#include "shutdown/execution.h"

#include <algorithm>

namespace podkeeper::shutdown {
namespace {

// How long a member that was late already is waited for, for SIGKILL to take effect.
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

// One that begins late, because no agent was running, still gets its SIGTERM heard.
Instant Execution::deadline_of(const Member& member) const {
  return std::max(report_.began + member.deadline, member.began.value() + kShortestTier);
}

// A process in uninterruptible sleep outlives SIGKILL, and must not use up the time of those after it.
Instant Execution::give_up_time(const Member& member) const {
  const Instant planned =
      std::max(report_.began + member.deadline + kMargin / 2, deadline_of(member) + kShortestKillWait);
  // The agent that began its turn may have died before it had signalled it.
  const Instant resumed = first_advance_.value_or(Instant{});
  return member.began < resumed ? std::max(planned, resumed + kShortestTier + kMargin / 2) : planned;
}

std::optional<Turn> Execution::turn_of(const std::string& id) const {
  const auto [tier, index] = places_.at(id);
  const Member& member = report_.plan.tiers[tier].members[index];
  if (!member.began) return std::nullopt;
  return Turn{*member.began, deadline_of(member)};
}

void Execution::record(const std::string& id, std::vector<Trace> traces, bool stopped) {
  const auto [tier, index] = places_.at(id);
  Member& member = report_.plan.tiers[tier].members[index];
  if (member.stopped || (member.traces == traces && !stopped)) return;
  member.traces = std::move(traces);
  member.stopped = stopped;
  changed_ = true;
}

void Execution::begin_turns(Tier& tier, Instant now, std::vector<std::string>& due) {
  const auto is_awaited = [&](const Member& member) {
    return !member.stopped && (!member.began || now < give_up_time(member));
  };
  // In a queue, the earlier deadline goes first.
  std::map<std::string_view, Duration> heads;
  for (const Member& member : tier.members) {
    if (!is_awaited(member)) continue;
    Duration& head = heads.try_emplace(member.queue, member.deadline).first->second;
    head = std::min(head, member.deadline);
  }
  for (Member& member : tier.members) {
    if (const auto head = heads.find(member.queue);
        !member.began && (head == heads.end() || member.deadline <= head->second)) {
      member.began = now;
      changed_ = true;
      due.push_back(member.id);
    }
    if (member.began && is_awaited(member)) keep_earliest(wake_, give_up_time(member));
  }
}

std::vector<std::string> Execution::advance(Instant now) {
  std::vector<std::string> due;
  wake_.reset();
  if (report_.ended || report_.cancelled) return due;
  if (!first_advance_) first_advance_ = now;
  for (Tier& tier : report_.plan.tiers) {
    if (tier.ended) continue;
    if (!tier.began) tier.began = now;
    begin_turns(tier, now, due);
    if (wake_) return due;
    tier.ended = now;
  }
  report_.ended = now;
  changed_ = true;
  return due;
}

void Execution::cancel(Instant now) {
  report_.cancelled = now;
  wake_.reset();
  changed_ = true;
}

}  // namespace podkeeper::shutdown
