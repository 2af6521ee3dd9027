#include "tests/sim/coordinator/rights/team.h"

namespace podkeeper::testing {
namespace {

using ::testing::HasSubstr;

constexpr const char* kBob = "{kind: User, name: bob}";

class Rbac : public TeamTest {
 protected:
  static std::string role(const std::string& name, const std::string& rule) {
    return rbac_object("Role", name, "rules: [{" + rule + "}]");
  }
  void give_bob(const std::string& rule) {
    cluster.apply(role("bobs", rule) + "\n---\n" + binding("RoleBinding", "Role/bobs", kBob));
  }
  bool bob_may(const std::string& method, const std::string& path) {
    return may(bob, method + " /api/v1/namespaces/default/" + path) == kAllowed;
  }

  const User bob = member("bob");
};

TEST_F(Rbac, ARefusalIsInTheWordsOfKubernetes) {
  EXPECT_EQ(may(bob, "GET /api/v1/namespaces/a/pods"),
            R"(pods is forbidden: User "bob" cannot list resource "pods" in API group "" in the namespace "a")");
  EXPECT_EQ(may(bob, "GET /api/v1/nodes/a"),
            R"(nodes "a" is forbidden: User "bob" cannot get resource "nodes" in API group "" at the cluster scope)");
}

TEST_F(Rbac, ARuleMatchesVerbResourceAndNameInItsOwnNamespace) {
  give_bob("verbs: [get, list, create], apiGroups: [''], resources: [secrets], resourceNames: [key]");
  EXPECT_TRUE(bob_may("GET", "secrets/key"));
  EXPECT_TRUE(bob_may("GET", "secrets?fieldSelector=metadata.name%3Dkey"));
  for (const char* path : {"secrets/other", "secrets", "secrets/key?watch=1", "configmaps/key"})
    EXPECT_FALSE(bob_may("GET", path)) << path;
  EXPECT_FALSE(bob_may("POST", "secrets"));
  EXPECT_NE(may(bob, "GET /api/v1/namespaces/other/secrets/key"), kAllowed);

  give_bob("verbs: ['*'], apiGroups: ['*'], resources: ['pods/*', '*/status']");
  EXPECT_FALSE(bob_may("GET", "pods/web/log"));
  EXPECT_TRUE(bob_may("GET", "pods/web/status"));

  give_bob("verbs: [get], apiGroups: [''], resources: [pods/exec]");
  EXPECT_FALSE(bob_may("GET", "pods/web/exec"));
}

TEST_F(Rbac, AnApplyThatCreatesNeedsTheRightToCreate) {
  give_bob("verbs: [patch], apiGroups: [''], resources: [configmaps]");
  const api::Request apply{.method = "PATCH",
                           .path = api::object_path(key_of("cm/m")),
                           .query = {{"fieldManager", "bob"}, {"force", "true"}},
                           .headers = {{"content-type", "application/apply-patch+yaml"}},
                           .body = config_map("m", "{a: b}")};
  EXPECT_THAT(send(bob, apply), HasSubstr("cannot create"));
  cluster.apply(config_map("m", "{}"));
  EXPECT_EQ(send(bob, apply), kAllowed);
}

TEST_F(Rbac, NobodyGrantsMoreThanTheyHave) {
  const auto lacks = HasSubstr("attempting to grant RBAC permissions not currently held");
  EXPECT_EQ(create(admin, role("reader", "verbs: [get], apiGroups: [''], resources: [pods]")), kAllowed);
  EXPECT_EQ(create(admin, binding("RoleBinding", "ClusterRole/edit", kBob)), kAllowed);
  for (const char* rule :
       {"verbs: [get], apiGroups: [''], resources: [nodes]", "verbs: ['*'], apiGroups: [''], resources: [pods]",
        "verbs: [escalate], apiGroups: [rbac.authorization.k8s.io], resources: [roles]"}) {
    EXPECT_THAT(create(admin, role("more", rule)), lacks) << rule;
    EXPECT_THAT(patch(admin, "role/reader", "{rules: [{" + std::string{rule} + "}]}"), lacks) << rule;
  }
  EXPECT_THAT(create(admin, binding("RoleBinding", "ClusterRole/cluster-admin", kBob)), lacks);
  EXPECT_THAT(create(admin, binding("RoleBinding", "ClusterRole/later", kBob)), HasSubstr("not found"));
  EXPECT_THAT(create(admin, binding("ClusterRoleBinding", "ClusterRole/view", kBob)), HasSubstr("cannot create"));
  EXPECT_THAT(create(editor, binding("RoleBinding", "ClusterRole/view", kBob)), HasSubstr("cannot create"));
  EXPECT_THAT(patch(admin, "rolebinding/edit", "{roleRef: {name: view}}"), HasSubstr("roleRef"));

  cluster.apply(binding("RoleBinding", "ClusterRole/cluster-admin", kBob));
  EXPECT_THAT(patch(admin, "rolebinding/cluster-admin", "{subjects: [{kind: User, name: ada}]}"), lacks);
}

TEST_F(Rbac, TheVerbBindLiftsTheCheckForItsRoleAlone) {
  give_bob(
      "verbs: [create, bind], apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings]}, "
      "{verbs: [bind], apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [view]");
  EXPECT_EQ(create(bob, binding("RoleBinding", "ClusterRole/view", "{kind: User, name: eve}")), kAllowed);
  EXPECT_THAT(create(bob, binding("RoleBinding", "ClusterRole/edit", kBob)), HasSubstr("not currently held"));
}

TEST_F(Rbac, ALabelledClusterRoleFeedsViewEditAndAdminUntilItIsDeleted) {
  const User everywhere = member("ada", "admin", "");
  EXPECT_NE(may(everywhere, "GET /api/v1/nodes"), kAllowed);
  cluster.apply(R"({apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole,
    metadata: {name: nodes, labels: {rbac.authorization.k8s.io/aggregate-to-view: 'true'}},
    rules: [{verbs: [list], apiGroups: [''], resources: [nodes]}]})");
  EXPECT_EQ(may(everywhere, "GET /api/v1/nodes"), kAllowed);
  cluster.remove("clusterrole/nodes");
  EXPECT_NE(may(everywhere, "GET /api/v1/nodes"), kAllowed);
}

TEST_F(Rbac, TheDefaultRolesCannotBeLost) {
  EXPECT_EQ(cluster.request("DELETE", "clusterrole/view", json::object{}).status, 403);
  cluster.patch("clusterrole/system:aggregate-to-view", "{rules: []}");
  cluster.patch("clusterrole/view", R"({aggregationRule: null, metadata: {labels: null},
    rules: [{verbs: [list], apiGroups: [''], resources: [secrets]}]})");
  EXPECT_EQ(may(editor, "GET /api/v1/namespaces/default/pods"), kAllowed);
  EXPECT_NE(may(member("vi", "view"), "GET /api/v1/namespaces/default/secrets"), kAllowed);
}

}  // namespace
}  // namespace podkeeper::testing
