// Pods that were applied with no set to replace them.
#include "tests/cluster/fixture.h"

namespace podkeeper::testing {
namespace {

using BarePod = MachineTest;

TEST_F(BarePod, ComesBackAfterAnOrderlyShutdownByItsRestartPolicy) {
  start("a");
  cluster->apply(cluster->pod("db").yaml());
  cluster->apply(cluster->pod("once").restart("Never").yaml());
  cluster->apply(cluster->pod("task").restart("OnFailure").yaml());
  await_starts(3);

  node().output({"shutdown", "start"});
  node().await_status("db", "Terminated");
  cluster->apply(cluster->pod("late").spec("nodeName", "a").yaml());
  node().kill_agent();
  cluster->kill_coordinator();
  write_text(node().path("boot_id"), "another\n");
  shell("mount --bind " + node().path("boot_id").native() + " /proc/sys/kernel/random/boot_id");
  cluster->start_coordinator();
  node().start_agent();

  node().await_event("db start", 2);
  node().await_event("task start", 2);
  node().await_event("late start");
  node().await_status("db", "Running");
  EXPECT_EQ(node().field("once", "status.phase"), "Failed");
  EXPECT_EQ(cluster->journal().count("once start"), 1);
  shell("umount /proc/sys/kernel/random/boot_id");
}

}  // namespace
}  // namespace podkeeper::testing
