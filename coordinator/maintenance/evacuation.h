#pragma once

#include "coordinator/maintenance/impact.h"
#include "coordinator/model/maintenance.h"

namespace podkeeper::coordinator {

// One pass at getting a roll's `relocations` to other nodes. The ReplicaSets' pods are replaced all at once, and then
// the others go one at a time, each only while all is healthy.
class Evacuation {
 public:
  Evacuation(api::Roll& roll, std::vector<AssignedTask>& tasks, const ClusterView& view, Plan& plan)
      : roll_{roll}, tasks_{tasks}, view_{view}, plan_{plan} {}

  // `ailment` is what keeps the cluster from being healthy, if anything does. Returns what is being waited for, which
  // is nothing once all have left; or why the roll must stop.
  Result<std::string> advance(const std::string& ailment);

 private:
  Result<std::string> await_move();
  std::string await_replacements();
  void await_replacements_in(const PodSet& set, const Pods& old, std::string& awaited);
  std::string send_next();
  api::TaskReport pull_for(const Pod& pod, const std::string& node);
  void send(const Pod& pod, api::PodFate::Way way, const std::string& to);
  void record(std::string text);
  void drop(const Pod& pod);

  api::Roll& roll_;
  std::vector<AssignedTask>& tasks_;
  const ClusterView& view_;
  Plan& plan_;
};

}  // namespace podkeeper::coordinator
