#include <gmock/gmock.h>

#include "tests/simulator/simulated_cluster.h"

namespace podkeeper::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Not;

TEST(Authors, EveryChangeNamesTheUserOrTheControllerThatMadeIt) {
  SimulatedCluster cluster;
  cluster.apply(PodBuilder{"db", {"true"}}.in_set("StatefulSet", 1));
  cluster.remove("sts/db");

  // The simulator applies manifests, and reports for its nodes, as "test".
  EXPECT_THAT(cluster.authors[key_of("pod/db-0")], ElementsAre("system:controller:StatefulSet", "system:scheduler",
                                                               "test", "system:garbage-collector", "test"));
  EXPECT_EQ(cluster.authors[key_of("sts/db")].back(), "operator");
  for (const auto& [key, authors] : cluster.authors) EXPECT_THAT(authors, Each(Not(IsEmpty()))) << key.describe();
}

}  // namespace
}  // namespace podkeeper::testing
