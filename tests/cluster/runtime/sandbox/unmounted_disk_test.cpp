// A pod never starts on an empty folder while the disk with its data is not mounted; and fsGroup on what a claim holds.
#include <fmt/core.h>

#include "base/text.h"
#include "tests/cluster/fixture.h"
#include "tests/support/stand_in.h"

namespace podkeeper::testing {
namespace {

// One node, and a disk at /run/disk whose files outlast its unmounting.
class DiskTest : public MachineTest {
 protected:
  void SetUp() override {
    MachineTest::SetUp();
    if (IsSkipped()) return;
    shell("mkdir /run/disk /run/device; mount -t tmpfs disk /run/device");
    start("a");
  }

  static void mount_disk(const std::string& place = "/run/disk") { shell("mount --bind /run/device " + place); }
  static void unmount_disk(const std::string& place = "/run/disk") { shell("umount --lazy " + place); }

  // At each start it adds a line to a file in its volume.
  PodBuilder database(const std::string& name) {
    return PodBuilder{name, {"sh", "-c", "echo row >>/run/data/rows; exec " + join(node().puppet(name), " ")}}.with(
        "volumeMounts", "[{name: data, mountPath: /run/data}]");
  }
  PodBuilder on_host_path(const std::string& path) {
    return database("db").spec("volumes", "[{name: data, hostPath: {path: " + path + "}}]");
  }
  void apply_volume(const std::string& source) {
    cluster->apply(R"({apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {storageClassName: manual,
      capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], nodeAffinity: {required: {nodeSelectorTerms: [
      {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [a]}]}]}}, )" +
                   source + "}}");
  }
  void apply_set(const PodBuilder& pod, const std::string& storage_class = "") {
    cluster->apply(pod.in_set("StatefulSet", 1, storage_class.empty() ? "{}" : with_claim(storage_class)));
  }
  void replace_pod() { node().output({"delete", "pod", "db-0"}); }
  void await_refusal(const std::string& part, const std::string& pod = "db-0") {
    await("the refusal " + part, [&] { return node().field(pod, "status").find(part) != std::string::npos; });
  }
  static std::string files_in(const std::string& folder) { return shell("ls -A " + folder); }
};

class UnmountedDisk : public DiskTest {
 protected:
  // The set has been applied, with its data in `folder` on the disk.
  void expect_to_wait_for_the_disk(const std::string& folder) {
    node().await_status("db-0", "Running");
    await_starts(1);
    unmount_disk();
    replace_pod();
    await_refusal("was on a disk at /run/disk, which is not mounted");
    EXPECT_EQ(files_in("/run/disk"), "");
    mount_disk();
    await_starts(2);
    EXPECT_EQ(must(read_file(folder + "/rows")), "row\nrow\n");
  }
};

TEST_F(UnmountedDisk, AHandMadeHostPathVolumeIsNotMadeAnew) {
  mount_disk();
  apply_volume("hostPath: {path: /run/disk/db, type: DirectoryOrCreate}");
  apply_set(database("db"), "manual");
  expect_to_wait_for_the_disk("/run/disk/db");
}

TEST_F(UnmountedDisk, ItsMountPointIsNotTakenForALocalVolume) {
  mount_disk();
  apply_volume("local: {path: /run/disk}");
  apply_set(database("db"), "manual");
  expect_to_wait_for_the_disk("/run/disk");
}

TEST_F(UnmountedDisk, NorForAStatefulSetsOwnHostPath) {
  mount_disk();
  apply_set(on_host_path("/run/disk"));
  expect_to_wait_for_the_disk("/run/disk");
}

TEST_F(UnmountedDisk, NorForASubPathOfIt) {
  mount_disk();
  apply_set(on_host_path("/run").with("volumeMounts", "[{name: data, mountPath: /run/data, subPath: disk}]"));
  expect_to_wait_for_the_disk("/run/disk");
}

TEST_F(UnmountedDisk, ASlipInAStatefulSetsPathMakesNoEmptyFolder) {
  apply_set(on_host_path("/run/disk/db"));
  await_starts(1);
  node().await_ready("db-0");

  apply_set(on_host_path("/run/disk/bd"));

  await_refusal("/run/disk/bd does not exist, and this StatefulSet's files are in /run/disk/db");
  EXPECT_EQ(files_in("/run/disk"), "db\n");
  apply_set(on_host_path("/run/disk/db"));
  await_starts(2);
  EXPECT_EQ(must(read_file("/run/disk/db/rows")), "row\nrow\n");
}

