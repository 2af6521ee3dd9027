// Boots, as the agent sees them: its processes are gone, and the kernel has another boot id.
#include "base/os/host.h"
#include "base/os/unix_socket.h"
#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

class Boot : public NodeTest {
 protected:
  void TearDown() override {
    NodeTest::TearDown();
    if (node) run({"umount", "--lazy", "/proc/sys/kernel/random/boot_id"});
  }

  void cut_power() {
    if (!node->agent().has_exited()) node->kill_agent();
    node->cgroup().kill();
    await("every process to die", [&] { return !node->cgroup().populated(); });
    // The coordinator of `podkeeper run` dies with its parent.
    await("the coordinator to die", [&] { return !connect_unix(node->state() / "coordinator.sock"); });
    write_text(node->path("boot_id"), "boot-" + std::to_string(++boots_) + "\n");
    if (boots_ == 1) shell("mount --bind " + node->path("boot_id").native() + " /proc/sys/kernel/random/boot_id");
    std::filesystem::remove(node->path("ready"));
  }
  void await_boot_record() const {
    await("the boot to be on record",
          [&] { return read_file(node->state() / "boot.json").value_or("").find(boot_id()) != std::string::npos; });
  }

  // It is ready once the test says so.
  PodBuilder database() const {
    return node->pod("db")
        .priority_class("system-cluster-critical")
        .with("readinessProbe",
              "{periodSeconds: 1, exec: {command: [test, -e, " + node->path("ready").native() + "]}}");
  }
  void expect_web_to_wait_for_database(int count) const {
    node->await_event("db start", count);
    node->await_status("web", "AwaitingHigherPriority");
    EXPECT_EQ(node->journal().count("web start"), count - 1);
    const Instant ready_at = monotonic_now();
    write_text(node->path("ready"), "");
    EXPECT_LT(node->await_event("web start", count).time, ready_at + 20s) << "it has waited for the time-out";
  }
  void go_through_each_start_up(const std::string& manifest) {
    write_text(node->manifests() / "db.yaml", manifest);
    node->write(node->pod("web"));
    node->start_foreground(node->manifests());
    expect_web_to_wait_for_database(1);

    node->output({"shutdown", "start"});
    std::filesystem::remove(node->path("ready"));
    node->output({"shutdown", "cancel"});
    expect_web_to_wait_for_database(2);

    node->output({"shutdown", "start"});
    cut_power();
    node->start_foreground(node->manifests());
    expect_web_to_wait_for_database(3);

    cut_power();
    node->start_foreground(node->manifests());
    expect_web_to_wait_for_database(4);
  }

 private:
  int boots_ = 0;
};

TEST_F(Boot, APodOfTheDirectoryIsReadyBeforeALowerPriorityStarts) { go_through_each_start_up(database().yaml()); }

TEST_F(Boot, SoIsAStatefulSetsPod) { go_through_each_start_up(database().in_set("StatefulSet", 1)); }

TEST_F(Boot, AnUpgradeFromAReleaseThatKeptNoRecordOfBootsIsNone) {
  node->start_agent();
  node->run_pod(database());
  await_boot_record();
  node->kill_agent();
  std::filesystem::remove(node->state() / "boot.json");
  node->write(node->pod("web"));

  node->start_agent();

  node->await_event("web start");
  EXPECT_THAT(node->output({"describe", "pod", "web"}), Not(HasSubstr("AwaitingHigherPriority")));
}

TEST_F(Boot, AfterAPowerCutTheReportSaysSoInsteadOfShowingAnOlderShutdown) {
  node->start_agent();
  node->run_pod(node->pod("db"));
  node->output({"shutdown", "start"});
  cut_power();
  node->start_agent();
  await_boot_record();
  EXPECT_THAT(node->output({"shutdown", "report"}), AllOf(HasSubstr("1 pod stopped"), Not(HasSubstr("clean"))));

  cut_power();

  const auto says_unclean = AllOf(HasSubstr("The last stop was not a clean one"), Not(HasSubstr("pod stopped")));
  EXPECT_THAT(node->output({"shutdown", "report"}), says_unclean) << "with no agent yet";
  for (int agents = 0; agents < 2; ++agents) {
    node->start_agent();
    await_boot_record();
    EXPECT_THAT(node->output({"shutdown", "report"}), says_unclean);
    node->kill_agent();
  }
  EXPECT_EQ(at_path(node->document({"shutdown", "report"}), "cause").text(), "Unclean");

  node->start_agent();
  node->await_status("db", "Running");
  node->output({"shutdown", "start"});
  EXPECT_THAT(node->output({"shutdown", "report"}), AllOf(HasSubstr("1 pod stopped"), Not(HasSubstr("clean"))));
}

TEST_F(Boot, AShutdownThatThePowerCutInterruptedIsShownAsFarAsItGot) {
  node->start_agent();
  node->run_pod(node->pod("db", {"ignore"}));
  const Process command{node->command({"shutdown", "start"})};
  await("the shutdown to be on record", [&] { return node->cli({"shutdown", "report"}).code == 0; });
  cut_power();
  EXPECT_THAT(node->output({"shutdown", "report"}),
              AllOf(HasSubstr("not a clean one"), HasSubstr("0 of 1 pod stopped")));
}

TEST_F(Boot, StoppingThePodsUnitWithNoPodRunningIsClean) {
  node->start_agent();
  await_boot_record();
  node->kill_agent();
  node->output({"stop-pods", "--cgroup-root", node->cgroup_setting()});
  cut_power();
  EXPECT_THAT(node->cli({"shutdown", "report"}).err, HasSubstr("no shutdown has been recorded"));
}

}  // namespace
}  // namespace podkeeper::testing
