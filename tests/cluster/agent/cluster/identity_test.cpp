// A state directory keeps its node's name, and its manifest directory.
#include <sched.h>

#include "tests/cluster/fixture.h"

namespace podkeeper::testing {
namespace {

class StateOwner : public MachineTest {
 protected:
  // A StatefulSet with a claim, and a Pod of the directory's own.
  void declare_both() {
    write_text(node().manifests() / "db.yaml", cluster->pod("db")
                                                   .with("volumeMounts", "[{name: data, mountPath: /run/data}]")
                                                   .in_set("StatefulSet", 1, with_claim("local")));
    node().run_pod(node().pod("own"));
    node().await_ready("db-0");
    must(make_directories(other(), 0755));
  }
  Path other() { return node().path("other"); }
  void stop_agent(int signal) {
    node().agent().signal(signal);
    node().agent().wait();
  }
  // Throws if it starts.
  std::string refusal_of(const Argv& words) {
    Argv command = node().command(words);
    command.insert(command.end(), {"--cgroup-root", node().cgroup_setting()});
    Process process{command};
    EXPECT_EQ(process.wait(10s), 1);
    return process.err();
  }
  void forget_identity() { std::filesystem::remove(node().state() / "identity.json"); }
};

TEST_F(StateOwner, ANodeKeepsItsNameUnderANewHostName) {
  ASSERT_EQ(::unshare(CLONE_NEWUTS), 0);
  const auto start_on = [&](const std::string& host) {
    ASSERT_EQ(::sethostname(host.data(), host.size()), 0);
    node().start_agent();
    ASSERT_THAT(node().agent().err(), HasSubstr("as node first\n"));
  };
  start("");
  node().node_name = "";
  start_on("first");
  declare_both();

  stop_agent(SIGTERM);
  start_on("second");
  // As an earlier release left it.
  stop_agent(SIGTERM);
  forget_identity();
  start_on("third");
  EXPECT_THAT(cluster->journal().events_but_starts(), IsEmpty());

  node().output({"shutdown", "start"});
  stop_agent(SIGTERM);
  EXPECT_THAT(refusal_of({"agent", "--manifests", node().manifests(), "--node-name", "typo"}),
              HasSubstr("is the state of the node first"));
  forget_identity();
  start_on("fourth");
  node().output({"shutdown", "cancel"});
  node().await_event("db-0 start", 2);
  EXPECT_EQ(node().output({"get", "nodes", "-o", "name"}), "node/first\n");
}

TEST_F(StateOwner, RunAndAnAgentRefuseToPutAnotherDirectoryOnAServicesState) {
  start("a");
  declare_both();
  stop_agent(SIGTERM);
  cluster->kill_coordinator();

  for (const bool is_from_earlier_release : {false, true}) {
    if (is_from_earlier_release) forget_identity();
    EXPECT_THAT(refusal_of({"run", other()}),
                AllOf(HasSubstr(node().manifests().native()), HasSubstr("choose another --state-dir")));
    EXPECT_THAT(refusal_of({"agent", "--manifests", other()}), HasSubstr("own.yaml declares Pod default/own"));
  }

  // A copy is no mistake.
  shell("cp " + node().manifests().native() + "/* " + other().native());
  cluster->start_coordinator();
  node().launch(node().command({"agent", "--manifests", other()}));
  node().await_output({"get", "pods", "-o", "wide"}, "other/own.yaml");
  EXPECT_THAT(cluster->journal().events_but_starts(), IsEmpty());
}

TEST_F(StateOwner, AServiceThatHasLostItsStaticPodPathKeepsItsDirectory) {
  start("a");
  declare_both();
  stop_agent(SIGTERM);
  node().launch(node().command({"agent"}));
  EXPECT_THAT(node().output({"get", "pods"}),
              HasSubstr("staticPodPath is not set, and the last directory stays in use"));
  node().run_pod(node().pod("later"));
  EXPECT_THAT(cluster->journal().events_but_starts(), IsEmpty());
}

TEST_F(StateOwner, OnlyAnotherRunMayFollowARunAndOnlyOnceItsPodsHaveStopped) {
  cluster.emplace("manifestRemovalDelay: 1h\n");
  node().start_foreground(node().manifests());
  declare_both();
  stop_agent(SIGKILL);
  EXPECT_THAT(refusal_of({"run", other()}), HasSubstr("is the state of `podkeeper run`"));
  node().start_foreground(node().manifests());
  stop_agent(SIGINT);
  EXPECT_THAT(refusal_of({"agent"}), HasSubstr("is the state of `podkeeper run`"));

  write_text(other() / "web.yaml", cluster->pod("web").in_set("StatefulSet", 1));
  node().start_foreground(other());
  node().await_event("web-0 start");
  EXPECT_EQ(node().output({"get", "sts", "-o", "name"}), "statefulset.apps/web\n");
  EXPECT_EQ(cluster->journal().count("db-0 start") + cluster->journal().count("own start"), 2);
}

}  // namespace
}  // namespace podkeeper::testing
