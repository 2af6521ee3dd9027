#include <sys/mount.h>

#include <random>
#include <thread>

#include "tests/cluster/fixture.h"

namespace podkeeper::testing {
namespace {

using Recovery = MachineTest;

api::Request new_config_map(const std::string& name, std::size_t size = 1) {
  return api::json_request("POST", kConfigMaps,
                           {{"metadata", {{"name", name}}}, {"data", {{"k", std::string(size, 'x')}}}});
}

std::set<std::string> names_in(const json::value& list) {
  std::set<std::string> names;
  for (const JsonView item : JsonView{list}["items"].items()) names.insert(item["metadata"]["name"].string());
  names.erase("kube-root-ca.crt");
  return names;
}

TEST_F(Recovery, KillingTheCoordinatorStopsNoPodLosesNoWriteAndMakesNoneTwice) {
  start("a b c");
  cluster->apply(cluster->pod("web").in_set("ReplicaSet", 0) + "---\n" + cluster->pod("db").in_set("StatefulSet", 0));
  std::mt19937 random{1};
  std::set<std::string> acknowledged;
  constexpr int kRounds = 15;
  const auto scale = [&](int count) {
    for (const std::string set : {"replicasets/web", "statefulsets/db"})
      std::ignore = cluster->send(
          api::json_request("PATCH", "/apis/apps/v1/namespaces/default/" + set, {{"spec", {{"replicas", count}}}}));
  };
  for (int round = 1; round <= kRounds; ++round) {
    const std::string before = "before" + std::to_string(round);
    must(api::document_of(cluster->send(new_config_map(*acknowledged.insert(before).first))));
    // The delay only picks the moment.
    const std::jthread killer{[&, delay = random() % 60'000 * 1us] {
      std::this_thread::sleep_for(delay);
      cluster->coordinator().signal(SIGKILL);
    }};
    scale(round);
    for (int count = 0;; ++count) {
      const std::string name = "m" + std::to_string(round * 100'000 + count);
      if (!api::document_of(cluster->send(new_config_map(name)))) break;
      acknowledged.insert(name);
    }
    cluster->coordinator().wait();
    cluster->start_coordinator();
  }
  scale(kRounds);
  await_starts(2 * std::size_t{kRounds});

  EXPECT_TRUE(std::ranges::includes(names_in(cluster->get(kConfigMaps)), acknowledged));
  std::vector<std::string> starts;
  for (const std::string& name : names_in(cluster->get("/api/v1/pods"))) starts.push_back(name + " start");
  EXPECT_THAT(cluster->journal().events(), AllOf(SizeIs(2 * kRounds), UnorderedElementsAreArray(starts)));
}

TEST_F(Recovery, ANodeCarriesOnWithoutItsCoordinatorAndStillShowsItsPods) {
  start("a");
  cluster->apply(secret("login", "{word: sesame}") + "---\n" +
                 PodBuilder{"web", {"sh", "-c", "echo serving; exec " + join(node().puppet("$word"), " ")}}
                     .with("envFrom", "[{secretRef: {name: login}}]")
                     .yaml());
  const int pid = node().await_event("sesame start").pid;
  node().await_status("web", "Running");
  cluster->kill_coordinator();
  node().kill_agent();
  node().start_agent();

  EXPECT_THAT(node().cli({"get", "pods"}),
              FieldsAre(0, ContainsRegex("web +1/1 +Running"), HasSubstr("Only this node's pods")));
  EXPECT_EQ(node().output({"logs", "web"}), "serving\n");
  EXPECT_THAT(node().cli({"scale", "rs/web", "--replicas", "1"}).err, HasSubstr("no coordinator is running"));
  ::kill(pid, SIGUSR2);
  node().await_event("sesame start", 2);
  cluster->start_coordinator();
  node().await_field("web", "status.containerStatuses.0.restartCount", "1");
}

TEST_F(Recovery, APodDeletedWhileItsAgentIsDownIsNotReplacedUntilItHasStopped) {
  start("a b");
  cluster->apply(cluster->pod("db", {"linger=200"}).spec("nodeName", "b").in_set("StatefulSet", 1));
  await_starts(1);
  node("b").kill_agent();
  node().output({"delete", "pod", "db-0", "--wait=false"});
  EXPECT_EQ(node().status("db-0"), "Terminating");
  node("b").start_agent();
  await_starts(2);
  EXPECT_THAT(cluster->journal().events(), ElementsAre("db-0 start", "db-0 SIGTERM", "db-0 exit", "db-0 start"));
}

TEST_F(Recovery, AFullDiskRefusesWritesServesReadsAndLosesNothing) {
  ASSERT_EQ(::mount("tmpfs", "/run", "tmpfs", 0, "size=4m"), 0);
  cluster.emplace("", "/run");
  cluster->start_coordinator();
  RealNode other;
  other.launch(other.command({"agent", "--manifests", other.manifests(), "--join", cluster->token()}));
  cluster->apply(PodBuilder{"web", {"sh", "-c", "echo serving; exec sleep 100"}}.yaml());
  node().await_status("web", "Running");
  write_text("/run/ballast", std::string(1U << 20U, 'x'));
  std::set<std::string> acknowledged;
  Result<json::value> reply = json::value{};
  while ((reply = api::document_of(cluster->send(new_config_map("m" + std::to_string(acknowledged.size()), 50'000)))))
    acknowledged.insert(JsonView{*reply}["metadata"]["name"].string());
  EXPECT_THAT(reply.error(), FieldsAre(HasSubstr("disk is full"), ErrorKind::kHttp, 507));
  EXPECT_EQ(names_in(cluster->get(kConfigMaps)), acknowledged);
  EXPECT_EQ(node().output({"logs", "web"}), "serving\n");

  cluster->kill_coordinator();
  cluster->start_coordinator();
  EXPECT_EQ(names_in(cluster->get(kConfigMaps)), acknowledged);
  ASSERT_EQ(::mount("tmpfs", "/run", "tmpfs", MS_REMOUNT, "size=64m"), 0);
  EXPECT_TRUE(api::document_of(cluster->send(new_config_map("later", 50'000))));
}

TEST_F(Recovery, ADatabaseOfALaterReleaseOrOfAnotherProgramIsRefusedUntouched) {
  start("");
  EXPECT_THAT(node().cli({"coordinator"}).err, HasSubstr("another coordinator is using"));
  cluster->coordinator().signal(SIGTERM);
  EXPECT_EQ(cluster->coordinator().wait(), 0);
  const std::string file = node().state() / "coordinator/cluster.db";
  EXPECT_EQ(std::filesystem::file_size(file + "-wal"), 0U);
  shell("sqlite3 " + file + " \"UPDATE objects SET document = '{}' WHERE name = 'local'\"");
  EXPECT_THAT(node().cli({"coordinator"}).err, HasSubstr("is damaged: StorageClass local is not readable"));
  const std::string naming = "db=" + file + "; ";
  for (const auto& [damage, complaint] :
       {std::pair{"sqlite3 $db 'PRAGMA user_version = 2'", "format version 2, from a later release"},
        std::pair{"sqlite3 $db 'PRAGMA application_id = 7'", "is not a database of podkeeper"},
        std::pair{"rm -f $db*; seq 999 >$db", "file is not a database"},
        std::pair{"mv $db $db-wal; touch $db", "is missing or empty, and its log is not"}}) {
    shell(naming + damage);
    const std::string before = must(read_file(file));
    EXPECT_THAT(node().cli({"coordinator"}), FieldsAre(1, "", AllOf(HasSubstr(file), HasSubstr(complaint))));
    EXPECT_TRUE(must(read_file(file)) == before) << damage;
  }
}

TEST_F(Recovery, ApplyWarnsOfASetThatTheClustersLeaseIsTooShortForAndOfNothingTwice) {
  start("a", "statefulFailoverAfter: 60s\n");
  const Path file = node().path("db.yaml");
  write_text(file, cluster->pod("db").grace(90s).spec("schedulerName", "other").in_set("StatefulSet", 0));

  const Finished applied = node().cli({"apply", "-f", file});

  EXPECT_EQ(applied.out, "statefulset.apps/db created\n");
  EXPECT_THAT(split(trim(applied.err), '\n'),
              ElementsAre(AllOf(StartsWith(file.native()), HasSubstr("schedulerName")),
                          AllOf(StartsWith("warning: statefulset.apps/db: spec: its pods will not move by themselves"),
                                EndsWith("three renewals of 5s"))));
}

TEST_F(Recovery, RunNeedsNoSetUpAndAppliesAFileOnlyWhenItChanges) {
  cluster.emplace();
  const auto declare = [&](int count) {
    write_text(node().manifests() / "web.yaml", cluster->pod("web").in_set("ReplicaSet", count));
  };
  const auto await_ready = [&](const std::string& row) {
    await(row, [&] { return Value(node().cli({"get", "rs"}).out, ContainsRegex(row)); });
  };
  declare(2);
  node().start_foreground(node().manifests());
  await_ready("web +2 +2 +2");
  node().output({"scale", "rs/web", "--replicas", "1"});
  node().await_output({"get", "pods", "-l", "app=web"}, "Running");
  await("the surplus to go", [&] { return cluster->journal().events_but_starts().size() == 2; });
  node().agent().signal(SIGINT);
  EXPECT_EQ(node().agent().wait(), 0);
  EXPECT_THAT(node().leftovers(), IsEmpty());
  EXPECT_FALSE(cluster->send({.path = "/readyz"}));

  node().start_foreground(node().manifests());
  await_starts(3);
  await_ready("web +1 +1 +1");
  EXPECT_THAT(names_in(cluster->get("/api/v1/pods")), SizeIs(1));
  declare(3);
  await_ready("web +3 +3 +3");
  write_text(
      node().manifests() / "web.yaml",
      cluster->pod("web").metadata("labels", "{v: b}").in_set("ReplicaSet", 3, "{selector: {matchLabels: {v: b}}}"));
  node().await_output({"get", "pods"},
                      "web.yaml:1: error: ReplicaSet \"web\" is invalid: spec.selector: field is immutable");
  node().remove("web");
  await("the pods to go", [&] { return node().leftovers().empty(); });
}

TEST_F(Recovery, RunStartsItsCoordinatorAgainIfThatDies) {
  cluster.emplace();
  node().start_foreground(node().manifests());
  const std::string children = shell("cat /proc/" + std::to_string(node().agent().pid()) + "/task/*/children");
  ::kill(std::stoi(children), SIGKILL);
  write_text(node().manifests() / "web.yaml", cluster->pod("web").in_set("ReplicaSet", 1));
  await_starts(1);
  EXPECT_THAT(node().agent_log(), HasSubstr("the coordinator has died"));
}

TEST_F(Recovery, RunStartsAWorkloadOnlyAsItsFileNowIs) {
  cluster.emplace();
  for (const std::string version : {"one", "two"}) {
    write_text(node().manifests() / "web.yaml", PodBuilder{"web", node().puppet(version)}.in_set("ReplicaSet", 1));
    node().start_foreground(node().manifests());
    node().await_event(version + " start");
    node().agent().signal(SIGINT);
    node().agent().wait();
  }
  EXPECT_EQ(cluster->journal().count("one start"), 1);
}

TEST_F(Recovery, ANodeThatIsStillStoppingItsPodsCannotBeDeleted) {
  start("a b");
  cluster->apply(cluster->pod("db", {"ignore"}).spec("nodeName", "b").restart("Never").yaml());
  const int pid = node().await_event("db start").pid;
  Process shutdown{node("b").command({"shutdown", "start"})};
  node().await_output({"get", "nodes"}, "NotReady");
  EXPECT_THAT(node().cli({"delete", "node/b"}).err, HasSubstr("it is still stopping its pods"));
  ::kill(pid, SIGUSR2);
  EXPECT_EQ(shutdown.wait(), 0);
  EXPECT_EQ(node().status("db"), "Terminated");
  node("b").output({"shutdown", "cancel"});
  node().await_output({"get", "node/b"}, " Ready");
  EXPECT_EQ(cluster->journal().count("db start"), 1);
}

TEST_F(Recovery, RemovingAFileLeavesItsClaimsAndAJoinedNodeTakesNoWorkload) {
  start("a b");
  const std::string claim =
      "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: shop}, "
      "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}}\n---\n";
  write_text(node().manifests() / "all.yaml", claim + config_map("settings", "{}"));
  node().await_output({"get", "cm"}, "settings");
  node().remove("all");
  await("the ConfigMap to go", [&] { return names_in(cluster->get(kConfigMaps)).empty(); });
  EXPECT_EQ(node().output({"get", "pvc", "-n", "shop", "-o", "name"}), "persistentvolumeclaim/data\n");
  EXPECT_THAT(node().output({"describe", "pvc/data", "-n", "shop"}), HasSubstr("storageClassName: local"));

  write_text(node("b").manifests() / "web.yaml", cluster->pod("web").in_set("ReplicaSet", 1));
  node("b").await_output({"get", "pods"}, "error: ReplicaSet default/web has no effect on a node that has joined");
  EXPECT_EQ(node("b").cli({"coordinator"}).code, 0);
  EXPECT_FALSE(path_exists(node("b").state() / "coordinator"));
}

}  // namespace
}  // namespace podkeeper::testing
