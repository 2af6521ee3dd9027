// The cluster's objects, while the manifest that declares them is away.
#include "tests/cluster/fixture.h"

namespace podkeeper::testing {
namespace {

class AbsentManifest : public MachineTest {
 protected:
  void start_scaled(const std::string& settings) {
    start("a", settings);
    write_text(node().manifests() / "all.yaml", secret("key", "{a: b}") + "\n---\n" + db());
    await_starts(1);
    node().output({"scale", "sts/db", "--replicas", "3"});
    await_starts(3);
    before_ = identities();
  }
  std::string db() { return cluster->pod("db").in_set("StatefulSet", 1); }
  void in_manifests(const std::string& script) { shell("cd " + node().manifests().native() + "; " + script); }
  // Once the coordinator has a later file, it has all that came before.
  void await_directory() {
    const std::string name = "marker" + std::to_string(++markers_);
    write_text(node().manifests() / (name + ".yaml"), config_map(name, "{}"));
    node().await_output({"get", "cm"}, name);
  }
  void expect_untouched() {
    await_directory();
    EXPECT_EQ(identities(), before_);
    EXPECT_THAT(cluster->journal().events_but_starts(), IsEmpty());
  }

 private:
  std::string identities() {
    const json::value set = node().document({"get", "sts", "db"});
    return at_path(set, "metadata.uid").string() + " " + at_path(set, "spec.replicas").spelling() + " " +
           at_path(node().document({"get", "secret", "key"}), "metadata.uid").string();
  }

  std::string before_;
  int markers_ = 0;
};

TEST_F(AbsentManifest, CostsNoObjectAndNoScale) {
  start_scaled("manifestRemovalDelay: 1h\n");
  in_manifests("mv all.yaml ..");
  node().await_output({"get", "events"}, "all.yaml no longer declares it");
  expect_untouched();
  node().kill_agent();
  node().start_agent();
  expect_untouched();
  // Not even if the agent has no record of the file.
  node().kill_agent();
  in_manifests("mv ../all.yaml .");
  node().start_agent();
  expect_untouched();
  node().kill_agent();
  in_manifests("mv all.yaml ..; rm -r ../state/files");
  node().start_agent();
  expect_untouched();

  write_text(node().manifests() / "db.yaml", db());
  write_text(node().manifests() / "key.yaml", secret("key", "{a: b}"));
  expect_untouched();
}

TEST_F(AbsentManifest, ARenamedSetNeverSharesItsHostPathWithTheOldOne) {
  start("a", "manifestRemovalDelay: 1s\n");
  const auto write_set = [&](const std::string& name) {
    write_text(node().manifests() / (name + ".yaml"),
               PodBuilder{name, node().puppet(name, {"linger=300"})}
                   .spec("volumes", "[{name: v, hostPath: {path: " + node().path("data").native() + "}}]")
                   .with("volumeMounts", "[{name: v, mountPath: /run/v}]")
                   .in_set("StatefulSet", 1));
  };
  write_set("old");
  node().await_event("old start");

  node().remove("old");
  write_set("new");

  node().await_event("new start");
  EXPECT_THAT(node().journal().events(), ElementsAre("old start", "old SIGTERM", "old exit", "new start"));
}

TEST_F(AbsentManifest, RenamedWithATypoCostsNothing) {
  start_scaled("");
  in_manifests("sed s/replicas/replicaz/ all.yaml >new.yaml; rm all.yaml");
  node().await_output({"get", "events"}, "all.yaml no longer declares it");
  expect_untouched();
  in_manifests("sed -i s/replicaz/replicas/ new.yaml");
  expect_untouched();
}

TEST_F(AbsentManifest, OfWhichTheAgentHasNoRecordIsRemovedAfterTheDelay) {
  start_scaled("manifestRemovalDelay: 1s\n");
  node().kill_agent();
  in_manifests("rm -r all.yaml ../state/files");
  node().start_agent();
  node().await_event("db-0 exit");
}

}  // namespace
}  // namespace podkeeper::testing