TEST_F(UnmountedDisk, AnyPodsWritableHostPathWaitsForItToo) {
  mount_disk();
  node().run_pod(on_host_path("/run/disk/db"));
  unmount_disk();
  ::kill(node().await_event("db start").pid, SIGKILL);
  await_refusal("which is not mounted", "db");
  EXPECT_EQ(files_in("/run/disk"), "");
}

TEST_F(UnmountedDisk, AFolderThatIsMissingOrReplacedByAnEmptyOneIsUsedOnlyOnTheUsersWord) {
  const std::string folder = node().path("data");
  apply_set(on_host_path(folder));
  await_starts(1);
  std::filesystem::rename(folder, folder + ".away");
  replace_pod();
  await_refusal("has been used, and is missing");
  std::filesystem::create_directories(folder + "/lost+found");
  await_refusal(
      "is not the folder that was used before; mount the disk or, to go on with what is there now, create the file " +
      folder + "/.podkeeper-accept");

  write_text(folder + "/.podkeeper-accept", "");

  await_starts(2);
  EXPECT_EQ(files_in(folder), "lost+found\nrows\n");
}

TEST_F(UnmountedDisk, AFolderThatWasEmptiedOrRestoredNeedsNoWordNorDoesANewSetsFolder) {
  const std::string folder = node().path("data");
  apply_set(on_host_path(folder));
  await_starts(1);
  std::filesystem::remove(folder + "/rows");
  replace_pod();
  await_starts(2);
  shell(fmt::format("mv {0} {0}.old; cp -r {0}.old {0}", folder));
  replace_pod();
  await_starts(3);

  node().output({"delete", "statefulset", "db"});
  await("the pod to go", [&] { return node().status("db-0").empty(); });
  std::filesystem::remove_all(folder);
  apply_set(on_host_path(folder));
  await_starts(4);
}

TEST_F(UnmountedDisk, TheClusterRemembersAUsedVolumeWhereTheNodeDoesNot) {
  mount_disk();
  apply_volume("hostPath: {path: /run/disk}");
  apply_set(database("db"), "manual");
  node().await_output({"get", "pv", "disk", "-o", "json"}, "podkeeper/folder-made");
  std::filesystem::remove_all(node().state() / "used-folders");
  unmount_disk();
  replace_pod();
  await_refusal("is not the folder that was used before");
}

TEST_F(UnmountedDisk, ANewSharedClaimDoesNotLandOnTheMountPointOfAnyNode) {
  const std::string root = cluster->shared_root();
  mount_disk(root);
  apply_set(database("db"), "shared");
  node().await_output({"get", "pv", "-o", "json"}, "podkeeper/folder-made");
  cluster->start_node("b");
  unmount_disk(root);

  apply_set(database("here").spec("nodeSelector", "{kubernetes.io/hostname: a}"), "shared");
  apply_set(database("there").spec("nodeSelector", "{kubernetes.io/hostname: b}"), "shared");

  await_refusal("which is not mounted", "here-0");
  await_refusal("is not the folder that was used before", "there-0");
  EXPECT_EQ(files_in(root), "");
  mount_disk(root);
  await_starts(3);
  unmount_disk(root);
}

TEST_F(UnmountedDisk, ANewLocalClaimWaitsForTheDiskThatHoldsTheOthers) {
  const std::string root = node().state() / "volumes";
  std::filesystem::create_directories(root);
  mount_disk(root);
  apply_set(database("db"), "local");
  await_starts(1);
  unmount_disk(root);
  apply_set(database("new"), "local");
  await_refusal("which is not mounted", "new-0");
  EXPECT_EQ(files_in(root), "");
}

TEST_F(UnmountedDisk, EvenAFirstUseWaitsForADiskThatFstabLists) {
  const std::string root = cluster->shared_root();
  const StandIn fstab{"/etc/fstab", "# disks\nserver:/export " + root + "/ nfs nofail 0 0\n"};
  apply_set(database("db"), "shared");
  await_refusal("/etc/fstab has at " + root + ", which is not mounted");
  mount_disk(root);
  await_starts(1);
  unmount_disk(root);
}

TEST_F(UnmountedDisk, OrThatAnEnabledMountUnitHas) {
  if (!path_exists("/etc/systemd/system")) GTEST_SKIP() << "needs /etc/systemd/system";
  shell(R"(mount -t tmpfs units /etc/systemd/system; cd /etc/systemd/system; mkdir local-fs.target.wants
           printf '[Mount]\nWhere = /run/disk\n' >run-disk.mount; ln -s ../run-disk.mount local-fs.target.wants)");
  apply_set(on_host_path("/run/disk/db"));
  await_refusal("run-disk.mount has at /run/disk, which is not mounted");
  shell("umount --lazy /etc/systemd/system");
}

