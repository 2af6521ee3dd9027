// A manifest that goes missing stops nothing until its removal counts.
#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

class Removal : public NodeTest {
 protected:
  void start_with_db(const std::string& settings) const {
    node->configure(settings);
    node->start_agent();
    node->run_pod(node->pod("db"));
  }
  void in_manifests(const std::string& script) const { shell("cd " + node->manifests().native() + "; " + script); }
  void await_log(const std::string& part) const {
    await(part, [&] { return node->agent_log().find(part) != std::string::npos; });
  }
  void restart_agent() const {
    node->agent().signal(SIGTERM);
    node->agent().wait();
    node->start_agent();
  }
};

TEST_F(Removal, CountsAfterTenSecondsByDefault) {
  start_with_db("# manifestRemovalDelay is not set");
  const Instant removed = monotonic_now();
  node->remove("db");
  EXPECT_THAT(in_seconds(node->await_event("db SIGTERM").time - removed), about(10.2));
}

TEST_F(Removal, AFileThatComesBackHasStoppedNothingEvenAcrossRestartsOfTheAgent) {
  start_with_db("manifestRemovalDelay: 1h");
  in_manifests("mv db.yaml ..");
  await_log("db.yaml no longer declares it; it will be removed in 3600s");
  restart_agent();
  restart_agent();
  EXPECT_EQ(node->status("db"), "Running");

  in_manifests("mv ../db.yaml back.yaml");
  node->await_output({"get", "pods", "-o", "wide"}, "back.yaml");
  EXPECT_THAT(node->journal().events(), ElementsAre("db start"));
}

TEST_F(Removal, ARenameWithATypoStopsNothingUntilTheFileIsMended) {
  start_with_db("");
  in_manifests("sed s/command:/comand:/ db.yaml >new.yaml; rm db.yaml");
  await_log("it stays while new.yaml, which may declare it, has an error");
  restart_agent();
  EXPECT_EQ(node->status("db"), "Running");
  EXPECT_THAT(node->journal().events(), ElementsAre("db start"));

  write_text(node->manifests() / "new.yaml", config_map("other", "{}"));
  node->await_event("db SIGTERM");
}

TEST_F(Removal, ANewPodInTheSameFileWaitsAndCutsNoDelayShort) {
  start_with_db("manifestRemovalDelay: 1h");
  write_text(node->manifests() / "db.yaml", node->pod("other").yaml());
  node->await_status("other", "AwaitingPredecessor");

  write_text(node->manifests() / "moved.yaml", node->pod("db").yaml());

  node->await_event("other start");
  EXPECT_THAT(node->journal().events(), ElementsAre("db start", "other start"));
}

TEST_F(Removal, APodThatIsRenamedWithItsFileNeverSharesItsHostPathWithTheOldOne) {
  const auto on_data = [&](const std::string& name) {
    return node->pod(name, {"linger=300"})
        .spec("volumes", "[{name: v, hostPath: {path: " + node->path("data").native() + "}}]")
        .with("volumeMounts", "[{name: v, mountPath: /run/v}]");
  };
  node->configure("manifestRemovalDelay: 1s");
  node->start_agent();
  node->run_pod(on_data("old"));

  node->remove("old");
  node->write(on_data("new"));

  node->await_event("new start");
  EXPECT_THAT(node->journal().events(), ElementsAre("old start", "old SIGTERM", "old exit", "new start"));
}

TEST_F(Removal, APodThatIsNotRunningIsNotStartedMeanwhile) {
  node->configure("manifestRemovalDelay: 1h");
  node->start_foreground(node->manifests());
  node->run_pod(node->pod("db"));
  node->agent().signal(SIGINT);
  node->agent().wait();
  in_manifests("mv db.yaml ..");

  node->start_foreground(node->manifests());
  node->await_status("db", "ManifestMissing");
  EXPECT_EQ(node->journal().count("db start"), 1);
  in_manifests("mv ../db.yaml .");
  node->await_event("db start", 2);
}

TEST_F(Removal, SubfoldersAreReadOnlyIfTheSettingSaysSo) {
  start_with_db("recursiveManifests: true");
  for (const char* name : {"deep", "hidden"}) write_text(node->path(name), node->pod(name).yaml());
  in_manifests("mkdir -p a/b .git; ln -s . a/loop; cp ../hidden .git/hidden.yaml; cp ../deep a/b/deep.yaml");
  node->await_event("deep start");
  in_manifests("mv a z");
  node->await_output({"get", "pods", "-o", "wide"}, "z/b/deep.yaml");
  restart_agent();
  EXPECT_THAT(node->journal().events(), ElementsAre("db start", "deep start"));
  write_text(node->manifests() / "z/b/deep.yaml", node->pod("deep").version(2).yaml());
  node->await_event("deep start", 2);
  in_manifests("mv z ..");
  node->await_event("deep exit", 2);
  in_manifests("mv ../z .");
  node->await_event("deep start", 3);

  node->configure("");
  restart_agent();
  node->await_event("deep exit", 3);
  EXPECT_EQ(node->journal().count("db SIGTERM") + node->journal().count("hidden start"), 0);
}

}  // namespace
}  // namespace podkeeper::testing
