#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

class Volumes : public RunningNodeTest {
 protected:
  // Under the test's own folder, so that no mount point is made anywhere else.
  std::string at(const std::string& name) const { return node->path(name); }

  PodBuilder mounting(const std::string& name, const std::string& volume, const std::string& mount = "") const {
    return node->pod(name)
        .with("volumeMounts", "[{name: v, mountPath: " + at("mnt/v") + ", " + mount + "}]")
        .spec("volumes", "[{name: v, " + volume + "}]");
  }

  std::string in_volume(const std::string& pod, const std::string& script) const {
    return inside(pod, "cd " + at("mnt/v") + "; " + script);
  }
};

TEST_F(Volumes, AnEmptyDirIsSharedWithinThePodSurvivesRestartsAndGoesWithIt) {
  const std::string mounts = "[{name: v, mountPath: " + at("mnt/v") + "}]";
  const int pid = node->run_pod(
      mounting("app", "emptyDir: {}").init("fill", sh("echo early >" + at("mnt/v/file"))).with("volumeMounts", mounts));
  EXPECT_THAT(must(list_directory(at("mnt/v"))), IsEmpty());

  ::kill(pid, SIGKILL);
  node->await_event("app start", 2);
  node->await_status("app", "Running");
  EXPECT_EQ(in_volume("app", "cat file; stat -c %a ."), "early\n777\n");

  node->remove("app");
  await("the volume to go", [&] { return shell("find " + at("state") + " -name file").empty(); });
  await("the mount point to go", [&] { return !path_exists(at("mnt")); });
}

TEST_F(Volumes, AMountPointStaysUntilItsLastUserHasGoneEvenIfShimsAreKilled) {
  node->run_pod(mounting("first", "emptyDir: {}"));
  node->run_pod(mounting("second", "emptyDir: {}").restart("Never"));
  in_volume("second", "echo mine >file");

  node->remove("first");
  await("one shim to go", [&] { return node->shim_pids().size() == 1; });
  EXPECT_EQ(in_volume("second", "cat file"), "mine\n");

  ::kill(node->shim_pids().front(), SIGKILL);
  await("the mount point to go", [&] { return !path_exists(at("mnt")); });
}

TEST_F(Volumes, AMountPointThatBecomesAHostPathIsKeptAndPassesForNoDisk) {
  node->run_pod(mounting("first", "emptyDir: {}"));
  const auto on_host = [&](const std::string& name, const std::string& type) {
    return node->pod(name)
        .with("volumeMounts", "[{name: v, mountPath: /run/v}]")
        .spec("volumes", "[{name: v, hostPath: {type: " + type + ", path: " + at("mnt/v") + "}}]");
  };
  node->write(on_host("strict", "Directory"));
  node->await_output({"describe", "pod", "strict"}, "FailedMount");
  node->remove("strict");
  node->run_pod(on_host("second", "DirectoryOrCreate"));

  node->remove("first");
  await("two shims to go", [&] { return node->shim_pids().size() == 1; });
  inside("second", "echo row >/run/v/file");

  EXPECT_EQ(must(read_file(at("mnt/v/file"))), "row\n");
}

TEST_F(Volumes, MountsNestByWhereTheyLeadAndTheWorkingDirectoryIsMadeInThem) {
  shell("cd " + at("") + "; mkdir real host; ln -s real alias");
  declare("settings", config_map("settings", "{a: default, b: one}") + "---\n" + secret("login", "{a: override}"));
  node->run_pod(
      node->pod("app")
          .with("workingDir", at("real/made/here"))
          .with("volumeMounts", "[{name: host, mountPath: " + at("real/data") + "}, {name: outer, mountPath: " +
                                    at("alias") + "}, {name: files, mountPath: " + at("alias/etc") +
                                    "}, {name: one, subPath: a, mountPath: " + at("real/etc/a") + "}]")
          .spec("volumes",
                "[{name: outer}, {name: files, configMap: {name: settings}}, {name: one, secret: {secretName: login}}, "
                "{name: host, hostPath: {path: " +
                    at("host") + "}}]"));

  declare("settings", config_map("settings", "{a: default, b: two}") + "---\n" + secret("login", "{a: override}"));
  await("the update", [&] { return inside("app", "cat ../../etc/b") == "two"; });
  inside("app", "cat ../../etc/a >../../data/seen");

  EXPECT_EQ(must(read_file(at("host/seen"))), "override");
  EXPECT_THAT(must(list_directory(at("real"))), IsEmpty());
}

