#pragma once

#include "coordinator/maintenance/impact.h"
#include "coordinator/model/maintenance.h"

namespace podkeeper::coordinator {

// One pass at getting a roll's `relocations` to other nodes. The ReplicaSets' pods are replaced all at once, and then
// the others go one at a time, each only while all is healthy.
class Evacuation {
 public:
  Evacuation(api::Roll& roll, const ClusterView& view, Plan& plan) : roll_{roll}, view_{view}, plan_{plan} {}

  // `ailment` is what keeps the cluster from being healthy, if anything does. Returns what is being waited for, which
  // is nothing once all have left; or why the roll must stop.
  Result<std::string> advance(const std::string& ailment);

 private:
  Result<std::string> await_move();
  std::string await_replacements();
  void await_replacements_in(const PodSet& set, const Pods& old, std::string& awaited);
  void send_next();
  void record(std::string text);
  void drop(const Pod& pod);

  api::Roll& roll_;
  const ClusterView& view_;
  Plan& plan_;
};

}  // namespace podkeeper::coordinator
