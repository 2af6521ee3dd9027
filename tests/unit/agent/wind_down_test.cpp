#include "agent/wind_down.h"

#include <gtest/gtest.h>

namespace podkeeper::agent {
namespace {

constexpr Instant kShutdownBegan{1h};
constexpr Instant kLastStop = kShutdownBegan + 10s;
const shutdown::Report kFinishedShutdown{.began = kShutdownBegan, .plan = {.budget = 30s}, .ended = kLastStop};

TEST(WindDown, ADeadDiskDelaysTheLockByTwoSeconds) {
  WindDownState state{.finished_shutdown = &kFinishedShutdown};
  const WindDownStep first = next_wind_down_step(state, kLastStop);
  EXPECT_TRUE(first.logs_shutdown_end && !first.releases_lock);
  EXPECT_EQ(first.wake, kLastStop + 2s);

  state.flush_deadline = first.flush_deadline;
  const WindDownStep second = next_wind_down_step(state, kLastStop + 2s);
  EXPECT_TRUE(second.releases_lock && !second.logs_shutdown_end && !second.exits);
}

TEST(WindDown, TheClusterIsNotAwaitedBeyondTheBudget) {
  const WindDownState state{
      .finished_shutdown = &kFinishedShutdown, .is_flushed = true, .cluster_needs_until = Instant::max()};
  EXPECT_EQ(next_wind_down_step(state, kLastStop).wake, kShutdownBegan + 30s);
}

TEST(WindDown, TheNetworkIsRemovedBeforeTheExit) {
  WindDownState state{.wants_exit = true, .is_flushed = true, .may_remove_network = true};
  EXPECT_TRUE(next_wind_down_step(state, kLastStop).removes_network);
  state.may_remove_network = false;
  state.is_removing_network = true;
  EXPECT_FALSE(next_wind_down_step(state, kLastStop).exits);
  state.is_removing_network = false;
  EXPECT_TRUE(next_wind_down_step(state, kLastStop).exits);
}

}  // namespace

}  // namespace podkeeper::agent
