// Who gets a load balancer's ports, and how a node leaves one, with the real agent and coordinator on simulated clocks.
#include <random>

#include <fmt/core.h>

#include "tests/simulator/fixture.h"
#include "tests/simulator/simulated_world.h"
#include "tests/support/web_server.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;

class Balancing : public Test {
 protected:
  // web-N is the endpoint, and other-N is none. Both are on b.
  void serve(const std::string& traffic_policy, Duration grace = 30s, const std::string& machines = "a b c") {
    world.emplace(SimulatedWorld::Options{.machines = machines});
    for (const std::string name : {"web", "other"}) {
      world->apply(pod(name)
                       .grace(grace)
                       .spec("nodeName", std::string{words(machines).at(machines.size() > 1)})
                       .metadata("annotations", "{podkeeper/network: pod}")
                       .metadata("labels", "{app: " + name + "}")
                       .yaml());
    }
    world->apply(service("web", "type: LoadBalancer, ports: [{port: 80}], externalTrafficPolicy: " + traffic_policy));
    world->advance(10s);
    home = &world->home_of("web");
    ASSERT_THAT(checks(), AllOf(Not(IsEmpty()), Each(true)));
  }
  std::vector<bool> checks() const {
    std::vector<bool> passes;
    for (const runtime::HealthCheck& check : home->view().network().health_checks) passes.push_back(check.passes);
    return passes;
  }
  // From the beginning of the shutdown, which is now.
  std::map<std::string, double> shut_down() {
    std::map<std::string, double> seconds;
    const std::map<std::string, std::function<bool()>> signs{
        {"failing", [&] { return Value(checks(), Each(false)); }},
        {"web", [&] { return world->running("web").empty(); }},
        {"other", [&] { return world->running("other").empty(); }},
        {"end", [&] { return home->node().node().shutdown().report()->ended.has_value(); }}};
    home->node().shut_down();
    for (int step = 0; seconds.size() < signs.size() && step < 2000; ++step) {
      world->advance(100ms);
      for (const auto& [name, holds] : signs) {
        if (holds()) seconds.emplace(name, step / 10.0);
      }
    }
    return seconds;
  }

  std::optional<SimulatedWorld> world;
  SimulatedMachine* home = nullptr;
};

TEST_F(Balancing, ANodeFailsItsCheckTenSecondsBeforeItsShutdownEndsAndHoldsBackNoPod) {
  serve("Cluster");
  EXPECT_THAT(shut_down(), ElementsAre(Pair("end", between(9.9, 10.2)), Pair("failing", Le(0.1)), Pair("other", Le(1)),
                                       Pair("web", Le(1.5))));
  EXPECT_EQ(at_path(world->find("svc/web")->document, "status.loadBalancer.ingress").items().size(), 2);
  home->node().cancel();
  world->advance(5s);
  EXPECT_THAT(checks(), ElementsAre(true));
  EXPECT_EQ(at_path(world->find("svc/web")->document, "status.loadBalancer.ingress").items().size(), 3);
}

TEST_F(Balancing, ThePodsOfALocalOneServeThroughThoseSeconds) {
  serve("Local");
  EXPECT_THAT(shut_down(), ElementsAre(Pair("end", between(10, 12)), Pair("failing", Le(0.1)), Pair("other", Le(1)),
                                       Pair("web", between(10, 12))));
}

TEST_F(Balancing, NoPodLosesAnyOfItsGraceToThem) {
  serve("Local", 115s);
  EXPECT_THAT(shut_down(), Contains(Pair("web", between(3.9, 5.5))));
}

TEST_F(Balancing, ALoneNodeDoesNotWait) {
  serve("Local", 30s, "a");
  EXPECT_THAT(shut_down(), Each(Pair(_, Le(1.5))));
}

// Whatever is applied and deleted, a port is open for one Service that wants it, if any does, and stays with that one.
TEST_F(Balancing, APortStaysWithItsServiceAndPassesToAnotherThatWaits) {
  world.emplace(SimulatedWorld::Options{.machines = "a"});
  std::mt19937 random{1};
  std::map<std::string, std::set<int>> wanted;
  std::map<int, std::string> holders;
  for (int step = 0; step < 200; ++step) {
    const std::string name = fmt::format("s{}", random() % 4);
    const int first = 80 + static_cast<int>(random() % 3);
    const auto choice = random() % 5;
    if (choice == 0 && wanted.erase(name) > 0) {
      world->remove("svc/" + name);
    } else {
      wanted[name] = choice == 1 ? std::set<int>{} : std::set{first, first + 1};
      world->apply(service(name, fmt::format("type: {}, ports: [{{name: a, port: {}}}, {{name: b, port: {}}}]",
                                             choice == 1 ? "ClusterIP" : "LoadBalancer", first, first + 1)));
    }
    world->advance(1s);

    std::map<int, std::string> open;
    for (const auto& [each, ports] : wanted) {
      const JsonView ingress = at_path(world->find("svc/" + each)->document, "status.loadBalancer.ingress.0");
      ASSERT_TRUE(!ingress || !ports.empty()) << each << " at step " << step;
      for (std::size_t index = 0; const int port : ports) {
        const bool is_open = ingress && !at_path(ingress, fmt::format("ports.{}.error", index++));
        ASSERT_TRUE(!is_open || open.emplace(port, each).second) << port << " at step " << step;
        ASSERT_TRUE(is_open || holders[port] != each) << port << " at step " << step;
      }
    }
    for (const auto& [each, ports] : wanted)
      ASSERT_THAT(ports, Each(Truly([&](int port) { return open.contains(port); })));
    if (!wanted.empty()) {
      ASSERT_THAT((*world)["a"].view().network().balanced_ports, SizeIs(open.size()));
    }
    holders = open;
  }
}

}  // namespace
}  // namespace podkeeper::testing
