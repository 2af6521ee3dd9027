// `podkeeper volume move`, `list` and `prune`.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/xattr.h>

#include <csignal>
#include <random>

#include "api/maintenance/volume_job.h"
#include "base/json_fields.h"
#include "tests/cluster/coordinator/maintenance/volumes.h"
#include "tests/support/registry.h"

namespace podkeeper::testing {
namespace {

using VolumeMove = VolumeTest;

// All that a move must keep, but the blocks of a file.
std::string contents_of(const Path& folder) {
  return shell("cd " + folder.native() + R"sh(
    find . -printf '%p %y %U:%G %m %n %l %T@\n' | sort
    find . -type f -size -10M -print0 | sort -z | xargs -0 md5sum
    tar --xattrs --xattrs-include='*' -c . | tar --xattrs --xattrs-include='*' -tvv | grep '^ *x:' | sort)sh");
}

TEST_F(VolumeMove, NoRequestFailsAndTheOldCopyStaysUntilItIsPruned) {
  start_redis();
  const Path old_folder = folder_on("b");
  const Counter counter{address_of("db")};
  counter.await_more();

  const Finished moved = volume({"move", "data-db-0", "--to", "c"});

  ASSERT_EQ(moved.code, 0) << moved;
  EXPECT_THAT(moved.out, HasSubstr("default/data-db-0 is on c, after a pause of "));
  EXPECT_EQ(home(), "c");
  counter.await_more();
  succeed({"move", "default/data-db-0", "--to", "a"});
  counter.await_more();
  EXPECT_EQ(counter.failed, 0);
  EXPECT_EQ(counter.lost, 0);
  EXPECT_THAT(kubectl("get pv -o wide"), ContainsRegex("NODE\n.* a\n"));
  EXPECT_THAT(volume({"move", "pvc/data-db-0", "--to", "a"}).out, "default/data-db-0 is on a.\n");

  node().await_output({"volume", "list"}, ".moved-");
  EXPECT_FALSE(path_exists(old_folder));
  await("both copies", [&] { return words(volume({"list"}).out).at(11) == "2"; });
  EXPECT_THAT(volume({"list"}).out, ContainsRegex("default/data-db-0 +a +[0-9.]+Ki +never +2\n"));
  EXPECT_THAT(volume({"prune"}).err, HasSubstr("nothing was deleted"));
  EXPECT_THAT(must(list_directory(old_folder.parent_path())), SizeIs(1));
  EXPECT_EQ(run({"sh", "-c", "echo y | " + join(node().command({"volume", "prune"}), " ")}).code, 0);
  EXPECT_THAT(must(list_directory(old_folder.parent_path())), IsEmpty());
  counter.await_more();
}

TEST_F(VolumeMove, EveryKindOfFileAndOfWriteArrives) {
  const std::string hook =
      fmt::format("touch {0}/stopping; until test -e {0}/go; do sleep 0.05; done", files.path().native());
  start_on_b(PodBuilder{"db", {"sleep", "1000"}}
                 .with("volumeMounts", "[{name: data, mountPath: /data}]")
                 .pre_stop({"sh", "-c", hook})
                 .in_set("StatefulSet", 1, with_claim("local")));
  const Path source = folder_on("b");
  const auto in_source = [&](const std::string& script) { shell("cd " + source.native() + "\n" + script); };
  in_source(R"sh(chown 999:998 .; chmod 2750 .; mkdir -p left right 'a folder'; mkfifo pipe; mknod null c 1 3
    echo one >owned; chown 1234:5678 owned; chmod 4711 owned; ln owned twin; ln -s /etc/passwd link; echo x >"a folder/$(printf 'new\nline')"
    truncate -s 100M sparse; echo end >>sparse; head -c 8192 /dev/zero >mapped; echo gone >doomed
    echo 1111 >same; echo split >one; ln one two; echo l >left/file; echo r >right/file; touch -r left/file right/file)sh");
  ASSERT_EQ(::setxattr((source / "owned").c_str(), "trusted.colour", "blue", 4, 0), 0);
  const UniqueFd file = must(open_file(source / "mapped", O_RDWR));
  auto* const page = static_cast<volatile char*>(::mmap(nullptr, 1, PROT_WRITE, MAP_SHARED, file.get(), 0));
  *page = 'A';
  // Files that are younger are sent again anyway.
  const WallTime made = wall_now();
  await("the files to settle", [&] { return wall_now() > made + 1100ms; });

  Process move{node().command({"volume", "move", "data-db-0", "--to", "c"})};
  await("the first pass to end", [&] {
    *page = *page == 'A' ? 'B' : 'A';
    return path_exists(files / "stopping");
  });
  *page = 'Z';
  in_source(R"(touch -r same stamp; echo 2222 >same; touch -r stamp same; rm stamp doomed
    rm two; echo other >two; mv left middle; mv right left; mv middle right)");
  const std::string wanted = contents_of(source);
  write_text(files / "go", "");

  ASSERT_EQ(move.wait(), 0) << move.err();
  EXPECT_EQ(contents_of(folder_on("c")), wanted);
  EXPECT_THAT(wanted, HasSubstr("trusted.colour"));
  EXPECT_LT(measure_tree(folder_on("c")).bytes, 1 << 20);
  EXPECT_EQ(std::filesystem::file_size(folder_on("c") / "sparse"), (100 << 20) + 4);
}

TEST_F(VolumeMove, ATargetWithTooLittleRoomIsFoundBeforeThePodIsStopped) {
  give_small_disk("c", "4m");
  start_redis();
  shell("head -c 8M /dev/urandom >" + (folder_on("b") / "large").native());
  const std::string uid = field("pod/db-0", ".metadata.uid");

  const Finished refused = volume({"move", "data-db-0", "--to", "c"});

  EXPECT_THAT(refused.err, ContainsRegex("on c: there is too little room in .*: 8.*Mi is needed"));
  EXPECT_EQ(field("pod/db-0", ".metadata.uid"), uid);
  EXPECT_THAT(kubectl("describe pvc data-db-0"), HasSubstr("MoveFailed"));
  await("the target to be cleaned", [&] { return must(list_directory(node("c").state() / "volumes")).empty(); });
}

TEST_F(VolumeMove, ATargetThatFillsDuringThePauseLeavesThePodOnItsSource) {
  give_small_disk("c", "4m");
  start_on_b(redis()
                 .pre_stop({"sh", "-c", "redis-cli set last word; head -c 8M /dev/urandom >/data/large"})
                 .in_set("StatefulSet", 1, with_claim("local")));

  EXPECT_THAT(volume({"move", "data-db-0", "--to", "c"}).err, HasSubstr("too little room"));

  await_inside("db-0", "redis-cli get last", "word");
  EXPECT_EQ(home(), "b");
}

TEST_F(VolumeMove, APodWithNoSetMovesWithAllItsClaims) {
  const auto claim = [](const std::string& name) {
    return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: " + name +
           "}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n---\n";
  };
  const PodBuilder pod = PodBuilder{"db-0", {"sleep", "1000"}}
                             .with("volumeMounts", "[{name: one, mountPath: /mnt}, {name: two, mountPath: /data}]")
                             .spec("volumes",
                                   "[{name: one, persistentVolumeClaim: {claimName: one}}, {name: two, "
                                   "persistentVolumeClaim: {claimName: two}}, "
                                   "{name: unused, persistentVolumeClaim: {claimName: unused}}]");
  start_on_b(claim("one") + claim("two") + claim("unused") + pod.yaml(), "db-0");
  inside("db-0", "echo 1 >/mnt/file; echo 2 >/data/file");
  std::filesystem::remove(folder_on("b", "unused"));

  succeed({"move", "two", "--to", "c"});

  EXPECT_EQ(home(), "c");
  EXPECT_EQ(inside("db-0", "cat /mnt/file /data/file"), "1\n2");
}

TEST_F(VolumeMove, WhatCannotWorkIsRefusedWithItsCause) {
  start_on_b(redis().spec("nodeSelector", "{kubernetes.io/hostname: b}").in_set("StatefulSet", 1, with_claim("local")));
  EXPECT_THAT(volume({"move", "nothing", "--to", "c"}).err, HasSubstr("the claim default/nothing does not exist"));
  EXPECT_THAT(volume({"move", "data-db-0", "--to", "d"}).err, HasSubstr("there is no node \"d\""));
  EXPECT_THAT(volume({"move", "data-db-0", "--to", "c"}).err,
              HasSubstr("the pod db-0 could not start on c, which lacks the label"));
  EXPECT_THAT(volume({"backup", "data-db-0"}).err, HasSubstr("the node b has no backupRepository"));
}

TEST_F(VolumeMove, AVolumeWhoseDiskIsNotMountedIsNotTakenForEmpty) {
  start_redis();
  const Path folder = folder_on("b");
  shell("mount -t tmpfs own " + folder.native());
  kubectl("delete pod db-0");
  node().await_ready("db-0");
  shell(fmt::format("umount --lazy {0}; rm -r {0}/*", folder.native()));

  EXPECT_THAT(volume({"move", "data-db-0", "--to", "c"}).err, HasSubstr("mounted"));
  EXPECT_EQ(home(), "b");
}

TEST_F(VolumeMove, AClusterThatIsRestoredToBeforeTheMoveFindsTheVolumeWhereItIs) {
  start_redis();
  node().output({"backup", files / "backup"});
  succeed({"move", "data-db-0", "--to", "c"});
  ask_redis("set word later");
  const Path stranger = node("b").state() / "volumes/pvc-of-no-record";
  must(make_directories(stranger));

  cluster->kill_coordinator();
  std::filesystem::rename(node().state() / "coordinator", files / "old");
  node().output({"restore", files / "backup"});
  cluster->start_coordinator();

  await_field("pod/db-0", ".spec.nodeName", "c");
  await_inside("db-0", "redis-cli get word", "later");
  succeed({"prune", "--yes"});
  EXPECT_THAT(must(list_directory(stranger.parent_path())), ElementsAre(stranger.filename()));
}

using MoveOfAnImage = KubectlTest;

TEST_F(MoveOfAnImage, TheTargetPullsWithThePodsSecretBeforeThePodIsStopped) {
  const ImageLayout layout;
  layout.build("1");
  const Registry registry{5000, "user:word"};
  const std::string image = registry.push(layout.source("1"), "app:1");
  const auto trust_registry = [&](const std::string& name) {
    node(name).configure("insecureRegistries: ['127.0.0.1:5000']");
    node(name).kill_agent();
    node(name).start_agent();
  };
  trust_registry("b");
  kubectl("cordon a c");
  apply(pull_secret(registry.address(), "user:word") + "\n---\n" +
        PodBuilder{"db", {"puppet", "/data/journal", "db"}}
            .with("image", "'" + image + "'")
            .with("volumeMounts", "[{name: data, mountPath: /data}]")
            .spec("imagePullSecrets", "[{name: login}]")
            .in_set("StatefulSet", 1, with_claim("local")));
  kubectl("rollout status statefulset/db");
  kubectl("uncordon a c");
  const std::string uid = field("pod/db-0", ".metadata.uid");

  EXPECT_THAT(node().cli({"volume", "move", "data-db-0", "--to", "c"}).err, HasSubstr("on c: cannot pull \"" + image));
  EXPECT_EQ(field("pod/db-0", ".metadata.uid"), uid);

  trust_registry("c");
  node().output({"volume", "move", "data-db-0", "--to", "c"});
  EXPECT_THAT(kubectl("describe pod db-0"), AllOf(HasSubstr("Started"), Not(HasSubstr("Pulling"))));
}

TEST_F(VolumeMove, DrainingOrDeletingTheNodeWarnsAndAReleasedVolumeIsPruned) {
  start_redis();
  const std::string warning =
      "the node b holds the only copy of the claim default/data-db-0; to move it while the node is up, run: podkeeper "
      "volume move data-db-0 -n default --to a";
  EXPECT_THAT(attempt("drain b").err, HasSubstr(warning));
  succeed({"move", "data-db-0", "--to", "c"});
  EXPECT_EQ(ask_redis("ping"), "PONG");
  await("the old copy", [&] { return volume({"list"}).out.find(".moved-") != std::string::npos; });

  node("c").output({"shutdown", "start"});
  EXPECT_THAT(attempt("delete node c --dry-run=server").err, HasSubstr("the node c holds the only copy"));
  node("c").output({"shutdown", "cancel"});
  const Path folder = folder_on("c");
  kubectl("delete statefulset/db pvc/data-db-0");
  EXPECT_THAT(volume({"list"}).out, ContainsRegex(" c +.* default/data-db-0 +released"));
  succeed({"prune", "--yes"});
  EXPECT_FALSE(path_exists(folder));
  EXPECT_EQ(kubectl("get pv -o name"), "");
  EXPECT_EQ(volume({"prune"}).out, "There is nothing to prune.\n");
}

// PODKEEPER_KILLS=COUNT runs that many, and PODKEEPER_SEED=N chooses their moments.
TEST_F(VolumeMove, WhateverIsKilledOneCopyIsTheTruthAndHasEveryWrite) {
  const std::int64_t kills = parse_integer(environment_variable("PODKEEPER_KILLS")).value_or(8);
  std::mt19937 random{static_cast<unsigned>(parse_integer(environment_variable("PODKEEPER_SEED")).value_or(1))};
  start_redis();
  shell("head -c 20M /dev/urandom >" + (folder_on("b") / "ballast").native());
  const Counter counter{address_of("db")};
  std::map<std::string, int> outcomes;
  for (std::int64_t round = 0; round < kills; ++round) {
    const std::string from = home();
    const std::string to = from == "b" ? "c" : "b";
    const json::value request =
        to_json(api::VolumeRequest{api::Operation::kMove, {{"PersistentVolumeClaim", "default", "data-db-0"}}, to});
    const std::string route =
        "/podkeeper/v1/volume-jobs/" +
        at_path(must(api::document_of(cluster->send(api::json_request("POST", "/podkeeper/v1/volume-jobs", request)))),
                "0.id")
            .string();
    const auto job = [&] { return from_json<api::VolumeJob>(cluster->get(route)); };
    const auto step = static_cast<api::VolumeJob::Step>(1 + random() % 6);
    await("a step of the move", [&] { return job().step >= step; });
    // The moment within the step.
    std::this_thread::sleep_for(random() % (random() % 2 == 0 ? 20 : 200) * 1ms);
    const std::string moment = to_json(job().step).as_string().c_str();

    if (round % 4 < 2) {
      RealNode& victim = node(round % 4 == 0 ? from : to);
      victim.kill_agent();
      victim.start_agent();
    } else if (round % 4 == 2) {
      cluster->kill_coordinator();
      cluster->start_coordinator();
    } else {
      // Every connection of the node breaks, and for a moment no new one can be made.
      const std::string host = on_host(random() % 2 == 0 ? from : to);
      shell(host + R"(sh -c "nft 'table inet cut { chain out {
        type filter hook output priority 0; tcp dport 7443 reject with tcp reset; }; }'
        ss -K dport 7443 >/dev/null 2>&1; sleep 0.3; nft delete table inet cut")");
    }

    await("the move to end", [&] { return job().is_over(); }, 100s);
    ++outcomes[moment + (job().error.empty() ? ": moved" : ": " + job().error)];
    counter.await_more();
    const std::string truth = job().error.empty() ? to : from;
    ASSERT_EQ(home(), truth) << to_text(to_json(job()));
    await("the other copy to be set aside", [&] { return !path_exists(folder_on(truth == to ? from : to)); });
    ASSERT_EQ(counter.lost, 0) << "in round " << round;
    ASSERT_FALSE(path_exists(files / "twice")) << "in round " << round;
    if (round % 10 == 9) succeed({"prune", "--yes"});
  }
  std::cout << counter.acknowledged << " writes were acknowledged, and " << counter.failed << " requests failed\n";
  for (const auto& [outcome, count] : outcomes) std::cout << count << " killed at " << outcome << '\n';
}

}  // namespace
}  // namespace podkeeper::testing
