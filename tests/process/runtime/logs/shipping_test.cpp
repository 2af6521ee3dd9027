#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

using Shipping = NodeTest;

// With `true`, the published files are on the state directory's file system.
class ShippingFrom : public NodeTest, public ::testing::WithParamInterface<bool> {};

TEST_P(ShippingFrom, AFollowerOfTheLinkGetsEachLineOnceAcrossRotations) {
  const Path pods = GetParam() ? node->path("pods") : "/var/log/pods";
  node->configure("containerLogMaxSize: 1Ki\n" + (GetParam() ? "podLogsDir: " + pods.native() : ""));
  node->start_agent();
  const std::string more = node->path("more");
  shell("mkfifo " + more);
  node->run_pod(PodBuilder{"web", sh("exec 3<>" + more + "; while read -r range <&3; do seq $range; done")});
  const std::string container = node->field("web", "spec.containers.0.name");
  const std::string id = node->field("web", "status.containerStatuses.0.containerID");
  ASSERT_THAT(id, ::testing::MatchesRegex("host://[0-9a-f]{64}"));
  const Path link = "/var/log/containers/web-node_default_" + container + "-" + id.substr(7) + ".log";
  const Path file = pods / ("default_web-node_" + node->field("web", "metadata.uid")) / container / "0.log";
  EXPECT_EQ(read_symlink(link), file);
  EXPECT_EQ(hard_link_count(file), GetParam() ? 2 : 1);

  // Fifteen lines fill two thirds of a file, so each batch begins a new one.
  const Process follower{{"tail", "-F", "-n", "+1", "-s", "0.01", "--max-unchanged-stats=1", link}};
  for (int last = 15; last <= 120; last += 15) {
    write_text(more, std::to_string(last - 14) + " " + std::to_string(last) + "\n");
    await("the follower", [&] { return follower.out().ends_with("Z stdout F " + std::to_string(last) + "\n"); });
  }
  write_text(node->path("shipped"), follower.out());
  EXPECT_EQ(shell("cut -d' ' -f4 " + node->path("shipped").native()), shell("seq 120"));
  EXPECT_EQ(must(list_directory(file.parent_path())).size(), 5);
  EXPECT_EQ(shell("cd " + file.parent_path().native() + "; cat 0.log.* 0.log | cut -d' ' -f4"),
            node->output({"logs", "web"}));
}

INSTANTIATE_TEST_SUITE_P(AnyFileSystem, ShippingFrom, ::testing::Bool());

TEST_F(Shipping, AForgottenPodsLogStaysForAMinuteAfterItsLastLine) {
  node->start_agent();
  // The history keeps one version of a pod, so the first two are forgotten.
  for (const std::string version : {"1", "2", "3", "4"}) {
    node->write(PodBuilder{"job", {"echo", "version", version}}.restart("Never"));
    node->await_output({"logs", "job"}, "version " + version);
  }
  await("two pods to be forgotten", [&] { return must(list_directory(node->state() / "pods")).size() == 2; });
  shell("touch -d '-61 seconds' $(grep -l 'version [13]' /var/log/pods/*/*/*.log)");

  await("the sweep", [] { return must(list_directory("/var/log/pods")).size() == 3; });
  EXPECT_EQ(shell("cat /var/log/containers/* | cut -d' ' -f5 | sort"), "2\n3\n4\n");
}

TEST_F(Shipping, AShipperNeedsOnlyThePodsFolderAndNoPrivilege) {
  node->var_log = node->path("var-log");
  node->start_agent();
  node->write(PodBuilder{"job", {"echo", "done"}}.restart("Never"));
  node->await_status("job", "Completed");
  node->write(PodBuilder{"shipper", sh("cut -d' ' -f2- /run/pods/default_job-*/*/*.log")}
                  .restart("Never")
                  .with("securityContext", "{runAsUser: 1234, runAsGroup: 0, capabilities: {drop: [ALL]}}")
                  .with("volumeMounts", "[{name: logs, mountPath: /run/pods, readOnly: true}]")
                  .spec("volumes", "[{name: logs, hostPath: {path: /var/log/pods}}]"));
  node->await_status("shipper", "Completed");
  EXPECT_EQ(node->output({"logs", "shipper"}), "stdout F done\n");
  EXPECT_EQ(must(list_directory(node->var_log / "containers")).size(), 2);
}

TEST_F(Shipping, AFullVarLogCostsOurOwnLogNothing) {
  shell("mount -o remount,size=4k /var/log");
  node->start_agent();
  node->write(PodBuilder{"talker", {"seq", "1000"}}.restart("Never"));
  node->await_status("talker", "Completed");
  EXPECT_EQ(node->output({"logs", "talker"}), shell("seq 1000"));
  EXPECT_THAT(node->output({"describe", "pod", "talker"}), HasSubstr("Log shippers miss output of container main"));
}

TEST_F(Shipping, OnlyTheServicePublishesByDefaultAndItCanBeToldNotTo) {
  node->start_foreground(node->manifests());
  node->run_pod(node->pod("first"));
  node->kill_agent();
  node->configure("podLogsDir: none");
  node->start_agent();
  node->run_pod(node->pod("second"));
  EXPECT_THAT(must(list_directory("/var/log")), IsEmpty());
}

}  // namespace
}  // namespace podkeeper::testing
