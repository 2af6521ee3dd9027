#pragma once

#include "agent/node/pod_stops.h"

namespace podkeeper::agent {

// Admits pods to the node, and keeps those that have a reason to wait.
class AdmissionQueue {
 public:
  AdmissionQueue(const NodeFacts& facts, PodTable& pods, NodeNetwork& network, const NodeShutdown& shutdown,
                 const DeclaredPods& declared, PodStops& stops, const Pressure& pressure)
      : facts_{facts},
        pods_{pods},
        network_{network},
        shutdown_{shutdown},
        declared_{declared},
        stops_{stops},
        pressure_{pressure} {}

  // A pod that is not admitted and has no reason to wait becomes an applicant, until admit_applicants().
  void update_wait_reason(Pod& pod, Moment now);
  bool is_applicant(const Pod& pod) const { return applicants_.contains(pod.uid()); }
  void admit_applicants(Moment now);
  void admit(Pod& pod, Moment now);
  void update_occupancy(Pod& pod);
  // For when the pods that wait may now fit.
  void recheck_waiting() { pods_.mark_dirty(waiting_); }

 private:
  NodeCondition condition_for(const Pod& pod) const;
  void refuse_if_unfit(Pod& pod, Moment now);

  const NodeFacts& facts_;
  PodTable& pods_;
  NodeNetwork& network_;
  const NodeShutdown& shutdown_;
  const DeclaredPods& declared_;
  PodStops& stops_;
  const Pressure& pressure_;
  std::set<std::string> waiting_;
  std::set<std::string> applicants_;
};

}  // namespace podkeeper::agent
