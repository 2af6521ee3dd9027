#pragma once

#include <optional>

#include "shutdown/report.h"

namespace podkeeper::agent {

struct WindDownState {
  const shutdown::Report* finished_shutdown = nullptr;  // Set once its last pod has stopped.
  bool wants_exit = false;                              // The agent is to exit, and has no more pods to stop.
  Instant agent_started;
  std::optional<Instant> flush_deadline;  // From the last step.
  Instant last_write;
  bool is_flushed = false;
  Instant cluster_needs_until;      // For volumes to be synced, and for other nodes to take the pods over.
  bool may_remove_network = false;  // Its removal has not been asked for yet, and no running pod needs it.
  bool is_removing_network = false;
};

struct WindDownStep {
  std::optional<Instant> flush_deadline;
  std::optional<Instant> wake;
  bool logs_shutdown_end = false;
  bool releases_lock = false;
  bool removes_network = false;
  bool exits = false;
};

// Once the last pod has stopped, or the agent is to leave the pods running, it waits for the disk and the coordinator.
// Then it releases the shutdown lock, and exits if it is to.
WindDownStep next_wind_down_step(const WindDownState& state, Instant now);

}  // namespace podkeeper::agent
