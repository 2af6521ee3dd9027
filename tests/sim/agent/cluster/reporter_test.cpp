#include "agent/cluster/reporter.h"

#include "tests/simulator/fixture.h"

namespace podkeeper::testing {
namespace {

TEST(Reports, APodThatIsTooLargeToReportGetsOneEvent) {
  SimulatedNode node;
  // JSON takes six bytes for each of these.
  node.run(pod("vast").with("args", to_text(json::array{std::string(100'000, '\1'), std::string(100'000, '\1'),
                                                        std::string(100'000, '\1'), std::string(100'000, '\1')})));
  agent::Reporter reporter{node.node()};

  for (int round = 0; round < 2; ++round) {
    reporter.notice(api::Assignments{.is_whole = true});
    EXPECT_TRUE(reporter.take(node.moment().monotonic, 0s).value().pods.empty());
  }

  EXPECT_EQ(node.find("vast").record().events.back().reason, "NotReported");
  EXPECT_EQ(node.find("vast").record().events.back().count, 1);
}

}  // namespace
}  // namespace podkeeper::testing
