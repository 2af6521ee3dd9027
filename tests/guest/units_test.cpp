// How the three units and the rest of systemd act on each other, under systemd 252 and 257.
#include "tests/guest/fixture.h"

namespace podkeeper::testing {
namespace {

class Units : public EachReleaseTest {
 protected:
  void SetUp() override {
    guest.run(Guest::pod("db")
                  .metadata("namespace", "shop")
                  .pre_stop({"sh", "-c", "sleep 1; systemctl is-active podkeeper-coordinator"}));
  }

  std::string pid_of(const std::string& unit) { return guest.sh("systemctl show -P MainPID " + unit); }

  void crash_agent(const std::string& signal) {
    guest.sh("pid=$(systemctl show -P MainPID podkeeper); echo $pid >/run/old; kill -" + signal + " $pid");
    guest.await("test $(systemctl show -P MainPID podkeeper) != $(</run/old) && systemctl is-active podkeeper");
  }

  void expect_coordinator_to_follow_all_but_a_crash() {
    const std::string first = pid_of("podkeeper-coordinator");
    ASSERT_NE(first, "0\n");
    crash_agent("KILL");
    crash_agent("ABRT");
    guest.sh("systemctl isolate graphical.target");
    EXPECT_EQ(pid_of("podkeeper-coordinator"), first);

    for (const std::string restart : {"systemctl restart podkeeper", "dpkg -i /root/podkeeper.deb"}) {
      const std::string agent = pid_of("podkeeper");
      const std::string coordinator = pid_of("podkeeper-coordinator");
      guest.sh(restart + "; podkeeper get nodes");
      EXPECT_NE(pid_of("podkeeper"), agent) << restart;
      EXPECT_NE(pid_of("podkeeper-coordinator"), coordinator) << restart;
    }
    guest.sh("systemctl stop podkeeper");
    guest.await("test $(systemctl show -P ActiveState podkeeper-coordinator) = inactive");
    guest.sh("systemctl start podkeeper; systemctl is-active podkeeper-coordinator");
    EXPECT_THAT(guest.journal().events(), ElementsAre("db start"));
  }

  void expect_fields_in_the_journal() {
    guest.write("/etc/podkeeper/manifests/odd.yaml", PodBuilder{"odd", {"/%s%n\nPOD_NAME=db"}}.restart("Never").yaml());
    guest.await("journalctl -p warning POD_NAME=odd POD_NAMESPACE=default | grep -F '/%s%n'");
    EXPECT_EQ(
        guest.sh("journalctl -o cat -u podkeeper -t podkeeper POD_NAME=db POD_NAMESPACE=shop EVENT_REASON=Started"),
        "shop/db: Started container main\n");
    EXPECT_THAT(guest.sh("journalctl POD_NAME=db; rm /etc/podkeeper/manifests/odd.yaml"), Not(HasSubstr("odd")));
  }

  void expect_too_long_a_budget_to_be_reported() {
    const auto reports = [&](const std::string& target) {
      return HasSubstr("systemd gives up on " + target + ".target after 1800s");
    };
    const auto raise_timeout = [&](const std::string& target) {
      guest.sh("folder=/run/systemd/system/" + target + ".target.d; mkdir $folder; " +
               R"(printf '[Unit]\nJobTimeoutSec=1h\n' >$folder/long.conf; systemctl daemon-reload)");
    };
    EXPECT_THAT(guest.sh("podkeeper doctor"), Not(HasSubstr("gives up")));
    guest.sh("echo 'shutdownGracePeriod: 31m' >>/etc/podkeeper/config.yaml; systemctl restart podkeeper");
    guest.await("journalctl -u podkeeper -p warning | grep 'gives up on poweroff.target'");
    EXPECT_THAT(guest.sh("podkeeper doctor || true"), reports("poweroff"));
    raise_timeout("poweroff");
    EXPECT_THAT(guest.sh("podkeeper shutdown plan"), reports("reboot"));
    raise_timeout("reboot");
    EXPECT_THAT(guest.sh("podkeeper shutdown plan"), Not(HasSubstr("gives up")));
  }

  // A reader among the shims makes theirs the cgroup that reclaims the most, which is the one that systemd-oomd picks.
  void expect_oomd_to_spare_the_shims() {
    guest.sh(R"(printf '[OOM]\nDefaultMemoryPressureDurationSec=1s\n' >/etc/systemd/oomd.conf
      systemctl start systemd-oomd
      systemctl set-property --runtime podkeeper-pods ManagedOOMMemoryPressure=kill ManagedOOMMemoryPressureLimit=1%
      cd /sys/fs/cgroup/system.slice/podkeeper-pods.service/shims
      pgrep podkeeper-shim >/run/shims; echo 4M >memory.high
      (echo 0 >cgroup.procs; while [[ ! -e /run/enough ]]; do cat /boot/kernel; done) &>/dev/null &)");
    guest.await("journalctl -u systemd-oomd | grep 'Killed /'");
    EXPECT_THAT(guest.sh("touch /run/enough; systemctl stop systemd-oomd; journalctl -u systemd-oomd -g 'Killed /'"),
                AllOf(HasSubstr(".main due to memory pressure"), Not(HasSubstr("/shims"))));
    guest.sh(
        "echo max >/sys/fs/cgroup/system.slice/podkeeper-pods.service/shims/memory.high; kill -0 $(head -1 "
        "/run/shims)");
    guest.await("test $(grep -c ' db start ' /var/journal) -ge 2 && podkeeper get pods -n shop | grep Running");
  }

  void boot_with_a_coordinator_that_never_starts() {
    guest.go_down_and_boot(R"(folder=/etc/systemd/system/podkeeper-coordinator.service.d; mkdir $folder
      printf '[Service]\nExecStartPre=sleep infinity\nTimeoutStartSec=infinity\n' >$folder/slow.conf
      : >/var/journal; systemctl start --no-block reboot.target)");
    const json::value report = guest.document("shutdown report");
    EXPECT_EQ(at_path(report, "cause").text(), "SystemStopping");
    EXPECT_EQ(at_path(report, "tiers.0.pods.0.containers.0.preStop.output").text(), "active\n");
    guest.await("grep ' db start ' /var/journal && systemctl is-active podkeeper");
    // The agent's unit is active only once it has given up on the coordinator.
    const std::chrono::microseconds active{
        std::stoll(guest.sh("systemctl show -P ActiveEnterTimestampMonotonic podkeeper"))};
    EXPECT_LT(guest.journal().last("db start").time, Instant{active});
    crash_agent("KILL");
    EXPECT_EQ(guest.sh("systemctl show -P SubState podkeeper-coordinator"), "start-pre\n");
  }
};

TEST_P(Units, TheCoordinatorTheJournalAndOomdKeepToTheirParts) {
  expect_coordinator_to_follow_all_but_a_crash();
  expect_fields_in_the_journal();
  expect_too_long_a_budget_to_be_reported();
  expect_oomd_to_spare_the_shims();
  boot_with_a_coordinator_that_never_starts();
}

INSTANTIATE_TEST_SUITE_P(, Units, kEachRelease, release_name);

}  // namespace
}  // namespace podkeeper::testing
