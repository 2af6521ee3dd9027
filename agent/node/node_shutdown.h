#pragma once

#include "agent/node/pod_table.h"
#include "agent/pod/network_view.h"
#include "shutdown/execution.h"

namespace podkeeper::agent {

// The node shutdown of this boot, if there has been one: its plan, and how far its pods have come.
class NodeShutdown {
 public:
  NodeShutdown(const NodeFacts& facts, PodTable& pods, const NetworkView& network)
      : facts_{facts}, pods_{pods}, network_{network} {}

  // What an earlier agent stored. The pods are restored first.
  void restore(shutdown::Report report);
  shutdown::Plan plan() const;
  // Both do nothing if they are repeated.
  void begin(shutdown::Cause cause, Moment now);
  void cancel(Instant now);
  // From its beginning until it is cancelled, which may be long after its last pod has stopped.
  bool is_under_way() const { return execution_ && !execution_->report().cancelled; }
  const shutdown::Report* report() const { return execution_ ? &execution_->report() : nullptr; }
  bool take_report_changed() { return execution_ && execution_->take_changed(); }

  // While it is under way: when the pod is to stop, once that time has come.
  std::optional<shutdown::StopWindow> stop_window_of(const Pod& pod, Instant now) const;
  void record_progress(const Pod& pod);
  // Marks dirty the pods whose time to stop has come.
  void advance(Instant now);
  std::optional<Instant> next_wake() const { return execution_ ? execution_->next_wake() : std::nullopt; }

 private:
  const NodeFacts& facts_;
  PodTable& pods_;
  const NetworkView& network_;
  std::optional<shutdown::Execution> execution_;
};

}  // namespace podkeeper::agent
