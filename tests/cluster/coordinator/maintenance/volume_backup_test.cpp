// `podkeeper volume backup`, `snapshots` and `restore`, and backupSchedule.
#include <csignal>
#include <regex>

#include "tests/cluster/coordinator/maintenance/volumes.h"
#include "tests/fleet/stock_images.h"

namespace podkeeper::testing {
namespace {

class VolumeBackup : public VolumeTest {
 protected:
  std::string settings() override {
    shell("cd " + files.path().native() + "; umask 77; echo one >restic.key; echo two >cluster.key");
    return VolumeTest::settings() +
           fmt::format(
               "backupRepository: local:{0}/volumes\nbackupPasswordFile: {0}/restic.key\n"
               "clusterBackupRepository: {0}/cluster\nclusterBackupPasswordFile: {0}/cluster.key\n",
               files.path().native());
  }
  std::string last_snapshot() {
    return std::string{words(split(trim(volume({"snapshots"}).out), '\n').back()).front()};
  }
  // They are the local data-db-0 and the shared log-db-0.
  void start_with_two_claims(PodBuilder pod) {
    const auto claim = [](const char* name, const char* storage_class) {
      return fmt::format(
          "{{metadata: {{name: {}}}, spec: {{storageClassName: {}, accessModes: [ReadWriteOnce], resources: "
          "{{requests: "
          "{{storage: 1Gi}}}}}}}}",
          name, storage_class);
    };
    start_on_b(pod.with("volumeMounts", "[{name: data, mountPath: /data}, {name: log, mountPath: /mnt}]")
                   .in_set("StatefulSet", 1,
                           "{volumeClaimTemplates: [" + claim("data", "local") + ", " + claim("log", "shared") + "]}"));
  }
  void restart_with(const std::string& name, const std::string& more) {
    node(name).configure(settings() + more);
    node(name).kill_agent();
    node(name).start_agent();
  }
};

TEST_F(VolumeBackup, ARestoreBringsBackOneMomentAndKeepsWhatItReplaces) {
  start_redis();
  shell("chown 12:34 " + folder_on("b").native());
  ask_redis("set word first");
  const std::string uid = field("pod/db-0", ".metadata.uid");
  EXPECT_THAT(volume({"backup", "data-db-0"}).out,
              ContainsRegex("^Saved default/data-db-0 as the snapshot [0-9a-f]{8}, after a pause of [0-9.]+m?s.\n$"));
  const std::string first = last_snapshot();
  ask_redis("set word second");
  EXPECT_THAT(volume({"backup", "--all"}).out, HasSubstr("Saved the cluster's objects as the snapshot"));
  ask_redis("set word third");
  EXPECT_EQ(field("pod/db-0", ".metadata.uid"), uid);
  EXPECT_THAT(volume({"list"}).out, ContainsRegex("[0-9]+s ago +0\n$"));
  EXPECT_THAT(volume({"restore", "data-db-0", "--snapshot", "12345678"}).err,
              HasSubstr("has no snapshot \"12345678\" of default/data-db-0"));
  EXPECT_EQ(ask_redis("get word"), "third");

  succeed({"restore", "data-db-0"});
  EXPECT_EQ(ask_redis("get word"), "second");
  succeed({"restore", "data-db-0", "--snapshot", first, "--to", "c"});
  EXPECT_EQ(ask_redis("get word"), "first");

  EXPECT_EQ(home(), "c");
  EXPECT_EQ(shell("stat -c %u:%g " + folder_on("c").native()), "12:34\n");
  EXPECT_THAT(shell("grep -rl third " + (node("b").state() / "volumes").native()), HasSubstr(".replaced-"));
  node().await_output({"volume", "list"}, ".moved-");
}

TEST_F(VolumeBackup, AllOfAPodsClaimsAreOfTheSameMomentWhereverTheyAre) {
  // The second file never has a number that the first has not had.
  const PodBuilder pod = PodBuilder{"db",
                                    {"sh", "-c",
                                     "trap exit TERM; test -e /data/n && { sleep 1000 & wait; }; while :; do n=$((n + "
                                     "1)); echo $n >>/data/n; echo $n >>/mnt/n; done"}};
  start_with_two_claims(pod);

  EXPECT_THAT(volume({"backup", "log-db-0"}).out, HasSubstr("Saved default/log-db-0, default/data-db-0 as"));
  succeed({"restore", "data-db-0"});

  EXPECT_THAT(inside("db-0", "echo $(($(tail -n 1 /data/n) - $(tail -n 1 /mnt/n)))"), AnyOf("0", "1"));
}

TEST_F(VolumeBackup, ARestoreThatCannotReplaceOneClaimReplacesNoneAndCanBeCancelled) {
  const std::string hook =
      fmt::format("touch {0}/stopping; until test -e {0}/go; do sleep 0.05; done", files.path().native());
  start_with_two_claims(PodBuilder{"db", {"sleep", "1000"}}.pre_stop({"sh", "-c", hook}));
  inside("db-0", "echo old | tee /data/word /mnt/word");
  succeed({"backup", "data-db-0"});
  inside("db-0", "echo new | tee /data/word /mnt/word");
  const Path second = cluster->shared_root() / field("pvc/log-db-0", ".spec.volumeName");
  Process restore{node().command({"volume", "restore", "data-db-0"})};
  await("the fetch to end", [&] { return path_exists(files / "stopping"); }, 60s);
  // A mount point cannot be renamed.
  shell(fmt::format("mount --bind {0} {0}", second.native()));
  mounts_.push_back(second);
  write_text(files / "go", "");
  node().await_output({"status"}, "another try, after: on b: rename ");

  succeed({"cancel", "data-db-0"});

  EXPECT_EQ(restore.wait(), 1);
  await_inside("db-0", "cat /data/word /mnt/word", "new\nnew");
}

TEST_F(VolumeBackup, ANewClusterDoesNotSaveItselfOverTheOneThatWasLost) {
  succeed({"backup", "--all"});
  cluster.emplace(settings());
  cluster->start_coordinator();
  cluster->start_node("a");
  EXPECT_THAT(volume({"backup", "--all"}).err, HasSubstr("its clusterBackupRepository holds another cluster"));
}

TEST_F(VolumeBackup, AStagingCopyNeverCrossesTheEvictionThreshold) {
  start_redis();
  shell("head -c 64M /dev/urandom >" + (folder_on("b") / "large").native());
  const std::int64_t free = static_cast<std::int64_t>(std::filesystem::space(node("b").state()).available);
  restart_with(
      "b", fmt::format("evictionSoft: {{nodefs.available: '{}'}}\nevictionSoftGracePeriod: {{nodefs.available: 1h}}\n",
                       free + (std::int64_t{10} << 30U)));

  EXPECT_THAT(volume({"backup", "data-db-0"}).err, ContainsRegex("too little room in .*: 64.*Mi is needed"));

  EXPECT_THAT(must(list_directory(node("b").state() / "volumes")), SizeIs(1));
}

TEST_F(VolumeBackup, OnXfsItNeedsNoRoomForACopy) {
  const Path volumes = node("b").state() / "volumes";
  shell(fmt::format("truncate -s 400M {0}; mkfs.xfs -q {0}; mkdir {1}; mount -o loop {0} {1}",
                    (files / "disk").native(), volumes.native()));
  mounts_.push_back(volumes);
  start_redis();
  shell("head -c 220M /dev/zero >" + (folder_on("b") / "large").native());
  ask_redis("set word cloned");

  succeed({"backup", "data-db-0"});

  succeed({"restore", "data-db-0", "--to", "c"});
  EXPECT_EQ(ask_redis("get word"), "cloned");
}

TEST_F(VolumeBackup, TheScheduleSavesAndForgetsAndItsFailuresShow) {
  start_redis();
  succeed({"backup", "data-db-0"});
  node().configure(settings() + "backupSchedule: '@every 15s'\nbackupKeep: {last: 1}\n");
  cluster->kill_coordinator();
  cluster->start_coordinator();
  std::set<std::string> scheduled;
  const auto has_forgotten_one = [&] {
    const json::value listed = parse_json(volume({"snapshots", "-o", "json"}).out).value_or({});
    const auto snapshots = at_path(listed, "snapshots").items();
    if (snapshots.size() > 1) scheduled.insert(snapshots.back()["id"].string());
    return scheduled.size() > 1 && snapshots.size() == 2 && !snapshots.front()["isScheduled"].is_true();
  };
  await("a second run", has_forgotten_one, 150s);
  EXPECT_THAT(kubectl("get --raw /metrics"), AllOf(HasSubstr(R"(last_backup_time_seconds{subject="cluster"})"),
                                                   HasSubstr(R"({subject="default/data-db-0"})")));

  write_text(files / "restic.key", "wrong\n");
  await(
      "the failure",
      [&] {
        return node()
                   .cli({"status"})
                   .out.find(
                       "The last backup of the claim default/data-db-0 has failed: on b: restic: wrong password") !=
               std::string::npos;
      },
      60s);
  EXPECT_THAT(kubectl("describe pvc data-db-0"), HasSubstr("BackupFailed"));
  EXPECT_THAT(kubectl("get --raw /metrics"), HasSubstr(R"(problems{topic="backup",subject="default/data-db-0"} 1)"));
}

TEST_F(VolumeBackup, ARepositoryThatHasVanishedIsNotMadeAnew) {
  start_redis();
  succeed({"backup", "data-db-0"});
  std::filesystem::rename(files / "volumes", files / "unmounted");
  EXPECT_THAT(volume({"backup", "data-db-0"}).err, HasSubstr("unable to open config file"));
  EXPECT_FALSE(path_exists(files / "volumes"));
}

class Rebuild : public VolumeBackup {
 protected:
  void SetUp() override {
    if (!path_exists(build_dir() / "clients/postgres")) GTEST_SKIP() << "needs postgres; see ./dev test";
    VolumeBackup::SetUp();
  }
  void prepare_machines() override {
    StockImages images{*cluster};
    images.add_postgres();
    images.share_with({"b", "c"});
  }

