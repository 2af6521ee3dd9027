// How a roll begins and ends. roll.cpp is its controller.
#pragma once

#include "coordinator/model/maintenance.h"

namespace podkeeper::coordinator {

// Unless the answer has a refusal, or the request is a dry run, the plan begins the roll.
api::RollAnswer request_roll(const api::RollRequest& request, const ClusterView& view, Plan& plan);
// A roll that has stopped can be cancelled too, and is then no longer a problem in the status.
Result<void> cancel_roll(const ClusterView& view, Plan& plan);

// The plan cancels the move that the roll waits for. The caller stores the roll, without any task.
void end_roll(api::Roll& roll, api::Roll::Phase phase, std::string why, const ClusterView& view, Plan& plan);
// The nodes whose turn has yet to end.
std::set<std::string> nodes_ahead_in(const api::Roll& roll);

struct Ailment {
  std::string subject;  // As in Roll::excused.
  std::string awaited;  // Ends the sentence "waiting for ...".
};

// The nodes that are not Ready, and the workloads that are not available.
std::vector<Ailment> ailments_of(const ClusterView& view, Plan& plan);

}  // namespace podkeeper::coordinator