TEST_F(Volumes, ASubPathWaitsForItsKeyUnlessThatIsOptional) {
  declare("settings", config_map("settings", "{other: x}"));
  node->run_pod(mounting("lenient", "configMap: {name: settings, optional: true}", "subPath: a"));
  node->write(mounting("app", "configMap: {name: settings}", "subPath: a"));
  node->await_output({"describe", "pod", "app"}, "has no file for the subPath \"a\"");

  declare("settings", config_map("settings", "{a: here}"));
  node->await_status("app", "Running");

  EXPECT_EQ(inside("app", "cat " + at("mnt/v")), "here");
}

TEST_F(Volumes, RemovalNeverDeletesThroughALinkOrAMountHoweverDeepTheTree) {
  shell("mkdir " + at("precious") + "; echo keep >" + at("precious/file"));
  node->run_pod(node->pod("app")
                    .with("volumeMounts", "[{name: scratch, mountPath: " + at("mnt/v") +
                                              "}, {name: host, mountPath: " + at("mnt/v/host") + "}]")
                    .spec("volumes", "[{name: scratch}, {name: host, hostPath: {path: " + at("precious") + "}}]"));
  in_volume("app", "test -f host/file; ln -s " + at("precious") + " link; mkdir -p zz/$(printf 'd/%.0s' $(seq 1500))");
  const Path volumes = node->state() / "pods" / node->field("app", "metadata.uid") / "volumes.d";
  node->run_pod(mounting("other", "emptyDir: {}"));
  const Path bound = node->state() / "pods" / node->field("other", "metadata.uid") / "volumes.d/v";
  shell("mount --bind " + at("precious") + " " + bound.native());

  node->remove("app");
  node->remove("other");
  await("the volumes to go", [&] { return !path_exists(volumes); });
  await("the refusal", [&] { return node->agent_log().find("something is mounted there") != std::string::npos; });

  EXPECT_EQ(must(read_file(at("precious/file"))), "keep\n");
  shell("umount " + bound.native());
}

TEST_F(Volumes, AMemoryVolumeHoldsNoMoreThanItsLimit) {
  node->run_pod(mounting("app", "emptyDir: {medium: Memory, sizeLimit: 1Mi}"));
  EXPECT_THAT(in_volume("app", "stat -fc %T .; head -c 2M /dev/zero 2>&1 >big || true"),
              AllOf(HasSubstr("tmpfs"), HasSubstr("No space left")));
}

TEST_F(Volumes, AHostPathOfTheWrongTypeWaitsWithoutUsingUpARun) {
  node->write(
      mounting("app", "hostPath: {type: Directory, path: " + at("late") + "}", "readOnly: true").restart("Never"));
  node->await_output({"describe", "pod", "app"}, "FailedMount");
  EXPECT_EQ(node->status("app"), "ContainerCreating");
  EXPECT_THAT(node->field("app", "status.containerStatuses.0.state.waiting.message"),
              HasSubstr("volume \"v\": find " + at("late") + ": No such file"));

  shell("mkdir " + at("late"));
  node->await_status("app", "Running");

  EXPECT_EQ(node->field("app", "status.containerStatuses.0.restartCount"), "0");
  EXPECT_THAT(in_volume("app", "touch file 2>&1 || true"), HasSubstr("Read-only file system"));
}

TEST_F(Volumes, ASubPathCannotLeaveItsVolume) {
  shell("mkdir " + at("host") + "; ln -s /etc " + at("host/out"));
  const std::string volume = "hostPath: {path: " + at("host") + "}";
  node->write(mounting("linked", volume, "subPath: out/made"));
  node->write(mounting("dotted", volume, "subPathExpr: $(UP)").with("env", "[{name: UP, value: ../x}]"));
  node->run_pod(mounting("fine", volume, "subPathExpr: logs/$(POD)")
                    .with("env", "[{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]"));

  in_volume("fine", "touch here");
  EXPECT_TRUE(path_exists(at("host/logs/fine-node/here")));
  node->await_output({"describe", "pod", "linked"}, "the subPath out/made has a link that is absolute, or leads out");
  EXPECT_FALSE(path_exists("/etc/made"));
  EXPECT_EQ(node->status("dotted"), "CreateContainerConfigError");
}

