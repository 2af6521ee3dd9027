#include "coordinator/auth/access.h"

#include <gmock/gmock.h>

#include "base/base64.h"
#include "base/json_fields.h"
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

TEST(Pipeline, DescribesARequestInTheWordsOfKubernetes) {
  for (const auto& [line, meaning] : std::vector<std::pair<std::string, std::string>>{
           {"GET /api/v1/pods", "list Pod"},
           {"GET /api/v1/namespaces/shop/pods?watch=True", "watch Pod shop/"},
           {"GET /api/v1/namespaces/shop/pods/web/log", "get Pod shop/web log"},
           {"POST /api/v1/namespaces/shop/pods/web/eviction", "create Pod shop/web eviction"},
           {"PATCH /apis/apps/v1/namespaces/shop/deployments/web/scale", "patch Deployment shop/web scale"},
           {"PUT /api/v1/namespaces/shop/status", "update Namespace shop status"},
           {"DELETE /api/v1/namespaces/shop", "delete Namespace shop"},
           {"DELETE /api/v1/namespaces/shop/secrets", "deletecollection Secret shop/"},
           {"GET /api/v1/namespaces/shop/nodes", "get"},
           {"GET /api/v1/pods/web", "get"},
           {"POST /podkeeper/v1/token", "post"}}) {
    const RequestInfo info = describe(request_for(line), {});
    EXPECT_EQ(join(words(info.verb + " " + info.key.describe() + " " + info.subresource), " "), meaning) << line;
  }
}

TEST(Pipeline, EachRoleMayUseOnlyItsOwnRoutes) {
  const std::string key(32, 'k');
  Cluster cluster;
  const auto node = make_object({{"kind", "Node"}, {"metadata", {{"name", "a"}, {"uid", uid_for_key(key)}}}}, {});
  cluster.set(node->key, node);
  const std::array users{User{"root", Role::kRoot},
                         User{"admin", Role::kAdministrator},
                         User{"system:node:a", Role::kNode, "", key},
                         User{"system:node:a", Role::kNode, "", std::string(32, 'x')},
                         User{"joiner", Role::kJoiningNode},
                         User{"nobody"}};

  for (const auto& [line, statuses] : std::vector<std::pair<std::string, std::string>>{
           {"GET /api/v1/secrets", "200 200 403 410 403 403"},
           {"POST /podkeeper/v1/token", "200 200 403 410 403 403"},
           {"POST /podkeeper/v1/kubeconfig", "200 200 403 410 403 403"},
           {"POST /podkeeper/v1/backup", "200 403 403 410 403 403"},
           {"POST /podkeeper/v1/relay", "200 403 403 410 403 403"},
           {"POST /podkeeper/v1/nodes/a/report", "200 403 200 410 403 403"},
           {"POST /podkeeper/v1/nodes/b/report", "200 403 403 410 403 403"},
           {"PUT /podkeeper/v1/nodes/a/directory", "200 403 403 410 403 403"},
           {"POST /podkeeper/v1/nodes/b/join", "200 403 403 410 200 403"}}) {
    std::vector<std::string> found;
    for (const User& user : users) {
      const auto verdict = authorize(describe(request_for(line), user), &cluster);
      found.push_back(std::to_string(verdict ? 200 : verdict.error().code));
    }
    EXPECT_EQ(join(found, " "), statuses) << line;
  }
  EXPECT_EQ(*authorize(describe(request_for("POST /podkeeper/v1/token"), users[2]), nullptr), Verdict::kLeaderDecides);
}

TEST(Pipeline, OnlyACurrentCertificateOrJoinTokenAuthenticates) {
  const Authority authority = testing::must(Authority::in(Authority::found_cluster()));
  const WallTime expires{100s};
  api::Request request = request_for("GET /version");
  EXPECT_EQ(authenticate(request, authority, {}).error().code, 401);
  request.peer = {"admin", std::string{api::kAdministrators}, "", expires};
  EXPECT_EQ(authenticate(request, authority, {})->role, Role::kAdministrator);
  EXPECT_EQ(authenticate(request, authority, expires + 1s).error().code, 401);

  request.path = api::node_route("b", "join");
  EXPECT_EQ(authenticate(request, authority, {}).error().code, 401);
  request.body = to_text(to_json(api::JoinRequest{encode_base64(authority.new_token({}, expires).secret)}));
  EXPECT_EQ(authenticate(request, authority, {})->role, Role::kJoiningNode);
  EXPECT_EQ(authenticate(request, authority, expires).error().code, 401);
}

}  // namespace
}  // namespace podkeeper::coordinator
