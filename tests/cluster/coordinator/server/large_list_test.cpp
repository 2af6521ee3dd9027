#include <poll.h>

#include "base/os/unix_socket.h"
#include "tests/cluster/fixture.h"

namespace podkeeper::testing {
namespace {

class LargeLists : public MachineTest, public WithParamInterface<std::string> {};

// A loop that made the list itself would always begin to send it before it read the later request.
TEST_P(LargeLists, ALaterRequestIsAnsweredWhileOneIsMade) {
  constexpr std::size_t kObjects = 60;
  start("");
  for (std::size_t index = 0; index < kObjects; ++index) {
    const json::value map{{"metadata", {{"name", "m" + std::to_string(index)}}},
                          {"data", {{"text", std::string(500'000, '"')}}}};
    must(api::document_of(cluster->send(api::json_request("POST", kConfigMaps, map))));
  }
  const auto ask = [&](const UniqueFd& socket, const std::string& target) {
    must(write_all(socket.get(), "the socket", "GET " + target + " HTTP/1.1\r\nHost: a\r\n\r\n"));
  };
  const auto has_answer = [](const UniqueFd& socket, int milliseconds) {
    pollfd entry{socket.get(), POLLIN, 0};
    return ::poll(&entry, 1, milliseconds) == 1;
  };

  await("a request to overtake the list", [&] {
    const UniqueFd lister = must(connect_unix(node().state() / "coordinator.sock"));
    ask(lister, kConfigMaps + GetParam());
    // By the second answer on a later connection, the loop has surely read the list's request.
    for (int round = 0; round < 2; ++round) must(cluster->send({.path = "/livez"}));
    const bool was_overtaken = !has_answer(lister, 0);
    EXPECT_TRUE(has_answer(lister, 60'000));
    return was_overtaken;
  });
  EXPECT_EQ(config_maps_on(node()).size(), kObjects);
}

INSTANTIATE_TEST_SUITE_P(ListAndWatch, LargeLists, Values("", "?watch=true"));

}  // namespace
}  // namespace podkeeper::testing
