// Neither a dead disk nor a large request holds up the agent's loop.
#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

using AgentLoop = NodeTest;

TEST_F(AgentLoop, AStatvfsThatHangsDelaysNoStop) {
  const Path trigger = node->path("hang");
  node->start_agent({"LD_PRELOAD=" + (build_dir() / "tests/libhung_statvfs.so").native(),
                     "HANG_STATVFS=" + trigger.native(), "ASAN_OPTIONS=verify_asan_link_order=0"});
  const int pid = node->run_pod(PodBuilder{"app", node->puppet("app")});
  write_text(trigger, "");
  await("statvfs to hang", [&] { return !path_exists(trigger); });

  const Instant asked = monotonic_now();
  const Process shutdown{node->command({"shutdown", "start"})};

  EXPECT_LT(await_death(pid) - asked, 2s);
}

TEST_F(AgentLoop, AListOfSeveralBatchesHasEveryPodOnce) {
  std::string manifests;
  for (int number = 0; number < 150; ++number)
    manifests +=
        PodBuilder{"p" + std::to_string(number), {"true"}}.spec("priorityClassName", "absent").yaml() + "\n---\n";
  write_text(node->manifests() / "many.yaml", manifests);
  node->start_agent();

  await("150 pods", [&] {
    return JsonView{must(parse_json(node->output({"get", "pods", "-o", "json"})))}["items"].items().size() == 150;
  });
}

}  // namespace

}  // namespace podkeeper::testing
