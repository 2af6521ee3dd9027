// Pods outlive the agent.
#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

class Recovery : public NodeTest {
 protected:
  void SetUp() override {
    NodeTest::SetUp();
    if (node) node->start_agent();
  }

  void stop_agent() const {
    node->agent().signal(SIGTERM);
    ASSERT_EQ(node->agent().wait(), 0);
  }

  Path record_of(const std::string& name) const {
    return node->state() / "pods" / node->field(name, "metadata.uid") / "pod.json";
  }
};

TEST_F(Recovery, PodsKeepTheirPidsAndCanStillBeStopped) {
  const int pid = node->run_pod(node->pod("db").pre_stop(node->puppet("hook", {"quit=0"})));
  stop_agent();
  node->start_agent();
  node->kill_agent();
  node->start_agent();
  EXPECT_TRUE(is_running(pid));
  EXPECT_EQ(node->status("db"), "Running");

  node->remove("db");

  await_nothing_left();
  EXPECT_THAT(node->journal().events(), ElementsAre("db start", "hook start", "hook exit", "db SIGTERM", "db exit"));
}

TEST_F(Recovery, AFileRemovedMeanwhileStopsItsPodProperly) {
  node->run_pod(node->pod("db").pre_stop(node->puppet("hook", {"quit=0"})));
  node->kill_agent();
  node->remove("db");
  node->start_agent();
  await_nothing_left();
  EXPECT_THAT(node->journal().events(), ElementsAre("db start", "hook start", "hook exit", "db SIGTERM", "db exit"));
}

TEST_F(Recovery, NoExitCodeOrLogLineIsLost) {
  node->run_pod(PodBuilder{"job", sh(puppet_line("job") + "; seq 50000; exit 7")}.restart("Never"));
  const int pid = node->await_event("job start").pid;
  node->kill_agent();

  ::kill(pid, SIGUSR2);
  await("the container's end", [&] { return node->leftovers().size() == 1; });
  node->start_agent();

  EXPECT_EQ(node->field("job", "status.containerStatuses.0.state.terminated.exitCode"), "7");
  EXPECT_EQ(node->output({"logs", "job"}), shell("seq 50000"));
  await_nothing_left();
}

TEST_F(Recovery, AStopKeepsItsOneHookAndItsDeadlines) {
  const int pid = node->run_pod(node->pod("db", {"ignore"}).grace(5s).pre_stop(node->puppet("hook", {"quit=2000"})));
  node->remove("db");
  node->await_event("hook start");

  node->kill_agent();
  node->await_event("db SIGTERM");
  node->start_agent();
  const Instant died = await_death(pid);

  EXPECT_THAT(node->journal().events(), ElementsAre("db start", "hook start", "hook exit", "db SIGTERM"));
  EXPECT_THAT(in_seconds(died - node->journal().last("hook start").time), about(5));
}

