// A store that is not what this machine last saw would have the nodes stop their pods, and start them on empty volumes.
#include <sysexits.h>

#include <fmt/core.h>

#include "tests/cluster/fixture.h"
#include "tests/support/etcd_cluster.h"

namespace podkeeper::testing {
namespace {

class LostStore : public MachineTest {
 protected:
  // It adds a line to a file in its volume at each start, and shows the file.
  static std::string database(const std::string& node_name) {
    return PodBuilder{"db", {"sh", "-c", "echo start >>/run/data/starts; cat /run/data/starts; exec sleep 1000"}}
        .with("volumeMounts", "[{name: data, mountPath: /run/data}]")
        .spec("nodeSelector", "{kubernetes.io/hostname: " + node_name + "}")
        .in_set("StatefulSet", 1, with_claim("local"));
  }
  // In the coordinator's folder.
  std::string in_folder(const std::string& script) {
    return shell("cd " + (node().state() / "coordinator").native() + "; " + script);
  }
  void stop_cleanly() {
    cluster->coordinator().signal(SIGTERM);
    ASSERT_EQ(cluster->coordinator().wait(), 0);
  }
  std::string refusal(const Argv& words = {"coordinator"}) {
    Process coordinator{node().command(words)};
    EXPECT_EQ(coordinator.wait(), EX_CONFIG);
    return coordinator.err();
  }
  void write_config_maps() {
    for (int number = 0; number < 20; ++number)
      must(api::document_of(cluster->send(
          api::json_request("POST", kConfigMaps, from_yaml(config_map(fmt::format("c{}", number), "{}"))))));
  }
  void restore_from(const Path& backup) {
    must(remove_tree(node().state() / "coordinator"));
    node().output({"restore", backup});
    cluster->start_coordinator();
  }
};

TEST_F(LostStore, NoClusterIsFoundedInPlaceOfOneWhoseDatabaseIsGoneUntilItsFolderIs) {
  const RealEtcd etcd;
  start("a");
  cluster->apply(database("a"));
  node().await_output({"logs", "db-0"}, "start");
  stop_cleanly();
  in_folder("cp cluster.db ../kept");

  for (const char* damage : {": >cluster.db", "rm cluster.db*"}) {
    in_folder(damage);
    EXPECT_THAT(refusal(), AllOf(HasSubstr("cluster.db is missing or empty"), HasSubstr("start afresh")));
    EXPECT_THAT(refusal({"coordinator", "--etcd", etcd.urls()}), HasSubstr("etcd is empty"));
  }

  in_folder("rm -r ./*");
  EXPECT_THAT(refusal(), HasSubstr("cluster.db is missing or empty"));

  in_folder("cp ../kept cluster.db");
  cluster->start_coordinator();
  node().await_output({"exec", "db-0", "--", "cat", "/run/data/starts"}, "start");
  EXPECT_EQ(node().output({"logs", "db-0"}), "start\n");
  stop_cleanly();
  must(remove_tree(node().state() / "coordinator"));
  cluster->start_coordinator();
  EXPECT_THAT(node().output({"get", "sts", "-o", "name"}), IsEmpty());
}

TEST_F(LostStore, ALogThatHasLostWritesIsNoticedAndLeftAsItIs) {
  start("");
  write_config_maps();
  cluster->kill_coordinator();
  in_folder("cp cluster.db-wal ../kept");

  for (const char* damage : {"printf '\\125\\252' | dd of=cluster.db-wal bs=1 seek=100 conv=notrunc",
                             "truncate -s -1 cluster.db-wal", "truncate -s 0 cluster.db-wal", "rm cluster.db-wal"}) {
    const std::string sums = "cat cluster.db* | cksum";
    const std::string before = in_folder(fmt::format("cp ../kept cluster.db-wal; {}; {}", damage, sums));
    EXPECT_THAT(refusal(), HasSubstr("cluster.db has gone back in time")) << damage;
    EXPECT_EQ(in_folder(sums), before) << damage;
  }

  in_folder("cp ../kept cluster.db-wal");
  cluster->start_coordinator();
  EXPECT_THAT(config_maps_on(node()), SizeIs(20));
}

TEST_F(LostStore, AnOldCopyOfTheFolderIsServedOnlyByWayOfARestore) {
  start("");
  stop_cleanly();
  in_folder("cp -a . ../copy");
  cluster->start_coordinator();
  write_config_maps();
  stop_cleanly();
  in_folder("cp -a ../copy/* .");
  EXPECT_THAT(refusal(), HasSubstr("gone back in time"));

  node().output({"backup", node().path("backup")});
  restore_from(node().path("backup"));
  write_config_maps();
  stop_cleanly();
  restore_from(node().path("backup"));

  EXPECT_THAT(config_maps_on(node()), IsEmpty());
}

TEST_F(LostStore, ASetFromAfterTheBackupGetsItsVolumeBack) {
  start("a b", "listen: 127.0.0.1:7443\n");
  node().output({"backup", node().path("backup")});
  write_text(node().manifests() / "db.yaml", database("b"));
  node().await_output({"logs", "db-0"}, "start");
  cluster->kill_coordinator();

  restore_from(node().path("backup"));

  node().await_output({"logs", "db-0"}, "start\nstart\n");
  EXPECT_THAT(words(node().output({"get", "pv", "-o", "name"})), SizeIs(1));
}

TEST_F(LostStore, NoWriteIsAcknowledgedToADatabaseThatIsRemovedInUseAndABackupSavesIt) {
  start("");
  write_config_maps();
  in_folder("rm cluster.db");

  const auto refused =
      api::document_of(cluster->send(api::json_request("POST", kConfigMaps, from_yaml(config_map("late", "{}")))));

  ASSERT_FALSE(refused);
  EXPECT_THAT(refused.error().message, HasSubstr("has been removed or emptied"));
  node().output({"backup", node().path("backup")});
  stop_cleanly();
  restore_from(node().path("backup"));
  EXPECT_THAT(config_maps_on(node()), SizeIs(20));
}

TEST_F(LostStore, AnyObjectOfAUsersGuardsAClusterAgainstAnEmptyEtcd) {
  const RealEtcd etcd;
  for (const std::string& object :
       {secret("key", "{a: b}"), config_map("app", "{}"),
        std::string{"{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}"}}) {
    start("");
    cluster->apply(object);
    stop_cleanly();
    EXPECT_THAT(refusal({"coordinator", "--etcd", etcd.urls()}), HasSubstr("etcd is empty")) << object;
  }

  start("a");
  stop_cleanly();
  node().configure(etcd.setting());
  cluster->start_coordinator();
  node().await_output({"get", "nodes"}, "Ready");
}

TEST_F(LostStore, AnEtcdThatIsSetBackToASnapshotIsNoticed) {
  RealEtcd etcd;
  start("", etcd.setting());
  node().await_output({"get", "namespaces"}, "default");
  const std::string in_etcd = "cd " + etcd.folder().native() + "; ";
  etcd.kill();
  shell(in_etcd + "cp -a 127.0.0.1 snapshot");
  etcd.start();
  node().await_output({"get", "namespaces"}, "default");
  write_config_maps();

  etcd.kill();
  shell(in_etcd + "rm -r 127.0.0.1; mv snapshot 127.0.0.1");
  etcd.start();

  await("the coordinator to exit", [&] {
    std::ignore = cluster->send({.path = kConfigMaps});
    return cluster->coordinator().has_exited();
  });
  EXPECT_THAT(cluster->coordinator().err(), HasSubstr("etcd has gone back in time"));
}

}  // namespace
}  // namespace podkeeper::testing
