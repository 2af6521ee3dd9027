#include "coordinator/engine/apply.h"

#include <gmock/gmock.h>

#include "tests/simulator/simulated_cluster.h"

namespace podkeeper::testing {
namespace {

TEST(Directory, AnObjectThatIsOnlyStoredDoesNotBringBackADeletedNeighbour) {
  SimulatedCluster cluster;
  api::Directory directory{.is_complete = true};
  const auto declare = [&](const std::string& kind, const std::string& name, const char* rest = "") {
    const std::string yaml = "{apiVersion: " + std::string{manifests::traits_of(kind).api_version} + ", kind: " + kind +
                             ", metadata: {name: " + name + "}" + rest + "}";
    directory.objects.push_back({"all.yaml", manifests::parse_manifests(yaml).objects.at(0).document});
    EXPECT_THAT(apply_directory(cluster.writer(), {cluster.field("node/a", "metadata.uid")}, directory),
                ::testing::IsEmpty());
  };
  declare("ConfigMap", "first");
  cluster.remove("cm/first");

  declare("IngressClass", "front", ", spec: {controller: example.com/front}");
  EXPECT_THAT(cluster.names("ingressclass"), ::testing::ElementsAre("front"));
  EXPECT_THAT(cluster.names("cm"), ::testing::IsEmpty());

  declare("ConfigMap", "second");
  EXPECT_THAT(cluster.names("cm"), ::testing::ElementsAre("first", "second"));
}

}  // namespace
}  // namespace podkeeper::testing
