#include <sys/mount.h>

#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

using Shutdown = NodeTest;

TEST_F(Shutdown, StartStopsByPriorityAndCancelStartsAgain) {
  node->start_agent();
  node->run_pod(node->pod("critical").priority_class("system-node-critical"));
  node->run_pod(node->pod("plain", {"linger=300"}));

  EXPECT_THAT(node->output({"shutdown", "start"}), HasSubstr("2 pods stopped"));
  EXPECT_THAT(node->journal().events_but_starts(),
              ElementsAre("plain SIGTERM", "plain exit", "critical SIGTERM", "critical exit"));
  EXPECT_THAT(node->leftovers(), IsEmpty());
  EXPECT_EQ(node->field("plain", "status.reason"), "Terminated");

  node->write(node->pod("late"));
  node->kill_agent();
  node->start_agent();
  EXPECT_EQ(node->field("late", "status.message"), "Pod was rejected as the node is shutting down.");
  EXPECT_THAT(node->leftovers(), IsEmpty());

  node->output({"shutdown", "cancel"});
  node->await_event("late start");
  node->await_event("plain start", 2);
  node->await_event("critical start", 2);
}

TEST_F(Shutdown, PodsThatHangEverywhereAreDeadAndOnRecordWithinTheBudget) {
  node->configure("shutdownGracePeriod: 8s\nshutdownGracePeriodCriticalPods: 4s");
  node->start_agent();
  node->run_pod(node->pod("plain", {"ignore"}).pre_stop(node->puppet("hook1", {"ignore"})));
  node->run_pod(node->pod("critical", {"ignore"})
                    .priority_class("system-cluster-critical")
                    .pre_stop(node->puppet("hook2", {"ignore"})));
  EXPECT_THAT(node->output({"shutdown", "plan"}), AllOf(HasSubstr("plain would be cut short: 4s of its 30s"),
                                                        HasSubstr("critical would be cut short: 3s")));

  node->output({"shutdown", "start"});
  node->kill_agent();

  const json::value report = node->document({"shutdown", "report"});
  EXPECT_LT(at_path(report, "durationSeconds").value().as_double(), 8);
  EXPECT_THAT(at_path(report, "tiers.0.pods.0.containers.0.killSeconds").value().as_double(), about(4));
  EXPECT_EQ(at_path(report, "tiers.1.pods.0.containers.0.exitCode").integer(), 137);
  EXPECT_THAT(node->journal().seconds_between("hook1 start", "plain SIGTERM"), about(2));
  EXPECT_THAT(node->output({"describe", "pod", "critical"}), HasSubstr("Terminated"));
  EXPECT_THAT(node->leftovers(), IsEmpty());
}

TEST_F(Shutdown, AFullDiskDelaysNoStopAndTheReportIsWrittenOnceItCanBe) {
  must(make_directories(node->state()));
  ASSERT_EQ(::mount("tmpfs", node->state().c_str(), "tmpfs", 0, "size=256k"), 0);
  node->start_agent();
  node->run_pod(node->pod("db"));
  shell("cat /dev/zero >" + node->state().native() + "/filler || true");

  EXPECT_THAT(node->cli({"shutdown", "start"}).err, HasSubstr("not on record"));
  EXPECT_EQ(node->journal().count("db exit"), 1);

  std::filesystem::remove(node->state() / "filler");
  node->await_output({"shutdown", "report"}, "1 pod stopped");
  ::umount2(node->state().c_str(), MNT_DETACH);
}

TEST_F(Shutdown, TheStopOfThePodsUnitRunsThePlanWithoutAnAgent) {
  node->start_agent();
  node->run_pod(node->pod("db").priority(1));
  node->run_pod(node->pod("web", {"linger=200"}).pre_stop(node->puppet("hook", {"quit=0"})));
  node->kill_agent();
  const Argv stop{"stop-pods", "--cgroup-root", node->cgroup_setting()};

  node->output(stop);

  EXPECT_THAT(node->journal().events_but_starts(),
              ElementsAre("hook exit", "web SIGTERM", "web exit", "db SIGTERM", "db exit"));
  const std::string report = node->output({"shutdown", "report"});
  node->output(stop);
  EXPECT_EQ(node->output({"shutdown", "report"}), report);
  node->start_agent();
  node->await_event("web start", 2);
}

