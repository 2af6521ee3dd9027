// shareProcessNamespace and sysctls.
#include <sched.h>

#include "tests/process/image_fixture.h"

namespace podkeeper::testing {
namespace {

class PodNamespaces : public ImageTest {
 protected:
  void run_sharing_pod() const {
    const std::string image = publish("1");
    node->run_pod(pod_of(image)
                      .with("command", "[sleep, '1000']")
                      .with("securityContext", "{capabilities: {add: [SYS_PTRACE]}}")
                      .container("other", {"puppet", "/tmp/journal", "other"})
                      .with("image", image)
                      .spec("shareProcessNamespace", "true"));
  }
  void await_restarts(int container, const std::string& count) const {
    const std::string status = "status.containerStatuses." + std::to_string(container);
    node->await_field("app", status + ".restartCount", count);
    node->await_field("app", status + ".started", "true");
    EXPECT_EQ(node->field("app", status + ".restartCount"), count);
  }
  // The host's pid of the namespace's first process.
  int pause_pid() const {
    for (const int pid : node->shim_pids()) {
      if (read_file("/proc/" + std::to_string(pid) + "/comm").value_or("") == "pause\n") return pid;
    }
    throw std::runtime_error{"no pause process is running"};
  }
};

TEST_F(PodNamespaces, ContainersSignalEachOtherRestartAloneAndLeaveNoZombie) {
  run_sharing_pod();
  EXPECT_EQ(inside("app", "cat /proc/1/comm"), "pause\n");
  inside("app", "kill -KILL $(pidof puppet)");
  await_restarts(1, "1");
  EXPECT_EQ(node->field("app", "status.containerStatuses.0.restartCount"), "0");

  // Its reaper is killed, so the command's child falls to the first process.
  node->cli({"exec", "app", "--", "sh", "-c", "sleep 77 >&- 2>&- & echo $! >/tmp/orphan; kill -KILL $PPID"});
  EXPECT_EQ(
      inside("app",
             "read pid </tmp/orphan; kill $pid; while test -e /proc/$pid; do usleep 1000; done; pidof puppet | wc -w"),
      "1\n");

  node->remove("app");
  await_described("app", "Container main exited with code 143");
  await_nothing_left();
}

TEST_F(PodNamespaces, TheFirstProcessHasNoRightsAndShowsNothingOfTheHost) {
  run_sharing_pod();
  EXPECT_EQ(
      inside("app",
             "grep -E '^(Uid|CapPrm|CapBnd|NoNewPrivs)' /proc/1/status | cut -f2; ls /proc/1/fd; cat /proc/1/environ"),
      "65535\n0000000000000000\n0000000000000000\n1\n0\n");
  for (const std::string place : {"root", "cwd", "root/../.."})
    EXPECT_EQ(inside("app", "ls /proc/1/" + place + "/ | grep -xE 'etc|proc|podkeeper-reaper'"), "podkeeper-reaper\n");
  EXPECT_THAT(node->cli({"exec", "app", "--", "touch", "/proc/1/exe"}).err, HasSubstr("Read-only file system"));
}

TEST_F(PodNamespaces, TheNamespaceIsMadeAnewIfItsFirstProcessOrTheShimIsKilled) {
  run_sharing_pod();
  ::kill(pause_pid(), SIGKILL);
  for (const int container : {0, 1}) await_restarts(container, "1");
  EXPECT_EQ(inside("app", "pidof puppet | wc -w"), "1\n");

  const int pause = pause_pid();
  node->kill_agent();
  ::kill(static_cast<int>(keyed_number(must(read_file("/proc/" + std::to_string(pause) + "/status")), "PPid:")),
         SIGKILL);
  await_death(pause);
}

TEST_F(PodNamespaces, SafeSysctlsAreSetInThePodsOwnNamespacesAndNeverInTheHosts) {
  const auto with_sysctls = [](PodBuilder pod, const std::string& list) {
    return pod.spec("securityContext", "{sysctls: [" + list + "]}");
  };
  const std::string network = "{name: net.ipv4.ip_local_port_range, value: 2000 3000}";
  const std::string ipc = "{name: kernel/shm_rmid_forced, value: '1'}";
  const std::string show =
      "cd /proc/sys; cat net/ipv4/ip_local_port_range kernel/shm_rmid_forced net/ipv4/ip_unprivileged_port_start";
  // Should a guard fail, it is this namespace that is changed, and not the machine's.
  node->kill_agent();
  ASSERT_EQ(::unshare(CLONE_NEWIPC), 0);
  node->start_agent();
  const std::string before = shell(show);
  const std::string image = publish("1");

  node->write(with_sysctls(pod_of(image, "on-host"), network).spec("hostNetwork", "true"));
  node->write(with_sysctls(pod_of(image, "host-ipc"), ipc).spec("hostIPC", "true"));
  node->write(with_sysctls(node->pod("program"), ipc));
  node->write(with_sysctls(pod_of(image, "unsafe"), "{name: net.core.somaxconn, value: '9'}"));
  node->write(with_sysctls(pod_of(image, "typo"), "{name: net.ipv4.tcp_fin_timeout, value: soon}"));
  node->run_pod(
      with_sysctls(pod_of(image), network + "," + ipc + ", {name: net.ipv4.ip_unprivileged_port_start, value: '80'}"));

  EXPECT_EQ(inside("app", show), "2000\t3000\n1\n80\n");
  for (const char* pod : {"on-host", "host-ipc", "program", "unsafe"})
    node->await_status(pod, "CreateContainerConfigError");
  await_described("program", "would be set for the whole host");
  await_described("typo", "\"soon\": write /proc/sys/net/ipv4/tcp_fin_timeout: Invalid argument");
  EXPECT_EQ(shell(show), before);
}

}  // namespace
}  // namespace podkeeper::testing
