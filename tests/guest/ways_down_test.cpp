// Each way in which a machine goes down and comes up again, under systemd 252 and 257. One guest goes through them all.
#include "tests/guest/fixture.h"

namespace podkeeper::testing {
namespace {

class WaysDown : public EachReleaseTest {
 protected:
  // Three tiers, of which the highest is a StatefulSet's pod. The upper two are ready 3 s after their start.
  void SetUp() override {
    const std::string slow_start = "postStart: {sleep: {seconds: 3}}";
    const std::string hook = "preStop: {" + exec_handler({"systemctl", "is-active", "podkeeper-coordinator"}) + "}";
    guest.write("/etc/podkeeper/manifests/db.yaml", Guest::pod("db")
                                                        .priority_class("system-cluster-critical")
                                                        .with("lifecycle", "{" + slow_start + ", " + hook + "}")
                                                        .in_set("StatefulSet", 1));
    guest.run(Guest::pod("api").priority(10).with("lifecycle", "{" + slow_start + "}"));
    guest.run(Guest::pod("web", {"linger=500"}));
    await_pods();
    guest.sh(": >/var/journal");
  }

  void await_pods() { guest.await("test $(podkeeper get pods | grep -c ' 1/1 *Running') = 3"); }

  // Returns the stops that came before.
  std::vector<std::string> expect_start_by_priority() {
    guest.await("test $(grep -c ' start ' /var/journal) = 3");
    const Journal journal = guest.journal();
    EXPECT_GT(journal.seconds_between("db start", "api start"), 2) << agent_log();
    EXPECT_GT(journal.seconds_between("api start", "web start"), 2) << agent_log();
    await_pods();
    guest.sh(": >/var/journal");
    return journal.events_but_starts();
  }

  void expect_order_down_and_up(const std::string& way, const std::string& cause) {
    SCOPED_TRACE(way);
    EXPECT_THAT(expect_start_by_priority(),
                ElementsAre("web SIGTERM", "web exit", "api SIGTERM", "api exit", "db SIGTERM", "db exit"));
    const json::value report = guest.document("shutdown report");
    EXPECT_EQ(at_path(report, "cause").text(), cause);
    EXPECT_TRUE(at_path(report, "finished").is_true());
    EXPECT_NE(std::exchange(last_shutdown_, at_path(report, "startTime").string()),
              at_path(report, "startTime").text());
    EXPECT_EQ(at_path(report, "tiers.2.pods.0.containers.0.preStop.output").text(), "active\n")
        << "the coordinator must outlive the pods";
  }

  void schedule_and_cancel() {
    guest.sh("shutdown -h +1; test -e /run/systemd/shutdown/scheduled; shutdown -c");
    guest.await("test ! -e /run/systemd/shutdown/scheduled");
    EXPECT_THAT(guest.sh("systemctl show -P StatusText podkeeper"), HasSubstr("3 pods running; shutdown lock held"));
    EXPECT_THAT(guest.journal().events(), ::testing::IsEmpty());
  }

  // As `shutdown -h +1` does, which cannot be given less than a minute.
  void schedule_and_wait() {
    guest.go_down_and_boot(
        "busctl call org.freedesktop.login1 /org/freedesktop/login1 org.freedesktop.login1.Manager "
        "ScheduleShutdown st poweroff $((($(date +%s) + 3) * 1000000))");
    expect_order_down_and_up("a scheduled shutdown", "Logind");
  }

  void press_the_power_button() {
    guest.press_power_button_and_boot();
    expect_order_down_and_up("the power button", "Logind");
  }

  void kexec() {
    guest.go_down_and_await_shell("kexec -l /boot/kernel --initrd=/boot/initrd --reuse-cmdline; systemctl kexec");
    expect_order_down_and_up("kexec", "Logind");
  }

  void rescue() {
    guest.sh("systemctl rescue");
    guest.await("! pgrep podkeeper");
    guest.sh("systemctl default");
    expect_order_down_and_up("rescue mode", "UnitStopped");
  }

  void reset() {
    SCOPED_TRACE("a hard reset");
    guest.sh("sync");
    guest.reset_and_boot();
    EXPECT_THAT(expect_start_by_priority(), ::testing::IsEmpty());
    EXPECT_THAT(guest.sh("podkeeper shutdown report"),
                AllOf(HasSubstr("The last stop was not a clean one"), Not(HasSubstr("pods stopped"))));
  }

  void soft_reboot() {
    const std::string read_id = "cat /proc/sys/kernel/random/boot_id";
    const std::string id = guest.sh(read_id);
    guest.go_down_and_await_shell("systemctl soft-reboot");
    expect_order_down_and_up("soft-reboot", "Logind");
    // No pod starts after this command until a boot, which the boot id does not show here.
    guest.go_down_and_await_shell("podkeeper shutdown start; systemctl soft-reboot");
    expect_order_down_and_up("soft-reboot after `podkeeper shutdown start`", "Command");
    EXPECT_EQ(guest.sh(read_id), id);
  }

 private:
  std::string agent_log() { return guest.sh("journalctl -n 60 -o short-monotonic -u 'podkeeper*'"); }

  std::string last_shutdown_;
};

TEST_P(WaysDown, EachStopsThePodsByPriorityAndStartsThemByPriority) {
  schedule_and_cancel();
  press_the_power_button();
  reset();
  schedule_and_wait();
  kexec();
  rescue();
  if (GetParam() == "debian13") soft_reboot();
}

INSTANTIATE_TEST_SUITE_P(, WaysDown, kEachRelease, release_name);

}  // namespace
}  // namespace podkeeper::testing