TEST_F(Shutdown, TheDemoRunsAndCtrlCPrintsItsTimeline) {
  node->start_foreground(source_dir() / "manifests/examples/demo");
  for (const char* line : {"database | accepting connections", "web | ready for visitors", "batch | crunching"}) {
    await(line, [&] { return node->agent().out().find(line) != std::string::npos; });
  }

  node->agent().signal(SIGINT);

  EXPECT_EQ(node->agent().wait(), 0);
  EXPECT_THAT(node->agent().out(),
              ::testing::ContainsRegex(
                  "all data is on disk.*3 pods stopped.*batch .*SIGKILL.*web .*preStop.*database .*SIGINT"));
  EXPECT_THAT(node->agent().out(), Not(HasSubstr("\033")));
  EXPECT_THAT(node->leftovers(), IsEmpty());
}

// A real bus with a fake logind, for the faults that a real one will not show on demand.
class Logind : public NodeTest {
 protected:
  void start_bus() {
    write_text(node->path("bus.conf"), R"(<busconfig><listen>unix:path=/run/dbus/system_bus_socket</listen>
      <policy context="default"><allow user="*"/><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy>
      </busconfig>)");
    must(make_directories("/run/dbus", 0755));
    bus.emplace(Argv{"dbus-daemon", "--nofork", "--print-address", "--config-file", node->path("bus.conf")});
    await("the bus", [&] { return !bus->out().empty(); });
  }

  void start_logind(Duration reload_takes = 0s) {
    if (!bus) start_bus();
    logind.emplace(Argv{built("fake_logind"), node->path("journal"), std::to_string(reload_takes / 1ms)});
    node->await_event("logind start", ++logind_starts_);
  }

  static void add_drop_in(const std::string& name, const std::string& limit) {
    must(make_directories("/run/systemd/logind.conf.d", 0755));
    write_text("/run/systemd/logind.conf.d/" + name, "[Login]\nInhibitDelayMaxSec=" + limit + "\n");
  }

  std::string lock_warning() const { return node->cli({"shutdown", "plan"}).err; }
  void await_protection() const {
    await("a good lock", [&] { return lock_warning().empty(); });
  }

  std::optional<Process> bus;
  std::optional<Process> logind;

 private:
  int logind_starts_ = 0;
};

TEST_F(Logind, TheLockIsHeldUntilTheLastPodIsGoneAndTakenAgainAfterACancel) {
  start_logind();
  node->start_agent();
  await_protection();
  node->run_pod(node->pod("db").priority(1));
  node->run_pod(node->pod("web", {"linger=300"}));

  logind->signal(SIGUSR1);
  node->await_event("logind unlock");
  EXPECT_THAT(node->journal().events_but_starts(), ElementsAre("logind lock", "logind reload", "web SIGTERM",
                                                               "web exit", "db SIGTERM", "db exit", "logind unlock"));
  EXPECT_THAT(node->output({"shutdown", "report"}), HasSubstr("2 pods stopped"));
  EXPECT_THAT(node->cli({"shutdown", "cancel"}).err, HasSubstr("too late"));

  logind->signal(SIGUSR2);
  node->await_event("logind lock", 2);
  node->await_event("web start", 2);
}

TEST_F(Logind, ALimitThatIsAppliedLateIsPickedUpUnderTheSameLock) {
  add_drop_in("unattended-upgrades-logind-maxdelay.conf", "30");
  start_logind(3s);
  node->configure("shutdownGracePeriod: 90s");
  node->start_agent();
  EXPECT_THAT(lock_warning(), HasSubstr("logind waits 5s of the 90s budget"));
  await_protection();
  EXPECT_THAT(node->journal().events_but_starts(), ElementsAre("logind lock", "logind reload"));
}

