#include "agent/control/status_line.h"

#include <fmt/core.h>

namespace podkeeper::agent {

std::string status_line(const Node& node, const NodeStatus& status) {
  std::size_t running = 0;
  std::size_t waiting = 0;
  for (const auto& [uid, pod] : node.pods()) {
    if (pod.may_have_processes()) ++running;
    if (!pod.may_have_processes() && !pod.is_retired() && !pod.completed()) ++waiting;
  }
  if (status.shutting_down)
    return running == 0 ? "Shut down; no pod starts until a cancel or a boot"
                        : "Shutting down: " + counted(running, "pod") + " left";
  std::string line = counted(running, "pod") + " running";
  if (waiting > 0) line += fmt::format(", {} waiting", waiting);
  if (const std::size_t count = status.files_in_error(); count > 0) line += "; " + counted(count, "file") + " in error";
  if (!status.removals.empty()) line += "; " + counted(status.removals.size(), "removal") + " pending";
  if (status.is_in_cluster && !status.cluster_problem.empty()) line += "; no coordinator";
  if (!status.network_problem.empty() || !status.firewalls.empty()) line += "; network problem";
  if (status.memory_pressure) line += "; memory pressure";
  if (status.disk_pressure) line += "; disk pressure";
  line += status.lock.held ? "; shutdown lock held" : "; unprotected";
  return line +
         (status.lock.problem.empty() ? " for up to " + format_duration(status.budget) : ": " + status.lock.problem);
}

}  // namespace podkeeper::agent
