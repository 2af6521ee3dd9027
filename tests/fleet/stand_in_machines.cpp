#include "tests/fleet/stand_in_machines.h"

namespace podkeeper::testing {

std::string StandInMachines::setting() const {
  return "rebootCommand: [sh, -c, 'touch " + notes_.path().native() +
         "/$(cut -d- -f1 /proc/sys/kernel/random/boot_id)']\n";
}

void StandInMachines::take(RealCluster& cluster, const Argv& nodes) {
  cluster_ = &cluster;
  nodes_ = nodes;
  for (const std::string& name : nodes)
    write_text(cluster[name].boot_id = cluster[name].path("boot_id"), name + "-0\n");
}

Finished StandInMachines::serve(Process& command, Duration timeout) {
  const auto is_over = [&] {
    for (const std::string& name : nodes_) {
      if (std::filesystem::remove(notes_ / name)) reboot(name);
    }
    return command.has_exited();
  };
  await("the command to end", is_over, timeout);
  return {command.wait(), command.out(), command.err()};
}

void StandInMachines::reboot(const std::string& name) {
  const Instant began = monotonic_now();
  RealNode& node = (*cluster_)[name];
  node.output({"shutdown", "start"});
  node.kill_agent();
  node.cgroup().kill();
  await("the processes of " + name + " to end", [&] { return !node.cgroup().populated(); });
  power_off(name);
  rebooted_.push_back(name);
  write_text(node.boot_id, name + "-" + std::to_string(rebooted_.size()) + "\n");
  if (power_on(name)) node.start_agent();
  time_in_reboots_ += monotonic_now() - began;
}

}  // namespace podkeeper::testing
