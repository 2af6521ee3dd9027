#include "api/kube/account_token.h"
#include "base/json_fields.h"
#include "coordinator/node_link/assignment_stream.h"
#include "tests/sim/coordinator/rights/team.h"
#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class Tokens : public TeamTest {
 protected:
  static PodBuilder on(const std::string& node, const std::string& name) {
    return PodBuilder{name, {"serve"}}.spec("nodeName", node);
  }
  coordinator::ClusterView view() {
    return {cluster.registry().cluster(), cluster.registry().now(), cluster.registry().settings()};
  }
  std::vector<api::TokenClaims> next_tokens(coordinator::AssignmentStream& stream) {
    std::vector<api::TokenClaims> sent;
    for (const api::PodTokens& pod : stream.next(view()).value_or(api::Assignments{}).tokens) {
      for (const api::Token& token : pod.tokens) sent.push_back(must(api::read_token(token.text, kSimulatedTokenKey)));
    }
    return sent;
  }
  std::vector<std::string> holders_on(const std::string& node) {
    coordinator::AssignmentStream stream{node, "1", kSimulatedTokenKey};
    std::vector<std::string> names;
    for (const api::TokenClaims& claims : next_tokens(stream)) names.push_back(claims.bound_to.value().key.name);
    return names;
  }
};

TEST_F(Tokens, ANodeIsSentTheTokensOfItsOwnPodsAlone) {
  cluster.apply(on("a", "one").yaml() + "---\n" + on("b", "two").yaml());
  EXPECT_THAT(holders_on("a"), ElementsAre("one"));
  EXPECT_THAT(holders_on("b"), ElementsAre("two"));
  EXPECT_THAT(holders_on("c"), IsEmpty());
}

TEST_F(Tokens, ThePodsChoiceToMountOneBeatsItsAccounts) {
  cluster.patch("sa/default", "{automountServiceAccountToken: false}");
  cluster.apply(on("a", "usual").yaml() + "---\n" +
                on("a", "keen").spec("automountServiceAccountToken", "true").yaml());
  EXPECT_THAT(holders_on("a"), ElementsAre("keen"));
}

TEST_F(Tokens, ATokenIsRenewedAtFourFifthsOfItsLifeAndEveryLeaderMakesTheSame) {
  cluster.apply(on("a", "web")
                    .spec("automountServiceAccountToken", "false")
                    .spec("volumes",
                          "[{name: v, projected: {sources: [{serviceAccountToken: {path: t, audience: vault, "
                          "expirationSeconds: 1000}}]}}]")
                    .yaml());
  coordinator::AssignmentStream stream{"a", "1", kSimulatedTokenKey};
  const api::TokenClaims first = next_tokens(stream).at(0);
  EXPECT_THAT(first.audiences, ElementsAre("vault"));
  EXPECT_EQ(first.expires - first.issued, 1000s);

  cluster.advance(799s);
  EXPECT_THAT(next_tokens(stream), IsEmpty());
  coordinator::AssignmentStream of_next_leader{"a", "2", kSimulatedTokenKey};
  EXPECT_THAT(next_tokens(of_next_leader), ElementsAre(first));
  EXPECT_EQ(stream.next_wake(), view().now.monotonic + 1s);
  cluster.advance(1s);
  EXPECT_EQ(next_tokens(stream).at(0).expires, first.expires + 800s);
}

TEST_F(Tokens, ANodeThatTakesNoTokensIsSentItsPodsWithoutTheVolume) {
  cluster.apply(on("a", "web").yaml());
  EXPECT_NE(cluster.field("pod/web", "spec.volumes.0.name"), "");
  coordinator::AssignmentStream stream{"a", "1", ""};
  EXPECT_THAT(to_text(to_json(stream.next(view()).value())),
              ::testing::AllOf(::testing::HasSubstr("web"), ::testing::Not(::testing::HasSubstr("kube-api-access"))));
}

}  // namespace
}  // namespace podkeeper::testing
