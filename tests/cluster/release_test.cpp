// What each release in tests/releases stored, and the shims that it left running, work with this build.
// PODKEEPER_RECORD=VERSION adds this build's state as that release's.
#include <fmt/core.h>

#include "base/os/host.h"
#include "tests/cluster/fixture.h"
#include "tests/support/real_etcd.h"

namespace podkeeper::testing {
namespace {

constexpr const char* kRecordedSettings = "listen: 127.0.0.1:7443\n";
constexpr const char* kDeclaredKinds = "secrets,services,deployments,replicasets,statefulsets,pvc,pv";

Path releases() { return source_dir() / "tests/releases"; }

// A node that has been off for a year needs a new token.
bool has_expired(const RealNode& node) {
  const json::value membership = must(parse_json(must(read_file(node.state() / "membership.json"))));
  write_text(node.path("certificate"), JsonView{membership}["certificate"].text());
  return Process{{"openssl", "x509", "-checkend", "600", "-in", node.path("certificate")}}.wait() != 0;
}

class Release : public MachineTest {
 protected:
  // Leaves two nodes as a power cut would, with a backup and the same cluster in etcd.
  void record(const Path& archive) {
    // Nothing of the machine that records it belongs in the archive.
    shell("touch /run/resolv.conf; mount --bind /run/resolv.conf /etc/resolv.conf");
    start("a b", kRecordedSettings);
    run_workloads();
    write_text(node().path("objects.json"), to_text(objects()));
    node().output({"backup", node().path("backup")});
    for (const char* name : {"a", "b"}) {
      node(name).agent().signal(SIGTERM);
      ASSERT_EQ(node(name).agent().wait(), 0);
    }
    cluster->kill_coordinator();

    const RealEtcd etcd;
    node("spare").output({"restore", "--etcd", etcd.urls(), node().path("backup")});
    write_text(node().path("etcd.json"), to_text(etcd.call("kv/range", coordinator::etcd::range("/", "~"))));
    const TempDir folder;
    shell(fmt::format("cd {}; cp -a {} a; cp -a {} b; rm -f ?/config.yaml a/*.yaml; tar czf {} a b",
                      folder.path().native(), node().path("").native(), node("b").path("").native(), archive.native()));
  }

  void expect_whole(const Path& archive) {
    SCOPED_TRACE(archive);
    cluster.emplace(kRecordedSettings);
    for (const char* name : {"a", "b"})
      shell(fmt::format("tar xzf {} -C {} --strip-components=1 {}", archive.native(), node(name).path("").native(),
                        name));
    expect_objects();
    expect_pods();

    cluster->kill_coordinator();
    must(remove_tree(node().state() / "coordinator"));
    node().output({"restore", node().path("backup")});
    expect_objects();

    cluster->kill_coordinator();
    const RealEtcd etcd;
    const json::value keys = must(parse_json(must(read_file(node().path("etcd.json")))));
    for (const JsonView entry : JsonView{keys}["kvs"].items())
      etcd.call("kv/put", {{"key", entry["key"].text()}, {"value", entry["value"].text()}});
    node().configure(kRecordedSettings + etcd.setting());
    expect_objects();
  }

 private:
  void run_workloads() {
    const auto keyed = [](const std::string& name, const std::string& script) {
      return PodBuilder{name, {"sh", "-c", script + "; exec sleep 1000"}}.with(
          "env", "[{name: KEY, valueFrom: {secretKeyRef: {name: key, key: word}}}]");
    };
    write_text(node().manifests() / "key.yaml", secret("key", "{word: sesame}"));
    node().run_pod(keyed("own", "echo running"));
    node().output({"shutdown", "start"});
    node().output({"shutdown", "cancel"});
    node().await_status("own", "Running");
    node().write(PodBuilder{"job", {"sh", "-c", "echo once; exit 7"}}.restart("Never"));
    node().await_status("job", "Error");
    // Only its last good version can then start it.
    write_text(node().manifests() / "own.yaml", "{");

    shell("cd " + node().path("").native() + R"(; umoci init --layout oci; umoci new --image oci:1
      umoci insert --image oci:1 manifests /; tar -C oci -cf image.tar .; rm -r oci)");
    node().output({"image", "import", "--name", "example.test/tiny:1", node().path("image.tar")});
    std::filesystem::remove(node().path("image.tar"));

    cluster->apply(keyed("web", "true").in_set("Deployment", 0));
    cluster->apply("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}");
    cluster->apply(keyed("db", "echo $KEY >>/run/data/words; cat /run/data/words")
                       .with("volumeMounts", "[{name: data, mountPath: /run/data}]")
                       .spec("nodeSelector", "{kubernetes.io/hostname: b}")
                       .in_set("StatefulSet", 1, with_claim("local")));
    node().await_output({"logs", "db-0"}, "sesame");
    node().await_ready("db-0");
  }

