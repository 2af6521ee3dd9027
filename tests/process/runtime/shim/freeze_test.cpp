// The pause of a backup. The test plays the task that asks for it.
#include "runtime/client/pod_freeze.h"
#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

class Freeze : public RunningNodeTest {
 protected:
  void run_writer() {
    const std::string probe = "{" + exec_handler(sh("echo >>" + node->path("probes").native())) +
                              ", periodSeconds: 1, timeoutSeconds: 1, failureThreshold: 1}";
    pid_ = node->run_pod(node->pod("db").with("livenessProbe", probe));
    node->await_ready("db");
  }
  Path cgroup() const {
    const std::string path = shell("sed -n s/^0:://p /proc/" + std::to_string(pid_) + "/cgroup");
    return std::string{trim(shell("findmnt -nf -t cgroup2 -o TARGET"))} + std::string{trim(path)};
  }
  runtime::PodFreeze freeze(Duration longest) const {
    const Path socket = node->state() / "pods" / node->field("db", "metadata.uid") / "shim.sock";
    return must(runtime::PodFreeze::begin(socket, {cgroup()}, monotonic_now() + longest));
  }
  bool is_frozen() const { return keyed_number(must(read_file(cgroup() / "cgroup.events")), "frozen") == 1; }
  std::size_t probes() const { return read_file(node->path("probes")).value_or("").size(); }

  int pid_ = 0;
};

TEST_F(Freeze, EndsByItselfAndNoProbePunishesIt) {
  run_writer();
  runtime::PodFreeze held = freeze(4s);
  EXPECT_TRUE(is_frozen());
  EXPECT_TRUE(held.holds());

  await("the thaw", [&] { return !is_frozen(); });

  EXPECT_FALSE(held.holds());
  await("more probes", [&, before = probes()] { return probes() > before + 1; });
  EXPECT_THAT(node->journal().events(), ElementsAre("db start"));
}

TEST_F(Freeze, EndsWithItsCallerAlthoughTheAgentIsDead) {
  run_writer();
  {
    const runtime::PodFreeze held = freeze(1h);
    node->kill_agent();
    EXPECT_TRUE(is_frozen());
  }
  await("the thaw", [&] { return !is_frozen(); });
}

TEST_F(Freeze, DoesNotDelayAShutdown) {
  run_writer();
  runtime::PodFreeze held = freeze(1h);

  node->output({"shutdown", "start"});

  EXPECT_THAT(node->journal().events_but_starts(), ElementsAre("db SIGTERM", "db exit"));
  EXPECT_FALSE(held.holds());
}

}  // namespace
}  // namespace podkeeper::testing
