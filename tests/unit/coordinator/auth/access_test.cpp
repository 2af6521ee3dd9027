#include "coordinator/auth/access.h"

#include <gmock/gmock.h>

#include "api/kube/account_token.h"
#include "base/base64.h"
#include "base/json_fields.h"
#include "coordinator/auth/authentication.h"
#include "coordinator/auth/routes.h"
#include "coordinator/kinds/all.h"
#include "tests/support/system.h"

namespace podkeeper::coordinator {
namespace {

using Role = User::Role;

api::Request request_for(std::string_view line) {
  api::Request request{.method = std::string{words(line).at(0)}};
  request.set_target(words(line).at(1));
  return request;
}

TEST(Pipeline, DescribesARequestInTheWordsOfRbac) {
  for (const auto& [line, meaning] : std::vector<std::pair<std::string, std::string>>{
           {"GET /api/v1/pods", "list pods"},
           {"GET /api/v1/namespaces/shop/pods/?watch=True", "watch pods shop"},
           {"GET /api/v1/namespaces/shop/secrets?fieldSelector=metadata.name%3Dkey", "list secrets shop key"},
           {"GET /api/v1/namespaces/shop/secrets?fieldSelector=metadata.name!%3Dkey", "list secrets shop"},
           {"GET /api/v1/namespaces/shop/pods/web/log?watch=1", "get pods/log shop web"},
           {"GET /api/v1/namespaces/shop/pods/web/exec", "create pods/exec shop web"},
           {"POST /api/v1/namespaces/shop/pods/web/eviction", "create pods/eviction shop web"},
           {"PATCH /apis/apps/v1/namespaces/shop/deployments/web/scale", "patch apps deployments/scale shop web"},
           {"PUT /api/v1/namespaces/shop/status", "update namespaces/status shop shop"},
           {"DELETE /api/v1/namespaces/shop/secrets", "deletecollection secrets shop"},
           {"GET /apis/metrics.k8s.io/v1beta1/nodes/a", "get metrics.k8s.io nodes a"},
           {"GET /api/v1/namespaces//secrets", "get /api/v1/namespaces//secrets"},
           {"POST /podkeeper/v1/token", "post /podkeeper/v1/token"}}) {
    const Action action = action_of(describe(request_for(line), {}));
    const std::string all =
        join(std::vector{action.verb, action.group, action.resource, action.ns, action.name, action.path}, " ");
    EXPECT_EQ(join(words(all), " "), meaning) << line;
  }
}

// Otherwise a right in one namespace could be spent on an object that is in none.
TEST(Pipeline, APathInTheWrongScopeNamesNoKind) {
  for (const char* line : {"GET /api/v1/namespaces/shop/nodes", "GET /api/v1/pods/web", "GET /api/v2/pods",
                           "GET /api/v1/namespaces/shop/namespaces/other", "GET /api/v1/namespaces/a/pods/b/log/c"})
    EXPECT_EQ(describe(request_for(line), {}).kind, nullptr) << line;
}

TEST(Pipeline, ANodeMayUseOnlyItsOwnRoutesAndOnlyUntilItIsDeleted) {
  const std::string key(32, 'k');
  Cluster cluster;
  const auto node = make_object({{"kind", "Node"}, {"metadata", {{"name", "a"}, {"uid", uid_for_key(key)}}}}, {});
  cluster.set(node->key, node);
  const std::array users{User{"system:node:a", Role::kNode, "", key},
                         User{"system:node:a", Role::kNode, "", std::string(32, 'x')},
                         User{"joiner", Role::kJoiningNode}};

  for (const auto& [line, statuses] :
       std::vector<std::pair<std::string, std::string>>{{"GET /api/v1/secrets", "403 410 403"},
                                                        {"POST /podkeeper/v1/nodes/a/report", "200 410 403"},
                                                        {"POST /podkeeper/v1/nodes/b/report", "403 410 403"},
                                                        {"PUT /podkeeper/v1/nodes/a/directory", "403 410 403"},
                                                        {"POST /podkeeper/v1/nodes/b/join", "403 410 200"}}) {
    std::vector<std::string> found;
    for (const User& user : users) {
      const auto verdict = authorize(describe(request_for(line), user), &cluster);
      found.push_back(std::to_string(verdict ? 200 : verdict.error().code));
    }
    EXPECT_EQ(join(found, " "), statuses) << line;
  }
  EXPECT_EQ(*authorize(describe(request_for("POST /podkeeper/v1/token"), users[0]), nullptr), Verdict::kLeaderDecides);
}

class Authentication : public ::testing::Test {
 protected:
  // The user's name, or the refusal.
  std::string sender_at(WallTime now) const {
    const auto user = authenticate(request, authority, nullptr, now);
    return user ? user->name : std::to_string(user.error().code) + " " + user.error().message;
  }
  void bear(const std::string& token) { request.headers = {{"authorization", "Bearer " + token}}; }

  const Authority authority = testing::must(Authority::in(Authority::found_cluster()));
  const WallTime expires{100s};
  api::Request request = request_for("GET /version");
};

TEST_F(Authentication, ACertificateOrAJoinTokenCountsUntilItExpires) {
  EXPECT_EQ(sender_at({}), "system:anonymous");
  request.peer = {"ada", std::string{api::kUsers}, "", expires};
  EXPECT_EQ(sender_at({}), "ada");
  EXPECT_THAT(sender_at(expires + 1s), ::testing::StartsWith("401 the certificate expired"));

  request.path = api::node_route("b", "join");
  EXPECT_THAT(sender_at({}), ::testing::StartsWith("401 the join token is not"));
  request.body = to_text(to_json(api::JoinRequest{encode_base64(authority.new_join_token({}, "id", expires).secret)}));
  EXPECT_EQ(sender_at({}), "system:bootstrap:b");
  EXPECT_THAT(sender_at(expires), ::testing::StartsWith("401 the join token expired"));
}

TEST_F(Authentication, ABearerTokenMustBeSignedCurrentAndForTheApi) {
  api::TokenClaims claims{
      .account = {{"ServiceAccount", "shop", "ci"}, "1"}, .audiences = {api::kApiAudience}, .expires = expires};
  const std::string token = api::sign_token(claims, authority.token_key());
  bear(token);
  EXPECT_EQ(sender_at({}), "system:serviceaccount:shop:ci");
  EXPECT_THAT(sender_at(expires + 1s), ::testing::StartsWith("401 the token expired"));

  const std::string unsigned_token =
      encode_base64_url(R"({"alg":"none"})") + "." + std::string{split(token, '.')[1]} + ".";
  for (const std::string& wrong : {api::sign_token(claims, "another key"), unsigned_token, token + "A"}) {
    bear(wrong);
    EXPECT_EQ(sender_at({}), "401 the bearer token is not one of this cluster's");
  }
  bear(std::string(api::kLongestToken + 1, 'a'));
  EXPECT_EQ(sender_at({}), "401 the bearer token is longer than the limit of 8Ki");
  claims.audiences = {"vault"};
  bear(api::sign_token(claims, authority.token_key()));
  EXPECT_EQ(sender_at({}), "401 the token is for another audience");
}

}  // namespace
}  // namespace podkeeper::coordinator
