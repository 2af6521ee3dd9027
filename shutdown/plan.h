// Who stops when: tiers by priority, each with the latest time at which the next one begins.
#pragma once

#include <algorithm>
#include <cstdint>
#include <ranges>
#include <set>
#include <vector>

#include "base/time.h"

namespace podkeeper::shutdown {

// No tier is cut below the time between SIGTERM and SIGKILL.
inline constexpr Duration kShortestTier = 2s;
// Kept free at the end of the budget, for the last kill and for writing down what happened.
inline constexpr Duration kMargin = 1s;
inline constexpr Duration kSmallestBudget = kShortestTier + kMargin;

struct TierSetting {
  std::int64_t priority = 0;
  Duration period{};
};

struct Policy {
  Duration budget = 120s;
  std::vector<TierSetting> tiers;  // Lowest priority first. None: the automatic plan.
};

// The machine serves on for a while after a shutdown has begun, so that outside load balancers can leave it first.
struct Notice {
  static constexpr Duration kLength = 10s;  // Or half of a shorter budget.

  std::set<std::string> members;  // The ids of those that must serve on with it, as far as their time allows.
};

// How one container of a member stopped.
struct Trace {
  std::string container;
  std::string signal;
  std::optional<Instant> hook_began;
  std::optional<Instant> hook_ended;
  std::optional<int> hook_exit_code;
  std::string hook_output;
  std::optional<Instant> signalled;
  std::optional<Instant> killed;
  std::optional<Instant> exited;
  std::optional<int> exit_code;

  bool operator==(const Trace&) const = default;

  static void fields(auto& self, auto visit) {
    visit("container", self.container);
    visit("signal", self.signal);
    visit("hookBegan", self.hook_began);
    visit("hookEnded", self.hook_ended);
    visit("hookExitCode", self.hook_exit_code);
    visit("hookOutput", self.hook_output);
    visit("signalled", self.signalled);
    visit("killed", self.killed);
    visit("exited", self.exited);
    visit("exitCode", self.exit_code);
  }
};

struct Member {
  std::string id;
  std::string name;
  std::int64_t priority = 0;
  Duration grace{};
  bool has_hook = false;

  std::string queue;  // Members of a tier that name the same one stop one at a time, the highest ordinal first.
  std::int64_t ordinal = 0;
  bool is_of_a_set = false;  // The coordinator replaces it, perhaps on this node.
  bool stops_last = false;   // It serves the others of its priority, and so has a tier after theirs.

  Duration notice{};  // It does not begin to stop any sooner.
  // The end of its stop window, when those after it begin: its tier's deadline, unless others follow in its queue.
  Duration deadline{};
  // When it is killed, even with grace left: at the end of the budget, or at the deadline of an explicit tier.
  Duration kill_by{};
  Duration worst_start{};  // If all before it take as long as they may,
  Duration assured{};      // and the time that it then has.

  std::optional<Instant> began;
  std::vector<Trace> traces;
  bool stopped = false;

  bool cut_short() const { return assured < grace; }
  bool was_killed() const {
    return std::ranges::any_of(traces, [](const Trace& trace) { return trace.killed.has_value(); });
  }
  // A hook that uses up the grace period is followed by SIGTERM and the usual wait.
  Duration longest_stop() const { return has_hook ? grace + kShortestTier : std::max(grace, kShortestTier); }
  Duration worst_end() const { return std::min(worst_start + longest_stop(), std::max(deadline, kill_by)); }
  // Whether it may still be stopping when those after it begin.
  bool may_straggle() const { return worst_end() > deadline; }

  static void fields(auto& self, auto visit) {
    visit("id", self.id);
    visit("name", self.name);
    visit("priority", self.priority);
    visit("grace", self.grace);
    visit("hasHook", self.has_hook);
    visit("queue", self.queue);
    visit("ordinal", self.ordinal);
    visit("isOfASet", self.is_of_a_set);
    visit("stopsLast", self.stops_last);
    visit("deadline", self.deadline);
    visit("notice", self.notice);
    visit("killBy", self.kill_by);
    visit("worstStart", self.worst_start);
    visit("assured", self.assured);
    visit("began", self.began);
    visit("traces", self.traces);
    visit("stopped", self.stopped);
  }
};

// Durations count from the start of the shutdown.
struct Tier {
  std::vector<Member> members;  // Lowest priority first; never empty.
  Duration deadline{};          // Fixed, so whatever lower tiers leave unused falls to this one.
  Duration worst_start{};       // When it runs if every pod takes as long as it may.
  Duration worst_end{};         // That of its last straggler, so it may be later than the deadline.

  std::optional<Instant> began;
  std::optional<Instant> ended;

  static void fields(auto& self, auto visit) {
    visit("members", self.members);
    visit("deadline", self.deadline);
    visit("worstStart", self.worst_start);
    visit("worstEnd", self.worst_end);
    visit("began", self.began);
    visit("ended", self.ended);
  }
};

struct Plan {
  Duration budget{};
  bool automatic = true;
  std::vector<Tier> tiers;
  Duration notice{};  // The shutdown does not end any sooner.

  auto members() const { return tiers | std::views::transform(&Tier::members) | std::views::join; }

  static void fields(auto& self, auto visit) {
    visit("budget", self.budget);
    visit("automatic", self.automatic);
    visit("tiers", self.tiers);
    visit("notice", self.notice);
  }
};

Plan make_plan(const Policy& policy, std::vector<Member> members, const std::optional<Notice>& notice = std::nullopt);

}  // namespace podkeeper::shutdown
