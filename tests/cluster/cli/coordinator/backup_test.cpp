#include <sysexits.h>

#include "tests/cluster/fixture.h"
#include "tests/support/real_etcd.h"

namespace podkeeper::testing {
namespace {

constexpr const char* kBackupSettings = "listen: 127.0.0.1:7443\nnodeMonitorGracePeriod: 4s\n";

class Backups : public MachineTest {
 protected:
  std::string file() { return node().path("backup"); }
  std::string refusal(const Argv& words, const std::string& machine = "a") {
    const Finished finished = node(machine).cli(words);
    EXPECT_THAT(finished.code, AnyOf(1, EX_CONFIG)) << finished.out;
    return finished.err;
  }
  void stop_coordinator() {
    cluster->coordinator().signal(SIGTERM);
    ASSERT_EQ(cluster->coordinator().wait(), 0);
  }
  void lose_coordinators_folder() { must(remove_tree(node().state() / "coordinator")); }
  // By a pod that can only start if it has heard everything.
  void await_hearing(const std::string& name) {
    const std::string probe = "probe" + std::to_string(++probes_);
    cluster->apply(cluster->pod(probe).spec("nodeName", name).yaml());
    node().await_event(probe + " start");
  }

 private:
  int probes_ = 0;
};

TEST_F(Backups, ARunningClusterMovesToEtcdAndBackWithNoPodRestarted) {
  const RealEtcd etcd;
  start("a b", kBackupSettings);
  write_text(node().manifests() / "web.yaml", cluster->pod("web").in_set("Deployment", 2));
  cluster->apply(cluster->pod("db").in_set("StatefulSet", 2));
  cluster->apply(secret("key", "{a: b}"));
  await_starts(4);
  node().output({"scale", "deployment/web", "--replicas", "3"});
  await_starts(5);
  const auto listing = [&] { return node().output({"get", "pods,secrets,deployments,statefulsets", "-o", "name"}); };
  const std::string before = listing();

  stop_coordinator();
  node().output({"backup", file()});
  node().configure(kBackupSettings + etcd.setting());
  EXPECT_THAT(refusal({"coordinator"}), HasSubstr("etcd is empty, and lacks the cluster that this machine keeps in"));
  EXPECT_THAT(node().output({"restore", file()}), HasSubstr("into etcd"));
  cluster->start_coordinator();
  EXPECT_EQ(listing(), before);
  for (const char* name : {"a", "b"}) await_hearing(name);

  node().output({"backup", file()});
  stop_coordinator();
  node().configure(kBackupSettings);
  EXPECT_THAT(refusal({"coordinator"}), HasSubstr("this machine's cluster is in etcd, and no etcd is set"));
  lose_coordinators_folder();
  node().output({"restore", file()});
  cluster->start_coordinator();
  for (const char* name : {"a", "b"}) await_hearing(name);

  EXPECT_THAT(cluster->journal().events(), AllOf(SizeIs(9), Each(EndsWith(" start"))));
}

TEST_F(Backups, AReplacementMachineWithoutTheFilesRemovesNothingUntilItHasDeclaredIt) {
  start("a");
  const auto declare = [&](const std::string& name) {
    write_text(node().manifests() / (name + ".yaml"), config_map(name, "{}"));
  };
  const auto await_names = [&](const std::string& wanted) {
    await(wanted, [&] { return join(config_maps_on(node()), " ") == wanted; });
  };
  for (const char* name : {"kept", "removed"}) declare(name);
  await_names("kept removed");
  node().output({"backup", file()});
  node().kill_agent();
  cluster->kill_coordinator();
  for (const Path& lost : {node().state(), node().manifests() / "kept.yaml"}) must(remove_tree(lost));

  node().output({"restore", file()});
  cluster->start_coordinator();
  node().start_agent();
  declare("new");
  await_names("kept new removed");
  node().remove("removed");
  await_names("kept new");
}

TEST_F(Backups, ANodeThatWasOutOfServiceThenIsWaitedForLikeAnyOther) {
  start("b", kBackupSettings);
  node("b").kill_agent();
  node().await_output({"get", "node", "b"}, "NotReady");
  const json::value taint =
      from_yaml("{spec: {taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute}]}}");
  must(api::document_of(cluster->send(api::json_request("PATCH", "/api/v1/nodes/b", taint))));
  stop_coordinator();
  node().output({"backup", file()});
  lose_coordinators_folder();
  node().output({"restore", file()});
  cluster->start_coordinator();

  cluster->apply(cluster->pod("db").in_set("StatefulSet", 1));
  EXPECT_THAT(node().output({"describe", "sts", "db"}), HasSubstr("until the node b has reported"));
  must(api::document_of(cluster->send(api::json_request("PATCH", "/api/v1/nodes/b", taint))));
  node().await_output({"get", "pods"}, "db-0");
}

TEST_F(Backups, IsItsOwnersAloneAndHoldsTheAuthority) {
  start("", kBackupSettings);
  const std::string token = cluster->token();
  write_text(file(), "notes");
  EXPECT_THAT(refusal({"backup", file()}), HasSubstr("is left as it is"));
  EXPECT_EQ(must(read_file(file())), "notes");
  EXPECT_THAT(refusal({"backup", "/no/such"}), HasSubstr("there is no folder /no;"));
  write_text(file(), "");
  node().output({"backup", file()});
  shell("chmod a+r " + file());
  EXPECT_THAT(node().output({"backup", file()}), HasSubstr("no volume's data"));
  EXPECT_EQ(static_cast<unsigned>(std::filesystem::status(file()).permissions()), 0600U);

  cluster->kill_coordinator();
  lose_coordinators_folder();
  shell("cat " + file() + " | " + join(node().command({"restore", "/dev/stdin"}), " "));
  cluster->start_coordinator();
  node("b").launch(node("b").command({"agent", "--join", token}));
  node().await_output({"get", "node", "b"}, " Ready");
}

TEST_F(Backups, WhatIsNotAWholeBackupIsRefusedBeforeAnythingIsChanged) {
  const RealEtcd etcd;
  start("");
  node().output({"backup", file()});
  const std::string whole = must(read_file(file()));
  const auto with = [&](std::string_view old, std::string_view replacement) {
    return std::string{whole}.replace(whole.find(old), old.size(), replacement);
  };
  for (const auto& [text, cause] : std::vector<std::array<std::string, 2>>{
           {"", "is not a file that `podkeeper backup` made"},
           {must(read_file(node().state() / "coordinator/cluster.db")), "is not a file that"},
           {whole.substr(0, 40), "is cut short or damaged"},
           {whole.substr(0, whole.size() / 2), "is cut short or damaged"},
           {whole.substr(0, whole.rfind("{\"digest")), "is cut short or damaged"},
           {whole.substr(0, whole.size() - 3), "is cut short or damaged"},
           {with("kube-system", "kube-systen"), "is cut short or damaged"},
           {with("\"formatVersion\":1", "\"formatVersion\":2"), "from a later release"}}) {
    write_text(file(), text);
    for (const Argv& words : {Argv{"restore", file()}, Argv{"restore", file(), "--etcd", etcd.urls()}})
      EXPECT_THAT(refusal(words, "b"), AllOf(HasSubstr(file()), HasSubstr(cause), HasSubstr("nothing was changed")));
  }
  EXPECT_THAT(refusal({"restore", "/dev/zero"}, "b"), HasSubstr("is not a file that"));
  EXPECT_FALSE(path_exists(node("b").state()));
  EXPECT_EQ(coordinator::etcd::revision_of(etcd.call("kv/range", coordinator::etcd::range("a"))), 1);
}

TEST_F(Backups, NoStoreThatHoldsAClusterIsRestoredIntoAndNoneThatIsEmptyIsBackedUp) {
  const RealEtcd etcd;
  start("");
  node().output({"backup", file()});
  cluster->apply(config_map("later", "{}"));
  EXPECT_THAT(refusal({"restore", file()}), HasSubstr("a coordinator is running"));
  stop_coordinator();
  EXPECT_THAT(refusal({"restore", file()}), HasSubstr("holds a cluster already"));
  cluster->start_coordinator();
  EXPECT_THAT(node().output({"get", "configmaps"}), HasSubstr("later"));

  EXPECT_THAT(refusal({"backup", file(), "--etcd", etcd.urls()}, "b"), HasSubstr("the store is empty"));
  EXPECT_THAT(refusal({"backup", file()}, "b"), HasSubstr("there is no cluster to back up"));
  EXPECT_THAT(refusal({"backup", "/dev/null"}), HasSubstr("must be a file"));
  node("b").output({"restore", file(), "--etcd", etcd.urls()});
  EXPECT_THAT(refusal({"restore", file(), "--etcd", etcd.urls()}, "b"), HasSubstr("etcd holds a cluster already"));
}

TEST_F(Backups, AMachineServesNoOtherClusterThanItsOwn) {
  const RealEtcd etcd;
  start("a b");
  const Process stranger{node("c").command({"coordinator", "--etcd", etcd.urls()})};
  node("c").await_output({"get", "namespaces"}, "default");
  stop_coordinator();
  for (const char* machine : {"a", "b"})
    EXPECT_THAT(refusal({"coordinator", "--etcd", etcd.urls()}, machine), HasSubstr("etcd holds another cluster"));
  EXPECT_THAT(refusal({"coordinator", "--etcd", "127.0.0.1:2379"}), HasSubstr("must be the URL of one member"));
}

// The backup has db-0 on b and no db-1. Both have run on c since, which is silent when the backup is restored.
TEST_F(Backups, AfterARestoreNoStatefulSetPodStartsUntilEveryNodeHasReported) {
  start("b", kBackupSettings);
  cluster->apply(cluster->pod("db").in_set("StatefulSet", 1, "{podManagementPolicy: Parallel}"));
  await_starts(1);
  cluster->start_node("c");
  node().output({"backup", file()});
  must(cluster->send(api::json_request("PATCH", "/api/v1/nodes/b", {{"spec", {{"unschedulable", true}}}})));
  node().output({"delete", "pod", "db-0"});
  node().output({"scale", "sts/db", "--replicas", "2"});
  await_starts(3);
  node("c").agent().signal(SIGSTOP);

  cluster->kill_coordinator();
  lose_coordinators_folder();
  node().output({"restore", file()});
  cluster->start_coordinator();
  node().output({"scale", "sts/db", "--replicas", "2"});
  node().await_output({"describe", "sts", "db"}, "until the node c has reported");
  await_hearing("b");
  node().await_output({"get", "node", "c"}, "NotReady");
  EXPECT_EQ(cluster->journal().count("db-0 start"), 2);
  EXPECT_EQ(cluster->journal().count("db-1 start"), 1);

  node("c").agent().signal(SIGCONT);
  const Instant first_start =
      std::min(node().await_event("db-0 start", 3).time, node().await_event("db-1 start", 2).time);
  for (const std::string pod : {"db-0", "db-1"}) EXPECT_LT(cluster->journal().last(pod + " exit").time, first_start);
}

}  // namespace
}  // namespace podkeeper::testing
