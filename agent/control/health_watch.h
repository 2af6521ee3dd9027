#pragma once

#include "agent/control/control.h"
#include "agent/runners/disk_reading.h"
#include "agent/settings/node_facts.h"
#include "api/node/health.h"
#include "base/loop/event_loop.h"
#include "base/loop/inotify.h"

namespace podkeeper::agent {

// Works out what the node tells the coordinator for `podkeeper status`.
class HealthWatch {
 public:
  // `on_change` is called when a reboot becomes due, so that one which is asked for right after an upgrade is not
  // skipped.
  HealthWatch(EventLoop& loop, const NodeFacts& facts, Callback on_change);

  void observe(const DiskReading& disk) { disk_ = disk; }
  api::NodeHealth health(const NodeStatus& status) const;

 private:
  void add_disk_findings(const NodeStatus& status, std::vector<api::Finding>& findings) const;

  const NodeFacts& facts_;
  DiskReading disk_;
  std::optional<WallTime> etcd_certificate_expires_;
  std::optional<Inotify> run_changes_;
  std::optional<FdWatch> run_watch_;
};

}  // namespace podkeeper::agent
