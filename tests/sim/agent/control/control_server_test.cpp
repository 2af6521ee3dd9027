#include "agent/control/control_server.h"

#include <gmock/gmock.h>

#include "base/json_fields.h"
#include "base/os/unix_socket.h"
#include "tests/simulator/simulated_node.h"
#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

TEST(ControlServer, AChangeDuringALongListIsSentOnlyIfItsPodWasListedAlready) {
  SimulatedNode simulated;
  for (int number = 0; number < 100; ++number) simulated.run(pod("p" + std::to_string(number)));
  const agent::Node& node = simulated.node();
  const agent::Pod& first = node.pods().begin()->second;
  const agent::Pod& last = std::prev(node.pods().end())->second;

  const TempDir folder;
  EventLoop loop;
  std::optional<agent::ControlServer> server;
  const auto change_both = [&] {
    for (const agent::Pod* changed : {&last, &first})
      server.value().broadcast(agent::Verb::kWatchPods, {.pods = {agent::listing_of(*changed, "node", "")}});
  };
  const auto answer = [&](const agent::ControlRequest&) {
    // It runs between the list's first batch and its second.
    loop.post(change_both);
    return agent::Reply{};
  };
  server.emplace(loop, must(listen_unix(folder / "socket")), answer, node);

  std::vector<agent::Reply> replies;
  const auto receive = [&](const std::string& text) {
    replies.push_back(from_json<agent::Reply>(must(parse_json(text))));
    if (replies.size() == 2) loop.stop();
  };
  Channel watcher{loop, must(connect_unix(folder / "socket")), receive, [&] { loop.stop(); }};
  watcher.send(to_text(to_json(agent::ControlRequest{.verb = agent::Verb::kWatchPods})));
  loop.run();

  ASSERT_EQ(replies.size(), 2);
  EXPECT_EQ(replies[0].pods.size(), 100);
  EXPECT_EQ(replies[1].pods.at(0).name, first.spec.key.name);
}

}  // namespace
}  // namespace podkeeper::testing
