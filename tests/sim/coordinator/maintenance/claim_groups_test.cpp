// Which claims are moved and saved together.
#include <gmock/gmock.h>

#include "coordinator/maintenance/claims.h"
#include "tests/simulator/simulated_cluster.h"
#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

class ClaimGroups : public ::testing::Test {
 protected:
  ClaimGroups() {
    for (const std::string name : {"one", "two", "common"}) {
      cluster.apply(fmt::format(
          "{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: {}}}, spec: {{storageClassName: {}, "
          "accessModes: [{}], resources: {{requests: {{storage: 1Gi}}}}}}}}",
          name, name == "common" ? "shared" : "local", name == "common" ? "ReadWriteMany" : "ReadWriteOnce"));
    }
  }

  static PodBuilder user(const std::string& name, const std::string& first, const std::string& second) {
    return PodBuilder{name, {"run"}}.spec("volumes",
                                          fmt::format("[{{name: a, persistentVolumeClaim: {{claimName: {}}}}}, "
                                                      "{{name: b, persistentVolumeClaim: {{claimName: {}}}}}]",
                                                      first, second));
  }
  std::string group_of(const std::string& claim) {
    std::vector<std::string> names;
    for (const api::VolumeFolder& folder :
         must(coordinator::folders_with(key_of("pvc/" + claim), cluster.registry().cluster())))
      names.push_back(folder.claim.name);
    return join(names, " ");
  }

  SimulatedCluster cluster;
};

TEST_F(ClaimGroups, AWorkloadTiesItsClaimsTogetherEvenWhileItHasNoPod) {
  const PodBuilder app = user("app", "one", "two");
  cluster.apply(app.in_set("Deployment", 1));
  cluster.apply(app.in_set("Deployment", 0));
  ASSERT_THAT(cluster.names(), ::testing::IsEmpty());
  EXPECT_EQ(group_of("two"), "one two");

  cluster.remove("deploy/app");
  EXPECT_EQ(group_of("two"), "two");

  cluster.apply(app.in_cron_job("0 0 1 1 *"));
  EXPECT_EQ(group_of("two"), "one two");
}

TEST_F(ClaimGroups, ASharedClaimOfSeveralWorkloadsIsAGroupOfItsOwn) {
  cluster.apply(user("left", "one", "common").in_set("Deployment", 1));
  EXPECT_EQ(group_of("one"), "common one");

  for (const int replicas : {1, 0}) {
    cluster.apply(user("right", "two", "common").in_set("Deployment", replicas));
    EXPECT_EQ(group_of("one"), "one");
    EXPECT_EQ(group_of("common"), "common");
  }
}

TEST_F(ClaimGroups, AnOrdinalThatIsScaledAwayIsNotTiedToThoseThatRemain) {
  const PodBuilder db =
      PodBuilder{"db", {"run"}}.spec("volumes", "[{name: a, persistentVolumeClaim: {claimName: common}}]");
  for (const int replicas : {2, 1}) cluster.apply(db.in_set("StatefulSet", replicas, with_claim("local")));
  EXPECT_EQ(group_of("data-db-1"), "data-db-1");
}

}  // namespace
}  // namespace podkeeper::testing