class FsGroup : public DiskTest {
 protected:
  PodBuilder in_group(const std::string& more = "") {
    return database("db").spec("securityContext", "{fsGroup: 2000, " + more + "}");
  }
  static std::string owners(const std::string& files) { return shell("cd /run/disk; stat -c '%n %u:%g %a' " + files); }
};

TEST_F(FsGroup, TheFilesOfAClaimAreGivenToItButNothingBehindALinkOrAMount) {
  shell(R"(cd /run/disk; mkdir -m 700 sub mounted; touch rows sub/tool /run/outside; chmod 4700 sub/tool; mkfifo pipe
           ln -s /run/outside link; mount -t tmpfs -o mode=700 x mounted)");
  apply_volume("local: {path: /run/disk}");
  apply_set(in_group("runAsUser: 1000").with("command", "[sh, -c, 'echo row >>/run/data/rows && exec sleep 1000']"),
            "manual");

  await("the pod to write", [] { return must(read_file("/run/disk/rows")) == "row\n"; });
  EXPECT_EQ(owners(". rows sub sub/tool pipe link /run/outside mounted"),
            ". 0:2000 2775\nrows 0:2000 664\nsub 0:2000 2770\nsub/tool 0:2000 4760\npipe 0:2000 664\nlink 0:2000 777\n"
            "/run/outside 0:0 644\nmounted 0:0 700\n");
}

TEST_F(FsGroup, AClaimWhoseTopFolderMatchesIsLeftAloneUnlessThePolicyIsAlways) {
  shell("cd /run/disk; mkdir -m 700 pgdata; chown 0:2000 .; chmod 2770 .");
  apply_volume("local: {path: /run/disk}");
  apply_set(in_group(), "manual");
  await_starts(1);
  // As when the top folder is PostgreSQL's data folder.
  shell("cd /run/disk; chown 999 .; chmod 00700 .");
  replace_pod();
  await_starts(2);
  EXPECT_EQ(owners(". pgdata"), ". 999:2000 700\npgdata 0:0 700\n");

  apply_set(in_group("fsGroupChangePolicy: Always"), "manual");
  await_starts(3);
  EXPECT_EQ(owners(". pgdata"), ". 999:2000 2770\npgdata 0:2000 2770\n");

  // Only a new pod applies it again, and not the restart of a container.
  shell("chmod 00700 /run/disk/pgdata");
  ::kill(node().await_event("db start", 3).pid, SIGKILL);
  await_starts(4);
  EXPECT_EQ(owners("pgdata"), "pgdata 0:2000 700\n");
}

TEST_F(FsGroup, TheHostsFilesBehindAHostPathVolumeAreNotTouched) {
  apply_volume("hostPath: {path: /run/disk}");
  apply_set(in_group("fsGroupChangePolicy: Always"), "manual");
  await_starts(1);
  EXPECT_EQ(owners("."), ". 0:0 755\n");
}

TEST_F(FsGroup, AChangeThatHangsHoldsUpNeitherTheAgentNorTheShim) {
  if (run({"sh", "-ec", "truncate -s 8M /run/image; mkfs.ext4 -q /run/image; mount /run/image /run/disk"}).code != 0)
    GTEST_SKIP() << "needs mkfs.ext4 and a loop device";
  shell("touch /run/disk/rows; fsfreeze --freeze /run/disk");
  std::shared_ptr<void> frozen{nullptr, [](void*) { run({"fsfreeze", "--unfreeze", "/run/disk"}); }};
  apply_volume("local: {path: /run/disk}");
  apply_set(in_group(), "manual");
  const auto is_helper = [](int pid) {
    return read_file(fmt::format("/proc/{}/comm", pid)).value_or("") == "podkeeper-task\n";
  };
  await("the shim's helper", [&] { return std::ranges::any_of(node().shim_pids(), is_helper); });

  // A new agent answers only once every shim has.
  node().kill_agent();
  node().start_agent();
  node().run_pod(node().pod("other"));
  EXPECT_EQ(node().status("db-0"), "ContainerCreating");
  EXPECT_THAT(node().output({"shutdown", "start"}), HasSubstr("stopped"));
  node().output({"shutdown", "cancel"});
  frozen.reset();

  node().await_event("db start");
  EXPECT_EQ(owners("rows"), "rows 0:2000 664\n");
}

}  // namespace
}  // namespace podkeeper::testing
