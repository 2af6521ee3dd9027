// Neither a dead disk nor a large request holds up the agent's loop.
#include <sys/socket.h>
#include <sys/un.h>

#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

using AgentLoop = NodeTest;

TEST_F(AgentLoop, AStatvfsThatHangsDelaysNoStopAndStarvesNoWatchdog) {
  const UniqueFd systemd{::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  sockaddr_un address{.sun_family = AF_UNIX};
  node->path("notify").native().copy(address.sun_path, sizeof address.sun_path - 1);
  ASSERT_EQ(::bind(systemd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  const auto was_fed = [&] {
    bool is_found = false;
    for (std::array<char, 256> text{}; ::recv(systemd.get(), text.data(), text.size() - 1, 0) > 0; text = {})
      is_found = is_found || std::string_view{text.data()} == "WATCHDOG=1";
    return is_found;
  };
  const Path trigger = node->path("hang");
  node->start_agent({"LD_PRELOAD=" + (build_dir() / "tests/libhung_statvfs.so").native(),
                     "HANG_STATVFS=" + trigger.native(), "ASAN_OPTIONS=verify_asan_link_order=0",
                     "NOTIFY_SOCKET=" + node->path("notify").native()});
  const int pid = node->run_pod(PodBuilder{"app", node->puppet("app")});
  write_text(trigger, "");
  await("statvfs to hang", [&] { return !path_exists(trigger); });
  was_fed();
  await("the watchdog to be fed", was_fed);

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
