#pragma once

#include "agent/lifecycle/probing.h"
#include "agent/node/admission_queue.h"
#include "agent/node/assigned_pods.h"
#include "agent/node/evictor.h"
#include "agent/node/launch_queue.h"
#include "agent/node/start_order.h"
#include "agent/pod/histogram.h"

namespace podkeeper::agent {

// Decides for all the pods of one node. Facts go in, and step() says what to do about them. Each part owns its state,
// and uses only parts declared above it; Node orders their steps. A fact for a single part goes straight to that part.
// No I/O and no clock: the simulator runs this very code.
class Node {
 public:
  Node(NodeFacts facts, std::function<std::string()> new_uid);
  Node(const Node&) = delete;

  // What an earlier agent stored: each pod, and then the history.
  void restore(PodRecord record, Moment now);
  void restore(const shutdown::History& history, Moment now);
  bool is_adopting() const;
  // Until this call, which says that the declarations are complete, no pod is started or removed.
  void open(Moment now);

  // Does nothing unless a shutdown is under way.
  void cancel_shutdown(Instant now);
  void assign(const api::Assignments& assignments, Moment now);
  void shim_reported(const std::string& uid, const runtime::ShimReport& report, Moment now);
  void shim_gone(const std::string& uid, Moment now);
  void shim_failed(const std::string& uid, const Error& error, Moment now);
  void pod_saved(const std::string& uid, std::int64_t revision, const Result<void>& result, Moment now);
  // False if it calls for no step.
  bool probe_finished(const std::string& uid, const RunProbe& probe, const ProbeResult& result, Moment now);
  void volumes_synced(const std::string& uid, const Result<void>& result, Moment now);
  // The pod has to be left out of the reports.
  void report_too_large(const std::string& uid);
  void network_applied(std::int64_t revision, const runtime::NetworkReport& report);
  void observe_levels(const Levels& levels, Instant now);
  // Takes the address, the host's name, its name files, its capacity and the limit on pids. False if no step is needed.
  bool observe_host(const NodeFacts& found);

  Actions step(Moment now);
  std::optional<Instant> next_wake() const;

  const NodeFacts& facts() const { return facts_; }
  // Counts the changes to what the node's status says of the host.
  std::int64_t host_revision() const { return host_revision_; }
  const PodTimings& timings() const { return timings_; }
  const PodTable& pods() const { return pods_; }
  DeclaredPods& declared() { return declared_; }
  AssignedPods& assigned() { return assigned_; }
  EndpointRemovals& removals() { return removals_; }
  NodeImages& images() { return images_; }
  NodeShutdown& shutdown() { return shutdown_; }
  const NodeShutdown& shutdown() const { return shutdown_; }
  StartOrder& start_order() { return start_order_; }
  NodeNetwork& network() { return network_; }
  const NodeNetwork& network() const { return network_; }
  Evictor& evictor() { return evictor_; }
  const Evictor& evictor() const { return evictor_; }

 private:
  void advance(Pod& pod, Moment now, Actions& actions);
  void record_timings(Pod& pod, Instant now);

  NodeFacts facts_;
  std::int64_t host_revision_ = 0;
  PodTimings timings_;
  PodTable pods_{facts_};
  NodeNetwork network_{facts_, pods_};
  NodeShutdown shutdown_{facts_, pods_, network_.view()};
  DeclaredPods declared_;
  AssignedPods assigned_{pods_};
  EndpointRemovals removals_{pods_, network_, shutdown_};
  PodStops stops_{pods_, network_.view(), shutdown_, declared_, removals_};
  NodeImages images_{pods_, shutdown_, declared_};
  Evictor evictor_{facts_, pods_, shutdown_, declared_, stops_, images_};
  AdmissionQueue admission_{facts_, pods_, network_, shutdown_, declared_, stops_, evictor_.pressure()};
  StartOrder start_order_{facts_, pods_, shutdown_, network_, declared_};
  LaunchQueue launches_;
};

}  // namespace podkeeper::agent
