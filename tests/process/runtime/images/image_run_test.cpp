// Containers that have an image, under the real crun.
#include <fmt/core.h>

#include "tests/process/image_fixture.h"
#include "tests/support/network_lab.h"

namespace podkeeper::testing {
namespace {

using ImageRun = ImageTest;

TEST_F(ImageRun, DebiansNginxServesAndStopsByItsOwnSignal) {
  layout->build_nginx("nginx");
  const std::string image = registry->push(layout->source("nginx"), "nginx");
  node->write(
      pod_of(image, "web").with("command", "[]").with("readinessProbe", "{httpGet: {port: 80}, periodSeconds: 1}"));
  node->await_ready("web");

  EXPECT_EQ(must(http_get(node->field("web", "status.podIP"), 80)), "web-node");
  node->await_output({"logs", "web"}, "GET / HTTP/1.0");
  EXPECT_EQ(node->field("web", "status.containerStatuses.0.imageID"), image + "@" + registry->digest_of(image));

  node->remove("web");
  await_described("web", "exited with code 0");
  EXPECT_THAT(node->output({"describe", "pod", "web"}), HasSubstr("Sent SIGQUIT"));
  await_nothing_left();
}

TEST_F(ImageRun, TheImagesSettingsCountUnlessTheManifestHasItsOwn) {
  const std::string image =
      publish("1",
              "--config.entrypoint /say --config.cmd usual --config.env A=image --config.env "
              "B=x=y --config.user app:extra --config.workingdir /made/here",
              R"(printf '#!/bin/sh\necho $* $A $B $HOME $PWD $(id -u) $(id -G)' >say; chmod +x say)");
  const auto output_of = [&](PodBuilder pod) {
    node->write(pod.restart("Never"));
    node->await_status(pod.name(), "Completed");
    return node->output({"logs", pod.name()});
  };

  EXPECT_EQ(output_of(pod_of(image, "a").with("command", "[]")), "usual image x=y /home/app /made/here 1000 50\n");
  EXPECT_EQ(output_of(pod_of(image, "b")
                          .with("command", "[]")
                          .with("args", R"(['$(A)', '$(B)', 'é"\'])")
                          .with("env", "[{name: A, value: own}]")
                          .with("workingDir", "/tmp")
                          .with("securityContext", "{runAsUser: 1000}")),
            "own $(B) é\"\\ own x=y /home/app /tmp 1000 1001 50\n");
  EXPECT_EQ(output_of(pod_of(image, "c").with("command", "[/say]").with("securityContext", "{runAsUser: 7}")),
            "image x=y / /made/here 7 0\n");
}

TEST_F(ImageRun, AContainerIsKeptFromTheHost) {
  node->run_pod(pod_of(publish("1")));

  EXPECT_EQ(inside("app", "cat /proc/1/comm /tag /proc/self/cgroup | grep -v '^[1-9][0-9]*:'; ls /sys/class/net"),
            "puppet\n1\n0::/\neth0\nlo\n");
  EXPECT_EQ(inside("app", "grep -E 'CapEff|Seccomp:' /proc/self/status"), "CapEff:\t00000000a80425fb\nSeccomp:\t0\n");
  EXPECT_EQ(inside("app", "cat /proc/keys /proc/timer_list 2>&-; ls /sys/firmware; ls /proc/$$/fd; :"), "0\n1\n2\n");
  for (const char* script : {"echo 1 >/proc/sys/net/ipv4/ip_forward", "mkdir /sys/fs/cgroup/x"})
    EXPECT_THAT(node->cli({"exec", "app", "--", "sh", "-c", script}).err, HasSubstr("Read-only file system"));
  // The first is /dev/kmsg, and the second a loop device.
  EXPECT_EQ(
      inside("app", "mknod /dev/a c 1 11; mknod /dev/b b 7 0; mknod /dev/z c 1 5; head -qc 0 /dev/[abz] 2>&1 || :"),
      "head: /dev/a: Operation not permitted\nhead: /dev/b: Operation not permitted\n");
  EXPECT_EQ(inside("app", "stat -c %a /dev/shm"), "1777\n");
  EXPECT_THAT(inside("app", "grep ' /dev/shm ' /proc/self/mounts"), HasSubstr("rw,nosuid,nodev,noexec"));
  EXPECT_NE(inside("app", "readlink /proc/self/ns/ipc"), shell("readlink /proc/self/ns/ipc"));
}

TEST_F(ImageRun, TheSecurityContextTightensOrLoosensThat) {
  const std::string image = publish("1");
  node->write(pod_of(image, "tight")
                  .spec("securityContext", "{seccompProfile: {type: RuntimeDefault}}")
                  .with("securityContext",
                        "{readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}")
                  .with("volumeMounts", "[{name: v, mountPath: /tmp}]")
                  .spec("volumes", "[{name: v}]"));
  node->write(pod_of(image, "loose")
                  .with("securityContext", "{privileged: true}")
                  .spec("hostPID", "true")
                  .spec("hostIPC", "true")
                  .spec("hostNetwork", "true"));
  node->write(pod_of(image, "root").with("securityContext", "{runAsNonRoot: true}"));
  node->await_status("tight", "Running");
  node->await_status("loose", "Running");
  node->await_status("root", "CreateContainerConfigError");

  for (const std::string process : {"1", "self"}) {
    EXPECT_EQ(inside("tight", "grep -E 'CapBnd|NoNewPrivs|Seccomp:' /proc/" + process + "/status"),
              "CapBnd:\t0000000000000000\nNoNewPrivs:\t1\nSeccomp:\t2\n");
  }
  EXPECT_THAT(node->cli({"exec", "tight", "--", "touch", "/x"}).err, HasSubstr("Read-only file system"));
  const std::string shared = "cd /proc/self/ns; for n in pid ipc net; do readlink $n; done; cat /etc/hosts";
  EXPECT_EQ(inside("loose", shared), shell(shared));
  EXPECT_EQ(inside("loose", "mknod /dev/a c 1 11; head -c 0 /dev/a; mount -t tmpfs x /tmp; echo done"), "done\n");
}

TEST_F(ImageRun, OnePodMixesBothKindsAndTheyShareItsVolumesAndNetwork) {
  const std::string mounts = "[{name: v, mountPath: /run/shared}]";
  const std::string image = publish("1");
  declare("config", config_map("c", "{key: one}"));
  node->run_pod(pod_of(image)
                    .with("volumeMounts",
                          "[{name: v, mountPath: /data, readOnly: true}, {name: c, mountPath: /data/config}, "
                          "{name: c, mountPath: /etc/key, subPath: key}]")
                    .container("other", {"sh", "-c", "echo shared >/dev/shm/note; exec puppet /tmp/journal other"})
                    .with("image", image)
                    .init("prepare", sh("hostname -i >/run/shared/address"))
                    .with("volumeMounts", mounts)
                    .spec("volumes", "[{name: v}, {name: c, configMap: {name: c}}]"));

  EXPECT_EQ(inside("app", "until test -s /dev/shm/note; do sleep 0.01; done; cat /data/address /dev/shm/note /etc/key"),
            node->field("app", "status.podIP") + "\nshared\none");
  EXPECT_THAT(node->cli({"exec", "app", "--", "touch", "/data/x"}).err, HasSubstr("Read-only file system"));
  declare("config", config_map("c", "{key: two}"));
  node->await_output({"exec", "app", "--", "cat", "/data/config/key"}, "two");
}

TEST_F(ImageRun, HooksProbesAndTerminalsRunInside) {
  // crun would give the container's input to its user. The agent gets a stand-in, lest that be the machine's.
  node->kill_agent();
  shell("mknod -m 666 /run/null c 1 3; mount --bind /run/null /dev/null");
  node->start_agent();
  node->write(
      pod_of(publish("1", "--config.user app"))
          .with("lifecycle", fmt::format("{{postStart: {{{}}}, preStop: {{{}}}}}", exec_handler(sh("id -un >/tmp/who")),
                                         exec_handler(sh("cat /tmp/who; exit 3"))))
          .with("readinessProbe", "{exec: {command: [grep, app, /tmp/who]}, periodSeconds: 1}"));
  node->await_ready("app");

  EXPECT_EQ(node->cli({"exec", "app", "--", "sh", "-c", "exit 7"}).code, 7);
  EXPECT_THAT(node->cli({"exec", "app", "--", "nope"}).err, HasSubstr("error: executable file `nope` not found"));
  EXPECT_EQ(shell("echo in | " + join(node->command({"exec", "-i", "app", "--", "cat"}), " ")), "in\n");
  EXPECT_EQ(node->output({"exec", "-t", "app", "--", "sh", "-c", "echo $TERM $(tty) >/dev/tty"}),
            "xterm /dev/pts/0\r\n");

  write_text(node->path("inner"), "touch /tmp/up; until stty size | grep '40 120'; do sleep 0.01; done");
  write_text(node->path("outer"),
             fmt::format("(until {0} app -- test -e /tmp/up; do :; done; stty -F /dev/tty rows 40 cols 120) & "
                         "{0} -it app -- sh -c \"$(cat {1})\"",
                         join(node->command({"exec"}), " "), node->path("inner").native()));
  EXPECT_THAT(shell("script -qc 'sh " + node->path("outer").native() + "' /dev/null"), HasSubstr("40 120"));

  Process left{node->command({"exec", "app", "--", "sh", "-c", "sleep 1001 & sleep 1002"})};
  node->await_output({"exec", "app", "--", "ps"}, "sleep 1001");
  left.signal(SIGKILL);
  await("its processes to go", [&] { return inside("app", "ps").find("sleep 100") == std::string::npos; });

  node->remove("app");
  await_described("app", "preStop hook of container main exited with code 3: app");
  EXPECT_EQ(shell("stat -c %u:%g /dev/null"), "0:0\n");
}

TEST_F(ImageRun, EachRunBeginsWithTheImagesOwnFilesAndLeavesNone) {
  const std::string script =
      "ls /litter; touch /litter /tmp/left-behind; echo why >/dev/termination-log; exec puppet /tmp/j x exit=4";
  node->run_pod(pod_of(publish("1")).with("command", to_text(json::array{"sh", "-c", script})));
  node->await_output({"exec", "app", "--", "cat", "/tmp/j"}, "start");
  node->cli({"exec", "app", "--", "kill", "-USR2", "1"});
  node->await_field("app", "status.containerStatuses.0.restartCount", "1");

  node->await_output({"logs", "app"}, "/litter: No such file");
  EXPECT_EQ(node->field("app", "status.containerStatuses.0.lastState.terminated.exitCode"), "4");
  EXPECT_EQ(node->field("app", "status.containerStatuses.0.lastState.terminated.message"), "why\n");
  const auto copies = [&] { return shell("find " + node->state().native() + " -name left-behind 2>&- | wc -l"); };
  await("the first run's files to go", [&] { return copies() == "1\n"; });
  node->remove("app");
  await("the second run's files to go", [&] { return copies() == "0\n"; });
  EXPECT_THAT(must(read_file("/proc/self/mountinfo")), Not(HasSubstr(node->state().native())));
}

TEST_F(ImageRun, ItOutlivesTheAgentAndIsKilledAtItsDeadlineAndAfterItsShim) {
  node->run_pod(pod_of(publish("1")).with("args", "[ignore]").grace(1s));
  node->kill_agent();
  node->start_agent();
  EXPECT_EQ(node->field("app", "status.containerStatuses.0.restartCount"), "0");

  for (const int pid : node->shim_pids()) {
    if (must(read_file(fmt::format("/proc/{}/comm", pid))) == "podkeeper-shim\n") ::kill(pid, SIGKILL);
  }
  node->await_field("app", "status.containerStatuses.0.restartCount", "1");
  node->remove("app");
  await_described("app", "exited with code 137");
  await_nothing_left();
}

TEST_F(ImageRun, AVolumeKeepsTheRestrictionsOfItsMountOnTheHost) {
  const std::string folder = node->path("disk");
  shell(fmt::format("mkdir {0}; mount --bind {0} {0}; mount -o remount,bind,ro,nosuid,nodev,noexec {0}", folder));
  node->run_pod(pod_of(publish("1"))
                    .with("volumeMounts", R"([{name: host, mountPath: '/a"b'}, {name: v, mountPath: /own}])")
                    .spec("volumes", "[{name: host, hostPath: {path: " + folder + "}}, {name: v}]"));

  EXPECT_THAT(inside("app", "cat /proc/self/mounts"),
              AllOf(::testing::ContainsRegex(" /a\"b [^ ]+ ro,nosuid,nodev,noexec"),
                    ::testing::ContainsRegex(" /own [^ ]+ rw")));
  shell("umount " + folder);
}

TEST_F(ImageRun, ALinkInTheImageOrInAVolumeLeadsNowhereOnTheHost) {
  const std::string outside = node->path("outside");
  shell(
      fmt::format("mkdir {0} {0}.volume; echo app:x:4242:0::/:/bin/sh >{0}/passwd; ln -s {0} {0}.volume/way", outside));
  const std::string image =
      publish("1", "",
              fmt::format("mkdir -p .{0}; ln -s {0} absolute; ln -s ../../../../../../../../..{0} relative; "
                          "ln -sf {0}/passwd etc/passwd; ln -s {0}/hosts etc/hosts",
                          outside));
  const std::string volumes = fmt::format("[{{name: v}}, {{name: host, hostPath: {{path: {}.volume}}}}]", outside);
  node->run_pod(pod_of(image)
                    .with("volumeMounts", "[{name: v, mountPath: /absolute/a}, {name: v, mountPath: /relative/b}]")
                    .with("workingDir", "/absolute/c")
                    .spec("volumes", volumes));
  node->write(pod_of(image, "sub")
                  .with("volumeMounts", "[{name: host, mountPath: /v, subPath: way}]")
                  .spec("volumes", volumes));
  node->write(pod_of(image, "nested")
                  .with("volumeMounts", "[{name: host, mountPath: /v}, {name: v, mountPath: /v/way/d}]")
                  .spec("volumes", volumes));
  layout->build("2", "--config.user app", fmt::format("ln -sf {}/passwd etc/passwd", outside));
  node->write(pod_of(registry->push(layout->source("2"), "app:2"), "user"));

  EXPECT_EQ(inside("app", "ls " + outside), "a\nb\nc\nhosts\n");
  for (const char* pod : {"sub", "nested"}) await_described(pod, "leads out of its volume");
  await_described("user", "there is no user \"app\"");
  EXPECT_THAT(must(list_directory(outside)), ElementsAre("passwd"));
}

TEST_F(ImageRun, WhatCannotStartSaysWhyAndNoSecretIsOnTheDisk) {
  const std::string image = publish("1");
  write_text(node->path("secret.yaml"), secret("s", "{word: opensesame}"));
  std::filesystem::rename(node->path("secret.yaml"), node->manifests() / "secret.yaml");
  node->run_pod(pod_of(image).with("envFrom", "[{secretRef: {name: s}}]"));
  node->write(pod_of(image, "typo").with("command", "[nope]").restart("Never"));
  node->write(pod_of(image, "idle").with("command", "[]"));
  node->write(pod_of("Capital", "name"));
  node->write(
      pod_of(image, "clash").with("volumeMounts", "[{name: v, mountPath: /tag}]").spec("volumes", "[{name: v}]"));

  EXPECT_EQ(inside("app", "echo $word"), "opensesame\n");
  EXPECT_EQ(run({"grep", "-rl", "opensesame", node->state() / "pods"}).out, "");
  node->await_status("typo", "StartError");
  await_described("typo", "`nope` not found");
  await_described("clash", "mount on /tag: of the volume and what the image has there, one is a file");
  await_described("idle", "no command is specified");
  node->await_status("name", "InvalidImageName");
  EXPECT_THAT(node->cli({"validate", node->manifests()}).err, HasSubstr("name.yaml:"));
}

}  // namespace
}  // namespace podkeeper::testing
