// Pods that were applied with no set to replace them.
#include "tests/cluster/fixture.h"
#include "tests/support/registry.h"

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

class BarePodsImage : public KubectlTest {
 protected:
  void start_cluster() override { start("a", "insecureRegistries: ['127.0.0.1:5000']\n"); }
};

TEST_F(BarePodsImage, IsChangedInPlaceByKubectl) {
  const Registry registry;
  const ImageLayout layout;
  const auto push = [&](const std::string& tag) {
    layout.build(tag, "", "echo " + tag + " >version");
    return registry.push(layout.source(tag), "app:" + tag);
  };
  const PodBuilder web{"web", {"sh", "-c", "cat /version; exec sleep 1000"}};
  apply(PodBuilder{web}.with("image", "'" + push("1") + "'").restart("Never").grace(0s).yaml());
  node().await_output({"logs", "web"}, "1\n");
  const std::string uid = field("pod/web", ".metadata.uid");

  const std::string second = push("2");
  kubectl("set image pod/web main=" + second);
  await_field("pod/web", "..restartCount} {.status.containerStatuses[0].image", "1 " + second);
  node().await_output({"logs", "web"}, "2\n");
  EXPECT_EQ(kubectl("logs web --previous"), "1\n");
  EXPECT_EQ(field("pod/web", ".metadata.uid"), uid);
}

}  // namespace
}  // namespace podkeeper::testing