  json::value objects() { return node().document({"get", kDeclaredKinds, "-l", "component!=apiserver"}); }

  void expect_objects() {
    cluster->start_coordinator();
    const json::value stored = must(parse_json(must(read_file(node().path("objects.json")))));
    const json::value found = objects();
    const auto before = JsonView{stored}["items"].items();
    const auto after = JsonView{found}["items"].items();
    ASSERT_EQ(before.size(), 7U);
    ASSERT_EQ(after.size(), before.size());
    for (std::size_t index = 0; index < before.size(); ++index) {
      for (const char* part : {"metadata.uid", "metadata.name", "spec", "data"})
        EXPECT_EQ(at_path(after[index], part).value(), at_path(before[index], part).value());
    }
  }

  void expect_pods() {
    EXPECT_THAT(node().output({"shutdown", "report"}), HasSubstr("own"));
    EXPECT_THAT(node().output({"image", "list"}), HasSubstr("example.test/tiny"));
    node().start_agent();
    has_expired(node("b")) ? cluster->start_node("b") : node("b").start_agent();

    node().await_output({"logs", "db-0"}, "sesame\nsesame\n");
    EXPECT_EQ(node().output({"logs", "--previous", "db-0"}), "sesame\n");
    node().await_output({"exec", "own", "--", "printenv", "KEY"}, "sesame");
    EXPECT_EQ(node().field("job", "status.containerStatuses.0.state.terminated.exitCode"), "7");
    EXPECT_EQ(node().field("job", "status.containerStatuses.0.restartCount"), "0");
    EXPECT_EQ(node().output({"logs", "job"}), "once\n");
    EXPECT_THAT(cluster->logs(), Not(HasSubstr("damaged")));
    for (const char* name : {"a", "b"}) node(name).kill_agent();
  }
};

TEST_F(Release, WhatThisBuildStoresOpensWhole) {
  const TempDir folder;
  const std::string version = environment_variable("PODKEEPER_RECORD");
  const Path archive = version.empty() ? folder / "state.tar.gz" : releases() / version / "state.tar.gz";
  must(make_directories(archive.parent_path(), 0755));
  record(archive);
  expect_whole(archive);
}

TEST_F(Release, WhatEachOneStoredOpensWhole) {
  const std::vector<std::string> versions = must(list_directory(releases()));
  ASSERT_THAT(versions, Not(IsEmpty()));
  for (const std::string& version : versions) expect_whole(releases() / version / "state.tar.gz");
}

TEST_F(Release, PodsUnderEachOnesShimAreTakenOver) {
  for (const std::string& version : must(list_directory(releases()))) {
    const Path shim = build_dir() / "releases" / version / "build/bin/podkeeper-shim";
    if (!path_exists(shim)) GTEST_SKIP() << "needs the commit of release " << version << " in this clone's history";
    RealNode machine;
    // An agent takes the shim that lies beside it.
    shell(fmt::format("cp {} {} {}", built("podkeeper"), shim.native(), machine.path("").native()));
    machine.program = machine.path("podkeeper");
    machine.start_agent();
    machine.program = built("podkeeper");
    const int pid = machine.run_pod(machine.pod("db").pre_stop(machine.puppet("hook", {"quit=0"})));
    machine.kill_agent();

    machine.start_agent();
    EXPECT_EQ(std::filesystem::read_symlink(fmt::format("/proc/{}/exe", machine.shim_pids().at(0))),
              machine.path("podkeeper-shim"));
    EXPECT_EQ(machine.output({"exec", "db", "--", "echo", "here"}), "here\n");
    ::kill(pid, SIGKILL);
    machine.await_field("db", "status.containerStatuses.0.lastState.terminated.exitCode", "137");
    machine.await_event("db start", 2);
    machine.output({"shutdown", "start"});

    EXPECT_THAT(machine.journal().events_but_starts(), ElementsAre("hook exit", "db SIGTERM", "db exit"));
    await("the shim to leave", [&] { return machine.leftovers().empty(); });
  }
}

}  // namespace
}  // namespace podkeeper::testing
