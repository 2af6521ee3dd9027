#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

class Termination : public RunningNodeTest {
 protected:
  std::string stop_with_http_hook(const std::string& name, const std::string& http_get) {
    node->run_pod(node->pod(name)
                      .with("ports", "[{name: admin, containerPort: 8080}]")
                      .with("lifecycle", "{preStop: {httpGet: " + http_get + "}}"));
    node->remove(name);
    node->await_status(name, "");
    EXPECT_EQ(node->journal().count(name + " SIGTERM"), 1);
    return node->output({"describe", "pod", name});
  }
};

TEST_F(Termination, RemovalAndEditBothGiveTheHookTheSignalAndTheGrace) {
  PodBuilder db = node->pod("db", {"linger=700"}).pre_stop(node->puppet("hook", {"quit=100"}));
  node->run_pod(db);

  node->write(db.version(2));
  node->await_event("db start", 2);
  node->remove("db");
  await_nothing_left();

  EXPECT_THAT(node->journal().events(), ElementsAre("db start", "hook start", "hook exit", "db SIGTERM", "db exit",
                                                    "db start", "hook start", "hook exit", "db SIGTERM", "db exit"));
}

TEST_F(Termination, AnEndlessHookAndAnIgnoredSignalTakeTheGracePlusTwoSeconds) {
  const int pid = node->run_pod(node->pod("db", {"ignore"}).grace(3s).pre_stop(node->puppet("hook", {"ignore"})));

  node->remove("db");
  const Instant died = await_death(pid);

  const Journal journal = node->journal();
  EXPECT_THAT(journal.seconds_between("hook start", "db SIGTERM"), about(3));
  EXPECT_THAT(in_seconds(died - journal.last("db SIGTERM").time), about(2));
  await_nothing_left();
}

TEST_F(Termination, ASleepHookDelaysTheChosenSignal) {
  node->run_pod(node->pod("db").with("lifecycle", "{stopSignal: SIGQUIT, preStop: {sleep: {seconds: 1}}}"));
  const Instant removed = monotonic_now();
  node->remove("db");
  EXPECT_THAT(in_seconds(node->await_event("db SIGQUIT").time - removed), about(1.25));
}

TEST_F(Termination, AHooksOutputAndExitCodeOutliveThePod) {
  node->run_pod(
      node->pod("db").with("env", "[{name: WHO, value: db}]").pre_stop(sh("echo cannot drain $WHO >&2; exit 3")));
  node->remove("db");
  node->await_status("db", "");

  EXPECT_THAT(node->output({"describe", "pod", "db"}),
              AllOf(HasSubstr("Removed"), HasSubstr("FailedPreStopHook"), HasSubstr("Exited with code 3"),
                    HasSubstr("cannot drain db")));
  node->kill_agent();
  EXPECT_THAT(node->output({"describe", "pod", "db"}), HasSubstr("cannot drain db"));
}

TEST_F(Termination, AnEditLeavesTheOldVersionsHookAndLogReadable) {
  node->run_pod(PodBuilder{"db", sh("echo old words; exec sleep 1000")}.pre_stop(sh("echo cannot drain; exit 3")));
  node->await_output({"logs", "db"}, "old words");
  node->write(node->pod("db"));
  node->await_event("db start");
  node->await_output({"describe", "pod", "db"}, "Version Before");
  EXPECT_THAT(node->output({"describe", "pod", "db"}), HasSubstr("exited with code 3: cannot drain"));
  EXPECT_EQ(node->output({"logs", "--previous", "db"}), "old words\n");
}

TEST_F(Termination, AHookThatCannotRunIsReportedAndTheSignalFollows) {
  node->run_pod(node->pod("db").pre_stop({"/no/such/hook"}));
  node->remove("db");
  node->await_event("db SIGTERM");
  node->await_output({"describe", "pod", "db"}, "exec /no/such/hook: No such file or directory");
}

TEST_F(Termination, AHookEndsWithItsContainer) {
  const int pid = node->run_pod(node->pod("db").pre_stop(node->puppet("hook", {"ignore"})));
  node->remove("db");
  node->await_event("hook start");
  ::kill(pid, SIGUSR2);
  await("the hook to be killed long before the grace ends", [&] { return node->leftovers().empty(); }, 10s);
  EXPECT_THAT(node->journal().events(), ElementsAre("db start", "hook start", "db exit"));
}

TEST_F(Termination, OnlyTheMainProcessIsSignalledAndAWrappersChildGetsTheRestOfTheGrace) {
  node->run_pod(PodBuilder{
      "wrapped", sh(puppet_line("child", {"linger=500"}) + " & exec " + puppet_line("main", {"linger=300"}))});
  node->await_event("child start");
  node->await_event("main start");
  node->remove("wrapped");
  await_nothing_left();
  EXPECT_THAT(node->journal().events_but_starts(),
              ElementsAre("main SIGTERM", "main exit", "child SIGTERM", "child exit"));
}

TEST_F(Termination, TheAgentSignalsAndKillsForAShimThatIsStuck) {
  const int pid = node->run_pod(node->pod("db", {"ignore"}).grace(2s));
  ::kill(node->shim_pids().at(0), SIGSTOP);
  const Instant removed = monotonic_now();
  node->remove("db");
  EXPECT_THAT(in_seconds(await_death(pid) - removed), about(2.45));
  EXPECT_THAT(node->journal().events_but_starts(), ElementsAre("db SIGTERM"));
}

TEST_F(Termination, AnHttpHookSucceedsWithAnyStatus) {
  run_nginx("location /moved { return 302 /drain; } location / { return 500 draining; }");

  EXPECT_THAT(
      stop_with_http_hook("named", "{port: admin, path: '/a b?c=d', httpHeaders: [{name: X-Why, value: stop}]}"),
      AllOf(HasSubstr("HTTP 500 draining"), Not(HasSubstr("FailedPreStopHook"))));
  stop_with_http_hook("secure", "{port: 8443, scheme: HTTPS, host: localhost, path: /moved}");
  stop_with_http_hook("fallback", "{port: 8080, scheme: HTTPS, path: plain}");

  EXPECT_THAT(must(read_file(node->path("seen.log"))),
              AllOf(HasSubstr("http /a%20b?c=d kube-lifecycle/1.34 stop\n"), HasSubstr("https /drain kube"),
                    HasSubstr("http /plain kube")));
}

TEST_F(Termination, AnHttpHookFailsOnlyOnItsWay) {
  EXPECT_THAT(stop_with_http_hook("refused", "{port: 9}"),
              AllOf(HasSubstr("FailedPreStopHook"), HasSubstr("127.0.0.1:9: Connection refused")));
  EXPECT_THAT(stop_with_http_hook("unnamed", "{port: nope}"), HasSubstr("no port named \"nope\""));
}

}  // namespace
}  // namespace podkeeper::testing