TEST_F(Recovery, ASavedPidIsNeverTrusted) {
  const int pid = node->run_pod(node->pod("job").restart("Never"));
  const Path record = record_of("job");
  stop_agent();
  node->cgroup().kill();
  await_death(pid);
  Process bystander{{"sleep", "1000"}};
  shell("grep -q '\"pid\":" + std::to_string(pid) + "' " + record.native());
  shell("sed -i 's/\"pid\":[0-9]*/\"pid\":" + std::to_string(bystander.pid()) + "/' " + record.native());
  shell(R"(sed -i 's/,"checksum":"[^"]*"//' )" + record.native());

  node->start_agent();
  node->await_status("job", "ContainerStatusUnknown");
  node->remove("job");
  node->await_status("job", "");

  EXPECT_FALSE(bystander.has_exited());
  EXPECT_THAT(node->leftovers(), IsEmpty());
}

TEST_F(Recovery, AKilledShimTakesItsContainersAlongAndThePodStartsAgain) {
  node->run_pod(PodBuilder{"tree", sh("setsid " + puppet_line("child") + " & wait")});
  const int child = node->await_event("child start").pid;
  ::kill(node->shim_pids().at(0), SIGKILL);
  node->await_event("child start", 2);
  EXPECT_FALSE(is_running(child));
  EXPECT_EQ(node->field("tree", "status.containerStatuses.0.lastState.terminated.reason"), "ContainerStatusUnknown");
}

TEST_F(Recovery, AShimThatIsTerminatedStopsItsContainersFirst) {
  node->run_pod(node->pod("db", {"linger=300"}));
  stop_agent();
  ::kill(node->shim_pids().at(0), SIGTERM);
  await_nothing_left();
  EXPECT_THAT(node->journal().events(), ElementsAre("db start", "db SIGTERM", "db exit"));
}

TEST_F(Recovery, ADamagedRecordNeverMakesASecondCopy) {
  node->run_pod(node->pod("db", {"linger=300"}));
  const Path record = record_of("db");
  stop_agent();
  std::filesystem::resize_file(record, 40);

  node->start_agent();

  node->await_event("db start", 2);
  EXPECT_THAT(node->journal().events(), ElementsAre("db start", "db SIGTERM", "db exit", "db start"));
  EXPECT_THAT(node->agent_log(), HasSubstr("pod.json is damaged"));
}

TEST_F(Recovery, DamageThatLeavesGoodJsonIsNoticedToo) {
  node->run_pod(node->pod("db"));
  const Path record = record_of("db");
  stop_agent();
  shell("sed -i s/containers/contbiners/ " + record.native());

  node->start_agent();

  node->await_event("db start", 2);
  EXPECT_THAT(node->journal().events(), ElementsAre("db start", "db SIGTERM", "db exit", "db start"));
  EXPECT_THAT(node->agent_log(), HasSubstr("pod.json is damaged: its checksum does not match"));
}

TEST_F(Recovery, ALostStateDirectoryNeverMakesASecondCopy) {
  node->run_pod(node->pod("db", {"linger=300"}));
  stop_agent();
  must(remove_tree(node->state()));
  node->start_agent();
  node->await_event("db start", 2);
  EXPECT_THAT(node->journal().events(), ElementsAre("db start", "db SIGTERM", "db exit", "db start"));
}

TEST_F(Recovery, AnAgentOnACopyOfTheStateLeavesTheOriginalsPodsAlone) {
  const int pid = node->run_pod(node->pod("db"));
  stop_agent();
  shell("cp -a " + node->state().native() + " " + node->path("copy").native());
  node->output({"stop-pods", "--cgroup-root", node->cgroup_setting(), "--state-dir", node->path("copy")});
  EXPECT_TRUE(is_running(pid));
}

TEST_F(Recovery, APodWhoseShimIsStuckFromTheStartIsStillKilled) {
  const int pid = node->run_pod(node->pod("db", {"ignore"}).grace(2s));
  stop_agent();
  ::kill(node->shim_pids().at(0), SIGSTOP);
  node->start_agent();
  const Instant removed = monotonic_now();
  node->remove("db");
  EXPECT_THAT(in_seconds(await_death(pid) - removed), about(2.45));
}

TEST_F(Recovery, ATerminatedShimCostsOneRestart) {
  node->run_pod(node->pod("db"));
  ::kill(node->shim_pids().at(0), SIGTERM);
  node->await_event("db start", 2);
  node->await_status("db", "Running");
  EXPECT_EQ(node->field("db", "status.containerStatuses.0.restartCount"), "1");
}

TEST_F(Recovery, StateOfALaterReleaseIsRefusedAndLeftAlone) {
  const int pid = node->run_pod(node->pod("db"));
  const Path record = record_of("db");
  stop_agent();
  for (const Path& file : {record, node->state() / "settings.json"}) {
    shell(R"(sed -i 's/"formatVersion":1/"formatVersion":99/' )" + file.native());
    const std::string stored = must(read_file(file));

    EXPECT_THROW(node->start_agent(), std::runtime_error);

    EXPECT_THAT(node->agent().err(), AllOf(HasSubstr(file.native()), HasSubstr("format version 99")));
    EXPECT_EQ(must(read_file(file)), stored);
  }
  EXPECT_TRUE(is_running(pid));
}

TEST_F(Recovery, BadSettingsStopNeitherPodsNorTheAgent) {
  node->configure("shutdownGracePeriod: 45s\n");
  stop_agent();
  node->start_agent();
  const int pid = node->run_pod(node->pod("db"));
  stop_agent();

  node->configure("maxPods: 10\nshutdownGracePeriode: 60s\n");
  node->start_agent();

  EXPECT_THAT(node->output({"get", "pods"}),
              HasSubstr("config.yaml:2: error: shutdownGracePeriode: unknown field; did you mean"));
  EXPECT_EQ(JsonView{node->document({"shutdown", "plan"})}["budgetSeconds"].integer(), 45);
  EXPECT_TRUE(is_running(pid));
}

TEST_F(Recovery, ASecondAgentIsRefused) {
  const Finished second = node->cli({"agent", "--manifests", node->manifests()});
  EXPECT_EQ(second.code, 1);
  EXPECT_THAT(second.err, HasSubstr("another agent is using"));
  EXPECT_EQ(node->cli({"get", "pods"}).code, 0);
}

}  // namespace
}  // namespace podkeeper::testing
