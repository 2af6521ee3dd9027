// The package under real systemd and logind. A boot is slow, so each test checks a good deal.
#include "tests/guest/fixture.h"

namespace podkeeper::testing {
namespace {

const std::string kDelayLimit =
    "busctl get-property org.freedesktop.login1 /org/freedesktop/login1 org.freedesktop.login1.Manager "
    "InhibitDelayMaxUSec";
const std::string kKillAgent = "systemctl kill --kill-who=main --signal=KILL podkeeper";

class Machine : public GuestTest {
 protected:
  // Two tiers that together need more than logind's default of 5 s. The database's hook notes how far the system's own
  // shutdown has got.
  void run_two_tiers() {
    guest.write("/etc/podkeeper/manifests/classes.yaml", priority_class("database", 1000));
    guest.run(Guest::pod("db", {"linger=10000"})
                  .priority_class("database")
                  .pre_stop({"sh", "-c", "systemctl is-system-running; true"}));
    guest.run(Guest::pod("web", {"linger=6000"}).pre_stop(Guest::puppet("hook", {"quit=500"})));
    guest.await("systemctl is-system-running | grep -qE 'running|degraded'");
  }

  void expect_orderly_stop_and_return(const std::string& cause, const std::string& system_state) {
    guest.await("test $(grep -cE ' (db|web) start ' /var/journal) = 4");
    EXPECT_THAT(guest.journal().events_but_starts(),
                ElementsAre("hook exit", "web SIGTERM", "web exit", "db SIGTERM", "db exit"));
    const json::value report = guest.document("shutdown report");
    EXPECT_EQ(at_path(report, "cause").text(), cause);
    EXPECT_TRUE(at_path(report, "finished").is_true());
    EXPECT_THAT(at_path(report, "tiers.1.pods.0.containers.0.preStop.output").string(), ContainsRegex(system_state));
    EXPECT_THAT(guest.sh("podkeeper get pods"),
                ContainsRegex("AGE\ndb-guest +1/1 +Running +1 [^\n]*\nweb-guest +1/1 +Running +1 [^\n]*\n$"));
    // Nothing was left for systemd to kill, or to wait for.
    EXPECT_THAT(guest.sh("journalctl -b -1 _PID=1"),
                Not(ContainsRegex("podkeeper[-a-z]*.service: (Killing|State .* timed out|Stopping timed out)")));
  }
};

TEST_F(Machine, PowerOffWaitsForEveryTierAndThePodsAreBackAfterTheBoot) {
  guest.sh("grep -q InhibitDelayMaxSec=30 /usr/lib/systemd/logind.conf.d/unattended-upgrades-logind-maxdelay.conf");
  guest.await(kDelayLimit + " | grep -q 't 120000000'");
  guest.sh("echo 'shutdownGracePeriod: 200s' >>/etc/podkeeper/config.yaml; systemctl restart podkeeper");
  guest.await(kDelayLimit + " | grep -q 't 200000000'");
  run_two_tiers();
  EXPECT_THAT(guest.sh("systemd-inhibit --list"), ContainsRegex("podkeeper .* shutdown .* delay"));
  guest.await("systemctl status podkeeper | grep -q '2 pods running; shutdown lock held for up to 200s'");
  EXPECT_THAT(guest.sh("podkeeper doctor"),
              AllOf(Not(HasSubstr("warning")), HasSubstr("a power-off waits up to 200s")));

  guest.go_down_and_boot("systemctl poweroff");

  expect_orderly_stop_and_return("Logind", "running|degraded");
  EXPECT_THAT(guest.sh("podkeeper shutdown report"), ContainsRegex("2 pods stopped in .* of the 200s budget"));
  EXPECT_THAT(guest.sh("journalctl -b -1 -u systemd-logind"), Not(HasSubstr("inhibitor timeout")));
  EXPECT_THAT(guest.sh("journalctl -b -1 -u podkeeper -p info"), HasSubstr("db: Sent SIGTERM to container main"));
}

TEST_F(Machine, ARebootThatBypassesLogindRunsTheSamePlan) {
  run_two_tiers();
  guest.go_down_and_boot("systemctl start --no-block reboot.target");
  expect_orderly_stop_and_return("SystemStopping", "stopping");
}

TEST_F(Machine, PowerOffWithTheAgentStoppedRunsTheSamePlan) {
  run_two_tiers();
  guest.sh("systemctl stop podkeeper; test $(pgrep -c puppet) = 2");
  guest.go_down_and_boot("systemctl poweroff");
  expect_orderly_stop_and_return("UnitStopped", "stopping");
}

TEST_F(Machine, AnAgentKilledInMidShutdownComesBackUnderTheSameLock) {
  run_two_tiers();
  guest.go_down_and_boot("systemctl reboot; until grep -q 'web SIGTERM' /var/journal; do sleep 0.1; done; " +
                         kKillAgent);
  expect_orderly_stop_and_return("Logind", "running|degraded");
  EXPECT_THAT(guest.sh("journalctl -b -1 -u podkeeper"), HasSubstr("status=9/KILL"));
}

TEST_F(Machine, WhenLogindsLimitRunsOutThePlanCarriesOnInTheUnitsStop) {
  guest.write("/etc/systemd/zzz.conf", "[Login]\nInhibitDelayMaxSec=1\n");
  guest.sh("cd /etc/systemd; mkdir logind.conf.d; mv zzz.conf logind.conf.d; systemctl restart systemd-logind");
  guest.await("podkeeper doctor | grep -q 'logind.conf.d/zzz.conf overrides'");
  run_two_tiers();
  guest.go_down_and_boot("systemctl poweroff");
  expect_orderly_stop_and_return("Logind", "stopping");
}

TEST_F(Machine, LimitsHoldAndPodsOutliveRestartsAndUpgrades) {
  guest.run(Guest::pod("db").with("resources", "{requests: {cpu: 250m}, limits: {cpu: 500m, memory: 64Mi}}"));
  const std::string pid = std::to_string(guest.journal().last("db start").pid);
  const std::string score = guest.sh("awk '/MemTotal/ {print 1000 - int(1000 * 65536 / $2)}' /proc/meminfo");
  const std::string limits = "cd /sys/fs/cgroup$(cut -d: -f3 /proc/" + pid +
                             "/cgroup); cat cpu.weight cpu.max memory.max /proc/" + pid + "/oom_score_adj";

  for (const std::string& disturbance :
       {std::string{"systemctl restart podkeeper"}, kKillAgent, std::string{"systemctl daemon-reload"},
        std::string{"dpkg -i /root/podkeeper.deb"}, std::string{"systemctl restart systemd-logind"},
        std::string{"systemctl restart dbus; systemctl restart systemd-logind"}}) {
    SCOPED_TRACE(disturbance);
    guest.sh(disturbance);
    guest.await(
        "podkeeper doctor | grep -q 'a power-off waits' && test $(systemd-inhibit --list | grep -c ^podkeeper) = 1");
    EXPECT_EQ(guest.sh(limits), "10\n50000 100000\n67108864\n" + score);
  }
  EXPECT_THAT(guest.journal().events(), ElementsAre("db start"));

  const std::string modes = "stat -c %a /etc/podkeeper/config.yaml /etc/podkeeper/manifests";
  EXPECT_EQ(guest.sh(modes), "600\n700\n");
  // As an earlier release left them.
  guest.sh("chmod -R go+rX /etc/podkeeper; dpkg -i /root/podkeeper.deb");
  EXPECT_EQ(guest.sh(modes), "640\n750\n");

  guest.run(Guest::pod("greedy", {"allocate=100"}).restart("Never").with("resources", "{limits: {memory: 20Mi}}"));
  guest.await("podkeeper get pods | grep -q OOMKilled");
  EXPECT_EQ(at_path(guest.document("get pod greedy"), "status.containerStatuses.0.state.terminated.exitCode").integer(),
            137);

  guest.sh(
      "dpkg --purge podkeeper; test -f /etc/podkeeper/manifests/db.yaml; test -f /var/lib/podkeeper/shutdown.json");
  EXPECT_THAT(guest.journal().events_but_starts(), ElementsAre("db SIGTERM", "db exit"));
  EXPECT_EQ(guest.sh("pgrep -c podkeeper || true"), "0\n");
}

}  // namespace
}  // namespace podkeeper::testing
