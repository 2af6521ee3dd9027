#include "shutdown/execution.h"

namespace podkeeper::shutdown {
namespace {

// How long a member that was late already is waited for, for SIGKILL to take effect.
constexpr Duration kShortestKillWait = 100ms;

}  // namespace

Execution::Execution(Report report) : report_{std::move(report)} {
  const std::vector<Tier>& tiers = report_.plan.tiers;
  for (std::size_t tier = 0; tier < tiers.size(); ++tier) {
    for (std::size_t member = 0; member < tiers[tier].members.size(); ++member)
      places_[tiers[tier].members[member].id] = {tier, member};
  }
}

// A member that begins late, because no agent was running, still gets time to handle SIGTERM.
Instant Execution::time_for(const Member& member, Duration planned) const {
  return std::max(report_.began + planned, member.began.value() + kShortestTier);
}

Instant Execution::with_kill_wait(const Member& member, Duration planned) const {
  return std::max(report_.began + planned + kMargin / 2, time_for(member, planned) + kShortestKillWait);
}

// The agent that opened its stop window may have died before it had signalled it.
Instant Execution::unless_resumed(const Member& member, Instant planned) const {
  const Instant resumed = first_advance_.value_or(Instant{});
  return member.began < resumed ? std::max(planned, resumed + kShortestTier + kMargin / 2) : planned;
}

// When those after it begin without it. If it is due to be killed by then, the kill is given a moment to take effect.
Instant Execution::next_begins_at(const Member& member) const {
  return unless_resumed(
      member, member.may_straggle() ? time_for(member, member.deadline) : with_kill_wait(member, member.deadline));
}

// A process in uninterruptible sleep outlives SIGKILL, and must not keep the machine up.
Instant Execution::give_up_time(const Member& member) const {
  // A pod may serve on for most of its stop window, and its signal may come as late as the end of its grace.
  const Duration killed = member.began.value() - report_.began + member.grace + kShortestTier;
  return unless_resumed(member, with_kill_wait(member, std::max(member.deadline, std::min(killed, member.kill_by))));
}

std::optional<StopWindow> Execution::stop_window_of(const std::string& id) const {
  const auto [tier, index] = places_.at(id);
  const Member& member = report_.plan.tiers[tier].members[index];
  if (!member.began) return std::nullopt;
  return StopWindow{*member.began, time_for(member, member.deadline),
                    time_for(member, std::max(member.deadline, member.kill_by))};
}

void Execution::record(const std::string& id, std::vector<Trace> traces, bool stopped) {
  const auto [tier, index] = places_.at(id);
  Member& member = report_.plan.tiers[tier].members[index];
  if (member.stopped || (member.traces == traces && !stopped)) return;
  member.traces = std::move(traces);
  member.stopped = stopped;
  changed_ = true;
}

// Returns whether the next tier still has to wait.
bool Execution::open_windows(Tier& tier, Instant now, std::vector<std::string>& due) {
  const auto is_awaited = [&](const Member& member) {
    return !member.stopped && (!member.began || now < next_begins_at(member));
  };
  // In a queue, the earlier deadline goes first.
  std::map<std::string_view, Duration> heads;
  for (const Member& member : tier.members) {
    if (!is_awaited(member)) continue;
    Duration& head = heads.try_emplace(member.queue, member.deadline).first->second;
    head = std::min(head, member.deadline);
  }
  for (Member& member : tier.members) {
    if (!member.began && !member.stopped && now < report_.began + member.notice) {
      keep_earliest(wake_, report_.began + member.notice);
    } else if (const auto head = heads.find(member.queue);
               !member.began && (head == heads.end() || member.deadline <= head->second)) {
      member.began = now;
      changed_ = true;
      due.push_back(member.id);
    }
    if (member.began && is_awaited(member)) keep_earliest(wake_, next_begins_at(member));
  }
  return !heads.empty();
}

// Returns whether any may yet stop.
bool Execution::await_members(const Tier& tier, Instant now) {
  bool is_waiting = false;
  for (const Member& member : tier.members) {
    if (member.stopped || (member.began && now >= give_up_time(member))) continue;
    is_waiting = true;
    if (member.began) keep_earliest(wake_, give_up_time(member));
  }
  return is_waiting;
}

std::vector<std::string> Execution::advance(Instant now) {
  std::vector<std::string> due;
  wake_.reset();
  if (report_.ended || report_.cancelled) return due;
  if (!first_advance_) first_advance_ = now;
  bool must_wait = false;
  for (Tier& tier : report_.plan.tiers) {
    if (!tier.began && must_wait) break;
    if (!tier.began) tier.began = now;
    must_wait = !tier.ended && open_windows(tier, now, due);
    if (!tier.ended && !await_members(tier, now)) tier.ended = now;
  }
  if (now < report_.began + report_.plan.notice) keep_earliest(wake_, report_.began + report_.plan.notice);
  if (wake_) return due;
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
