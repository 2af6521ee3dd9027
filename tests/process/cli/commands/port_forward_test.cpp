// `podkeeper port-forward` on a node that has no coordinator.
#include <sys/socket.h>

#include "tests/process/fixture.h"
#include "tests/support/network_lab.h"

namespace podkeeper::testing {
namespace {

using ::testing::FieldsAre;

class LocalPortForward : public RunningNodeTest {
 protected:
  // It serves its own name on port 8080 of its loopback.
  void run_server(const std::string& name, const std::string& network) {
    const Path root = node->path(name);
    must(make_directories(root));
    write_text(root / "index.html", name);
    const Path busybox = build_dir() / "servers/bin/busybox";
    node->run_pod(PodBuilder{name, {busybox, "httpd", "-f", "-p", "127.0.0.1:8080", "-h", root}}
                      .with("ports", "[{name: http, containerPort: 8080}]")
                      .metadata("annotations", "{podkeeper/network: " + network + "}"));
  }
  static void await_page(const std::string& address, int port, const std::string& page) {
    await(page + " from " + address, [&] { return http_get(address, port).value_or("") == page; });
  }
};

TEST_F(LocalPortForward, ReachesEachPodsLoopbackFromOursOnlyAndEndsWithThePod) {
  run_server("own", "pod");
  run_server("shared", "host");
  Process own{node->command({"port-forward", "own", "9001:8080"})};
  Process shared{node->command({"port-forward", "pod/shared", "9002:http", "--address", "127.0.0.2"})};

  await_page("127.0.0.1", 9001, "own");
  await_page("127.0.0.2", 9002, "shared");
  EXPECT_THAT(own.out(), HasSubstr("Forwarding from 127.0.0.1:9001 -> 8080\n"));
  EXPECT_FALSE(connect_to("127.0.0.2", 9001, SOCK_STREAM));
  EXPECT_FALSE(connect_to("127.0.0.1", 9002, SOCK_STREAM));

  node->kill_agent();
  const Process without_agent{node->command({"port-forward", "own", "9003:8080"})};
  await_page("127.0.0.1", 9003, "own");

  node->start_agent();
  node->remove("own");
  EXPECT_EQ(own.wait(), 1);
  EXPECT_THAT(own.err(), HasSubstr("the pod has ended"));
  EXPECT_FALSE(shared.has_exited());
}

TEST_F(LocalPortForward, SaysWhatIsWrongWithItsOperands) {
  run_server("web", "host");
  await_page("127.0.0.1", 8080, "web");

  for (const auto& [operands, message] : std::vector<std::pair<Argv, std::string>>{
           {{"web"}, "give a port"},
           {{"nope", "80"}, "pod \"nope\" not found"},
           {{"web", "1:2:3"}, "is not [LOCAL:]REMOTE"},
           {{"web", "80:"}, "is not [LOCAL:]REMOTE"},
           {{"web", ":65536"}, "neither a number from 1 to 65535 nor the name"},
           {{"web", "x:80"}, "the local port \"x\""},
           {{"web", "http"}, "listen on 127.0.0.1:8080: Address already in use"}}) {
    Argv words{"port-forward"};
    words.insert(words.end(), operands.begin(), operands.end());
    EXPECT_THAT(node->cli(words), FieldsAre(1, "", HasSubstr(message)));
  }
}

}  // namespace
}  // namespace podkeeper::testing