TEST_F(Volumes, FilesChangeAllAtOnceButNotUnderASubPath) {
  const auto version = [&](int number) {
    const std::string value = "'" + std::to_string(number) + "'";
    declare("settings", config_map("settings", "{a: " + value + ", b: " + value + (number == 0 ? ", old: x}" : "}")));
  };
  version(0);
  node->run_pod(mounting("app", "configMap: {name: settings}")
                    .container("fixed", {"sleep", "1000"})
                    .with("volumeMounts", "[{name: v, subPath: a, mountPath: " + at("a") + "}]"));
  // A reader that enters one version never finds two values there.
  Process reader{node->command({"exec", "app", "-c", "main", "--", "sh", "-c",
                                "until grep -qs 20 a; do cd " + at("mnt/v/..data") +
                                    " && cat a b 2>&- | fold -w99 | grep -vxE '(.+)\\1|[0-9]|1[0-9]|20'; done; true"})};

  for (int number = 1; number <= 20; ++number) {
    version(number);
    await("the update", [&] { return in_volume("app", "cat a") == std::to_string(number); });
  }

  EXPECT_EQ(reader.wait(), 0);
  EXPECT_EQ(reader.out(), "");
  EXPECT_EQ(in_volume("app", "ls; readlink a; stat -Lc %a a"), "a\nb\n..data/a\n644\n");
  EXPECT_EQ(node->output({"exec", "app", "-c", "fixed", "--", "cat", at("a")}), "0");
  EXPECT_THAT(node->journal().events(), ElementsAre("app start"));
}

TEST_F(Volumes, AChangeWhileTheAgentIsDownArrivesAndARemovalKeepsTheFiles) {
  node->write(mounting("app", "configMap: {name: settings}"));
  node->await_output({"describe", "pod", "app"}, "volume \"v\": configmap \"settings\" not found");
  declare("settings", config_map("settings", "{a: one}"));
  const int pid = node->await_event("app start").pid;

  node->kill_agent();
  declare("settings", config_map("settings", "{a: two}"));
  node->start_agent();
  await("the update", [&] { return in_volume("app", "cat a") == "two"; });

  node->remove("settings");
  node->await_output({"describe", "pod", "app"}, "The files stay as they were");
  ::kill(pid, SIGKILL);
  node->await_field("app", "status.containerStatuses.0.restartCount", "1");
  EXPECT_EQ(in_volume("app", "cat a"), "two");
}

TEST_F(Volumes, AProjectionJoinsItsSourcesWithTheirModesAndGroup) {
  declare("sources", config_map("settings", "{a: one, b: two}") + "---\n" + secret("login", "{token: opensesame}"));
  node->run_pod(mounting("app", R"(projected: {defaultMode: 0400, sources: [
                    {configMap: {name: settings, items: [{key: b, path: deep/er, mode: 0755}]}}, {secret: {name: login}},
                    {secret: {name: absent, optional: true}},
                    {downwardAPI: {items: [{path: notes, fieldRef: {fieldPath: metadata.annotations}}]}}]})")
                    .metadata("annotations", R"({z: "a\"b\n", k: v})")
                    .spec("securityContext", "{fsGroup: 2000}"));

  EXPECT_EQ(in_volume("app", "stat -Lc '%n %a %g' deep/er token notes; cat deep/er token notes"),
            "deep/er 755 2000\ntoken 440 2000\nnotes 440 2000\ntwoopensesamek=\"v\"\nz=\"a\\\"b\\n\"");
}

TEST_F(Volumes, ASecretStaysInMemoryAndOutOfEverythingThatPodkeeperShows) {
  declare("login", secret("login", "{token: opensesame}"));
  const std::string leak = "echo before $TOKEN $(cat " + at("mnt/v/token") + ") after";
  node->run_pod(mounting("app", "secret: {secretName: login}")
                    .with("env", "[{name: TOKEN, valueFrom: {secretKeyRef: {name: login, key: token}}}]")
                    .with("readinessProbe", "{" + exec_handler(sh(leak + "; false")) + "}")
                    .pre_stop(sh(leak + " | tee /dev/termination-log")));
  node->write(PodBuilder{"typo", {"/no/$(token)"}}.with("envFrom", "[{secretRef: {name: login}}]").restart("Never"));
  node->await_output({"describe", "pod", "app"}, "Readiness probe failed: before *** *** after");
  node->await_output({"describe", "pod", "typo"}, "exec /no/***: No such file");
  EXPECT_EQ(in_volume("app", "stat -fc %T .; cat token"), "tmpfs\nopensesame");
  EXPECT_EQ(shell("grep -rl opensesame " + at("state/pods") + " || true"), "");

  const std::string report = node->output({"shutdown", "start", "-o", "json"});

  EXPECT_THAT(report, HasSubstr("before *** *** after"));
  EXPECT_THAT(
      report + node->output({"describe", "pods"}) + node->output({"get", "pods", "-o", "yaml"}) + node->agent_log(),
      Not(HasSubstr("opensesame")));
  EXPECT_EQ(shell("stat -c %a " + at("state") + " " + at("state/files/*") + " | sort -u"), "600\n700\n");
}

}  // namespace
}  // namespace podkeeper::testing
