// What runs under the kubelet runs here.
#include <fmt/core.h>

#include "tests/process/image_fixture.h"

namespace podkeeper::testing {
namespace {

class KubeletParity : public ImageTest {
 protected:
  // The pod's PID 1 reaps nothing.
  void run_with_probe(const std::string& script) const {
    node->run_pod(pod_of(publish("1", "--config.user app"))
                      .with("readinessProbe", "{" + exec_handler(sh(script)) + ", periodSeconds: 1}"));
  }
  std::string zombies() const { return inside("app", "cat /proc/[0-9]*/stat 2>&- | awk '$3 == \"Z\" && $4 == 1'"); }
};

TEST_F(KubeletParity, AProbeThatTimesOutLeavesNoZombieAndNoProcess) {
  run_with_probe("echo probed >>/tmp/count; test -e /tmp/enough || sleep 30 | grep ok");
  node->await_output({"exec", "app", "--", "cat", "/tmp/count"}, "probed\nprobed\nprobed\n");
  inside("app", "touch /tmp/enough");
  node->await_ready("app");

  EXPECT_EQ(zombies(), "");
  EXPECT_THAT(inside("app", "ps"), Not(HasSubstr("sleep 30")));
}

TEST_F(KubeletParity, WhatAProbeOrAnExecLeavesRunningGoesOnAndIsReaped) {
  run_with_probe("(sleep 0.2; echo late >>/tmp/count) &");
  inside("app", "sleep 0.2 & sleep 1000 &");
  node->await_output({"exec", "app", "--", "cat", "/tmp/count"}, "late\nlate\nlate\n");

  node->await_ready("app");
  EXPECT_EQ(zombies(), "");
  EXPECT_THAT(inside("app", "ps"), HasSubstr("sleep 1000"));
  // A probe such as `pgrep -f server` must not find its own words in the reaper's command line.
  EXPECT_EQ(inside("app", "cat /proc/$PPID/comm; tr -d '\\0' </proc/$PPID/cmdline"), "podkeeper-reap\n/proc/self/fd/4");
  node->remove("app");
  await_nothing_left();
}

TEST_F(KubeletParity, WithNetAdminAContainerMakesATunDevice) {
  if (!path_exists("/dev/net/tun")) GTEST_SKIP() << "needs /dev/net/tun";
  const std::string image = publish("1");
  for (const auto& [name, capabilities] : {std::pair{"vpn", "[NET_ADMIN]"}, std::pair{"plain", "[]"}}) {
    node->run_pod(pod_of(image, name)
                      .with("securityContext", fmt::format("{{capabilities: {{add: {}}}}}", capabilities))
                      .with("volumeMounts", "[{name: tun, mountPath: /dev/net/tun}]")
                      .spec("volumes", "[{name: tun, hostPath: {path: /dev/net/tun, type: CharDevice}}]"));
  }

  EXPECT_EQ(inside("vpn", "tunctl -t tap7 >/dev/null; ls /sys/class/net"), "eth0\nlo\ntap7\n");
  // Busybox 1.37 crashes as it reports the refusal, so only the result is checked.
  EXPECT_EQ(inside("plain", "tunctl -t tap7 2>/dev/null || ls /sys/class/net"), "eth0\nlo\n");
}

TEST_F(KubeletParity, AnImagesVolumesStayWritableUnderAReadOnlyRootAndLeadNowhereElse) {
  const std::string outside = node->path("outside");
  must(make_directories(outside));
  const std::string image =
      publish("1", "--config.volume /data --config.volume /var/new/deep --config.volume /linked --config.volume /",
              fmt::format("mkdir -p data .{0}; echo seed >data/seed; ln -s {0} linked", outside));
  node->run_pod(
      pod_of(image).with("command", "[sleep, '1000']").with("securityContext", "{readOnlyRootFilesystem: true}"));

  EXPECT_EQ(inside("app", "touch /data/file /var/new/deep/file /linked/file && cat /data/seed"), "seed\n");
  EXPECT_THAT(node->cli({"exec", "app", "--", "touch", "/var/file"}).err, HasSubstr("Read-only file system"));
  EXPECT_THAT(must(list_directory(outside)), IsEmpty());
}

TEST_F(KubeletParity, AnImagesVolumeKeepsItsOwnerStartsAfreshWithItsContainerAndHidesNoVolumeOfThePod) {
  const std::string image = publish("1", "--config.volume /data --config.volume /db/files --config.user app",
                                    "mkdir -p data db/files; echo seed >data/seed; chown -R 1000 data");
  node->write(pod_of(image)
                  .with("command",
                        "[sh, -ec, 'echo $(ls /data /db/files); mkdir -p /db/files; touch /data/old /db/files/kept; "
                        "test -e /db/again || { touch /db/again; exit; }; exec sleep 1000']")
                  .with("securityContext", "{readOnlyRootFilesystem: true}")
                  .with("volumeMounts", "[{name: v, mountPath: /db}]")
                  .spec("volumes", "[{name: v}]"));
  node->await_field("app", "status.containerStatuses.0.restartCount", "1");
  node->await_output({"logs", "app"}, "/data: seed /db/files: kept\n");
}

TEST_F(KubeletParity, APrivilegedContainerHasTheHostsDevices) {
  if (!path_exists("/dev/net/tun")) GTEST_SKIP() << "needs /dev/net/tun";
  const std::string image = publish("1");
  node->run_pod(pod_of(image).with("securityContext", "{privileged: true}"));
  node->run_pod(pod_of(image, "mounted")
                    .with("securityContext", "{privileged: true}")
                    .with("volumeMounts",
                          "[{name: net, mountPath: /dev/net, readOnly: true}, {name: kmsg, mountPath: /dev/kmsg}]")
                    .spec("volumes", "[{name: net}, {name: kmsg, hostPath: {path: /dev/null}}]"));

  const std::string script = "stat -c '%F %t:%T %a' /dev/net/tun /dev/kmsg";
  EXPECT_EQ(inside("app", script), shell(script));
  EXPECT_EQ(inside("mounted", "ls /dev/net; stat -c %t:%T /dev/kmsg"), "1:3\n");
}

TEST_F(KubeletParity, OnTheHostsNetworkAContainerHasNameFilesOfItsOwnToAddTo) {
  const std::string before = shell("cat /etc/hosts /etc/resolv.conf");
  node->run_pod(pod_of(publish("1")).spec("hostNetwork", "true"));
  inside("app", "echo 10.9.8.7 added >>/etc/hosts; echo options rotate >>/etc/resolv.conf");
  node->kill_agent();
  node->start_agent();
  node->run_pod(node->pod("later"));

  EXPECT_EQ(inside("app", "cat /etc/hosts"), shell("cat /etc/hosts") + "10.9.8.7 added\n");
  EXPECT_THAT(inside("app", "cat /etc/resolv.conf"), HasSubstr("options rotate"));
  EXPECT_EQ(shell("cat /etc/hosts /etc/resolv.conf"), before);
}

using UnfinishedLine = RunningNodeTest;

TEST_F(UnfinishedLine, IsInTheLogAtOnceAndIsContinuedWhereItStopped) {
  const std::string gate = node->path("gate");
  node->run_pod(PodBuilder{"app", sh("printf 'Migrating... '; until test -e " + gate +
                                     "; do sleep 0.02; done; echo done; exec sleep 1000")});
  const Process follower{node->command({"logs", "-f", "--timestamps", "app"})};

  node->await_output({"logs", "app"}, "Migrating... ");
  await("the follower to show it", [&] { return follower.out().ends_with("Migrating... "); });
  write_text(gate, "");
  await("the line's end", [&] { return follower.out().ends_with("done\n"); });

  EXPECT_THAT(follower.out(), ::testing::MatchesRegex("[^ ]+Z Migrating... done\n"));
  EXPECT_EQ(node->output({"logs", "--tail", "1", "app"}), "Migrating... done\n");
}

}  // namespace
}  // namespace podkeeper::testing
