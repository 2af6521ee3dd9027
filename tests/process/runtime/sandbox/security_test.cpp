// securityContext, hostImages, and what hooks, probes and `exec` share with their container.
#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

class Security : public RunningNodeTest {
 protected:
  static PodBuilder idler(const std::string& name) { return {name, {"sleep", "1000"}}; }

  std::string status_line(const std::string& pod, const std::string& name) const {
    return inside(pod, "awk '/^" + name + ":/ {printf $2}' /proc/self/status");
  }
};

TEST_F(Security, HooksProbesAndExecHaveTheContainersIdentityCgroupAndMounts) {
  const std::string folder = "/run/notes";
  const auto note = [&](const std::string& name) {
    return "{ id -u; id -g; id -G; echo $HOME $A; pwd; grep -E '^(Cap|NoNew)' /proc/self/status; readlink "
           "/proc/self/ns/mnt; cat /proc/self/cgroup /proc/self/oom_score_adj; } >draft-" +
           name + "; mv draft-" + name + " " + name;
  };
  shell("mkdir -m 777 " + node->path("notes").native());
  node->run_pod(
      PodBuilder{"app", sh(note("main") + "; echo hello >/dev/stdout; exec sleep 1000")}
          .with("workingDir", folder)
          .with("env", "[{name: A, value: a}]")
          .with("volumeMounts", "[{name: v, mountPath: " + folder + "}]")
          .with("securityContext", "{runAsUser: 4321, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}")
          .with("readinessProbe", "{" + exec_handler(sh(note("probe"))) + "}")
          .with("lifecycle", "{postStart: {" + exec_handler(sh(note("postStart"))) + "}, preStop: {" +
                                 exec_handler(sh(note("preStop"))) + "}}")
          .spec("securityContext", "{runAsUser: 1, runAsGroup: 30, fsGroup: 20, supplementalGroups: [40]}")
          .spec("volumes", "[{name: v, hostPath: {path: " + node->path("notes").native() + "}}]"));
  node->await_ready("app");
  node->await_output({"logs", "app"}, "hello\n");
  inside("app", note("exec"));
  node->remove("app");
  await_nothing_left();

  const std::string main = must(read_file(node->path("notes/main")));
  EXPECT_THAT(main, AllOf(::testing::StartsWith("4321\n30\n30 20 40\n/ a\n/run/notes\n"),
                          HasSubstr("CapBnd:\t0000000000000000"), HasSubstr("NoNewPrivs:\t1"),
                          ::testing::EndsWith(".main\n1000\n")));
  for (const char* other : {"postStart", "probe", "exec", "preStop"})
    EXPECT_EQ(must(read_file(node->path("notes") / other)), main) << other;
}

TEST_F(Security, CapabilitiesStartFromTheUsualSetOnceAnyIsNamed) {
  node->run_pod(idler("host"));
  node->run_pod(idler("named").with("securityContext", "{capabilities: {add: [net_admin], drop: [CAP_CHOWN]}}"));
  node->run_pod(idler("user").with(
      "securityContext", "{runAsUser: 65534, capabilities: {add: [NET_BIND_SERVICE, SYS_TIME], drop: [ALL]}}"));

  EXPECT_EQ(status_line("host", "CapEff"), shell("awk '/^CapEff:/ {printf $2}' /proc/self/status"));
  EXPECT_EQ(status_line("named", "CapEff"), "00000000a80435fa");
  EXPECT_EQ(status_line("user", "CapEff"), "0000000000000400");
  EXPECT_EQ(status_line("user", "CapBnd"), "0000000002000400");
  EXPECT_EQ(inside("user", "id -g; echo $HOME"), "65534\n/nonexistent\n");
}

TEST_F(Security, AContainerOfAnotherUserStillDiesWithItsShim) {
  node->run_pod(idler("app").with("securityContext", "{runAsUser: 4321}").restart("Never"));
  const int pid = std::stoi(shell("cat " + node->cgroup().path().native() + "/*.main/cgroup.procs"));
  node->kill_agent();

  ::kill(node->shim_pids().front(), SIGKILL);

  EXPECT_NO_THROW(await_death(pid));
}

TEST_F(Security, RunAsNonRootKeepsRootFromStarting) {
  node->write(node->pod("implied").spec("securityContext", "{runAsNonRoot: true}"));
  node->write(node->pod("named").with("securityContext", "{runAsNonRoot: true, runAsUser: 0}"));
  node->await_status("implied", "CreateContainerConfigError");
  node->await_output({"describe", "pod", "named"}, "runAsUser breaks non-root policy");
  EXPECT_THAT(node->journal().events(), IsEmpty());
}

TEST_F(Security, AReadOnlyRootLeavesOnlyVolumesAndTheKernelsFilesWritable) {
  const std::string volume = node->path("volume");
  node->run_pod(idler("app")
                    .with("securityContext", "{readOnlyRootFilesystem: true}")
                    .with("volumeMounts", "[{name: v, mountPath: " + volume + "}]")
                    .spec("volumes", "[{name: v}]"));

  EXPECT_EQ(inside("app", "for path in / /run /tmp /var/tmp /dev/shm /dev/termination-log /proc/self/comm " + volume +
                              "; do if test -w $path; then echo $path; fi; done"),
            "/dev/shm\n/dev/termination-log\n/proc/self/comm\n" + volume + "\n");
  EXPECT_EQ(::access("/run", W_OK), 0);
}

TEST_F(Security, AProgramThatServesAnImageHasItsOwnRunAndTmp) {
  const auto replica = [](const std::string& name) {
    return "{apiVersion: v1, kind: Pod, metadata: {name: " + name +
           "}, spec: {containers: [{name: c, image: 'docker.io/library/tool:2', imagePullPolicy: Never, args: [" +
           name + "]}]}}";
  };
  declare("a", replica("a"));
  node->await_status("a", "ErrImageNeverPull");

  node->kill_agent();
  node->configure(R"(hostImages: {tool: {command: [sh, -c, 'echo $0 $B | tee /run/who >$0; exec sleep 1000'],
                                         workingDir: /tmp, env: {B: b}}})");
  write_text("/run/shared", "from the host\n");
  declare("b", replica("b"));
  node->start_agent();

  for (const std::string name : {"a", "b"}) {
    node->await_status(name, "Running");
    EXPECT_EQ(inside(name, "file=/tmp/" + name +
                               "; until test -s $file; do sleep 0.01; done; cat $file /run/shared; stat -c %a ."),
              name + " b\nfrom the host\n1777\n");
    EXPECT_EQ(status_line(name, "CapEff"), "00000000a80425fb");
  }
  EXPECT_FALSE(path_exists("/run/who"));
  EXPECT_EQ(node->cli({"validate", node->manifests()}).err, "");
}

}  // namespace
}  // namespace podkeeper::testing