  // The commands under a heading of docs/maintenance.md, on a. Nodes vm1 to vm3 are a to c.
  void follow(const std::string& heading) {
    const std::string page = must(read_file(source_dir() / "docs/maintenance.md"));
    const std::size_t start = page.find("```sh\n", page.find(heading)) + 6;
    std::string script = page.substr(start, page.find("```", start) - start);
    for (const auto& [written, meant] : {std::pair<const char*, std::string>{"sudo systemctl .*", ""},
                                         {"sudo podkeeper", join(node().command({}), " ")},
                                         {"sudo ", ""},
                                         {"s3:https://example.com/cluster", files / "cluster"},
                                         {"/etc/podkeeper", files.path()},
                                         {"/root", files.path()},
                                         {"vm2", "b"},
                                         {"vm3", "c"}})
      script = std::regex_replace(script, std::regex{written}, meant);
    shell("set -e; export RESTIC_CACHE_DIR=" + (files / "cache").native() + "\n" + script);
  }
  std::string in_database(const std::string& script) {
    return std::string{trim(node().output(
        {"exec", "-n", "shop", "database-0", "--", "sh", "-ec", "export PGHOST=/tmp PGPASSWORD=secret; " + script}))};
  }
};

TEST_F(Rebuild, TheRepositoriesAloneBringBackADatabaseThatWasSavedUnderLoad) {
  kubectl("create namespace shop");
  kubectl("-n shop create secret generic database --from-literal=PGPASSWORD=secret");
  kubectl("cordon a b");
  kubectl("apply -f " + (source_dir() / "manifests/examples/stack/database.yaml").native());
  kubectl("-n shop rollout status statefulset/database");
  kubectl("uncordon a b");
  in_database("pgbench -i -s 2 -q");
  {
    const Process load{node().command({"exec", "-n", "shop", "database-0", "--", "env", "PGPASSWORD=secret", "pgbench",
                                       "-h", "/tmp", "-c", "2", "-R", "300", "-T", "200"})};
    await("transactions",
          [&] { return parse_integer(in_database("psql -At -c 'select count(*) from pgbench_history'")) > 300; });
    succeed({"backup", "--all"});
  }
  EXPECT_EQ(field("-n shop pod/database-0", ".status.containerStatuses[0].restartCount"), "0");

  const std::string kubeconfig = must(read_file(node().path("kubeconfig")));
  cluster.emplace(settings());
  write_text(node().path("kubeconfig"), kubeconfig);
  shell(R"(for host in a b c; do nsenter --net=/run/netns/$host sh -c 'nft flush ruleset
    for link in $(ip -br link | grep -o "^podkeeper[^ @]*"); do ip link delete $link; done; true'; done)");
  for (const std::string name : {"b", "c"}) node(name).network = "/run/netns/" + name;
  prepare_machines();
  follow("Restore the cluster's objects");
  cluster->start_coordinator();
  node().start_agent();
  await(
      "the old nodes to fall silent",
      [&] { return std::ranges::count(words(node().cli({"status"}).out), "Silent") == 2; }, 60s);
  follow("Delete the nodes");
  for (const char* name : {"b", "c"}) cluster->start_node(name);
  follow("Restore each claim");

  // The kubeconfig is the old one.
  EXPECT_EQ(field("-n shop statefulset/database", ".status.readyReplicas"), "1");
  in_database("pg_amcheck --install-missing --heapallindexed --parent-check");
  EXPECT_EQ(in_database("psql -At -c 'select count(*) > 300, sum(delta) = (select sum(abalance) from pgbench_accounts) "
                        "from pgbench_history'"),
            "t|t");
  succeed({"backup", "--all"});
}

}  // namespace
}  // namespace podkeeper::testing