TEST_F(Logind, AFileThatOverridesOursIsNamedAndTheLockKept) {
  add_drop_in("zzz-admin.conf", "7s");
  start_logind();
  node->start_agent();
  node->await_event("logind reload");
  node->await_output({"doctor"}, "/run/systemd/logind.conf.d/zzz-admin.conf overrides");
  EXPECT_EQ(node->journal().count("logind unlock"), 0);
}

TEST_F(Logind, ALargerLimitIsNeverLowered) {
  add_drop_in("50-admin.conf", "10min");
  start_logind();
  node->start_agent();
  await_protection();
  EXPECT_THAT(must(read_file("/run/systemd/logind.conf.d/zz-podkeeper.conf")), HasSubstr("InhibitDelayMaxSec=600\n"));
}

TEST_F(Logind, TheForegroundAgentLocksButEditsNothing) {
  start_logind();
  node->start_foreground(node->manifests());
  node->await_event("logind lock");
  EXPECT_THAT(lock_warning(), HasSubstr("raise InhibitDelayMaxSec"));
  EXPECT_FALSE(path_exists("/run/systemd"));
}

TEST_F(Logind, PodsRunWithoutItAndTheLockFollowsWhenItAndTheBusComeAndGo) {
  node->start_agent();
  node->run_pod(node->pod("db"));
  EXPECT_THAT(lock_warning(), HasSubstr("the system bus cannot be reached"));

  start_bus();
  await("the bus to be noticed", [&] { return lock_warning().find("logind gave no lock") != std::string::npos; });
  start_logind();
  node->await_event("logind lock", 1);
  start_logind();
  node->await_event("logind lock", 2);
  start_bus();
  start_logind();
  node->await_event("logind lock", 3);

  logind->signal(SIGUSR1);
  node->await_event("db SIGTERM");
}

TEST_F(Logind, ASilentOneDelaysNoPodForLong) {
  start_logind();
  logind->signal(SIGSTOP);
  node->start_agent();
  node->run_pod(node->pod("db"));
  EXPECT_THAT(lock_warning(), HasSubstr("has not answered"));
  logind->signal(SIGCONT);
  await_protection();
}

TEST_F(Logind, AnAgentKilledInMidShutdownStartsNothingAndKeepsTheDeadlines) {
  start_logind();
  node->configure("shutdownGracePeriod: 8s");
  node->start_agent();
  node->run_pod(node->pod("web", {"ignore"}).grace(4s));
  const int db = node->run_pod(node->pod("db", {"ignore"}).priority(1).grace(3s));

  logind->signal(SIGUSR1);
  const Instant began = node->await_event("web SIGTERM").time;
  node->kill_agent();
  node->write(node->pod("late"));
  node->start_agent();

  EXPECT_THAT(in_seconds(await_death(db) - began), about(7));
  EXPECT_THAT(node->journal().seconds_between("web SIGTERM", "db SIGTERM"), about(4));
  EXPECT_EQ(node->journal().count("web SIGTERM"), 1);
  EXPECT_EQ(node->journal().count("web start") + node->journal().count("late start"), 1);
}

TEST_F(Logind, AnAnnouncementFromAnybodyElseIsIgnored) {
  start_logind();
  node->start_agent();
  await_protection();
  node->run_pod(node->pod("db"));

  shell(
      R"(for name in $(dbus-send --system --print-reply=literal --dest=org.freedesktop.DBus / org.freedesktop.DBus.ListNames | grep -o ':1[.0-9]*') ''; do
             dbus-send --system --type=signal ${name:+--dest=$name} /org/freedesktop/login1 org.freedesktop.login1.Manager.PrepareForShutdown boolean:true
           done)");

  node->run_pod(node->pod("later"));
  EXPECT_EQ(node->journal().count("db SIGTERM"), 0);
}

}  // namespace
}  // namespace podkeeper::testing
