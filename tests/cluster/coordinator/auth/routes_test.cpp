// Every route, against each default role and against no credential. A route that has no row here fails the test.
#include "coordinator/auth/routes.h"

#include "tests/cluster/coordinator/auth/team.h"

namespace podkeeper::testing {
namespace {

// The least role that may read each, and the least that may write it. A dash is for verbs that it does not have.
constexpr const char* kResources = R"(
configmaps                                          view           edit
endpoints                                           view           -
events                                              view           edit
namespaces                                          view           cluster-admin
namespaces/status                                   view           cluster-admin
nodes                                               cluster-admin  cluster-admin
nodes/status                                        cluster-admin  cluster-admin
persistentvolumeclaims                              view           edit
persistentvolumeclaims/status                       view           cluster-admin
persistentvolumes                                   cluster-admin  cluster-admin
persistentvolumes/status                            cluster-admin  cluster-admin
pods                                                view           edit
pods/attach                                         edit           edit
pods/eviction                                       -              edit
pods/exec                                           edit           edit
pods/log                                            view           -
pods/portforward                                    edit           edit
pods/status                                         view           cluster-admin
replicationcontrollers                              view           -
secrets                                             edit           edit
serviceaccounts                                     view           edit
serviceaccounts/token                               -              edit
services                                            view           edit
services/status                                     view           cluster-admin
apps:controllerrevisions                            view           cluster-admin
apps:daemonsets                                     view           edit
apps:daemonsets/status                              view           cluster-admin
apps:deployments                                    view           edit
apps:deployments/scale                              view           edit
apps:deployments/status                             view           cluster-admin
apps:replicasets                                    view           edit
apps:replicasets/scale                              view           edit
apps:replicasets/status                             view           cluster-admin
apps:statefulsets                                   view           edit
apps:statefulsets/scale                             view           edit
apps:statefulsets/status                            view           cluster-admin
authentication.k8s.io:selfsubjectreviews            -              user
authorization.k8s.io:selfsubjectaccessreviews       -              user
authorization.k8s.io:selfsubjectrulesreviews        -              user
batch:cronjobs                                      view           edit
batch:cronjobs/status                               view           cluster-admin
batch:jobs                                          view           edit
batch:jobs/status                                   view           cluster-admin
coordination.k8s.io:leases                          edit           edit
discovery.k8s.io:endpointslices                     view           cluster-admin
events.k8s.io:events                                view           -
metrics.k8s.io:nodes                                view           -
metrics.k8s.io:pods                                 view           -
networking.k8s.io:ingressclasses                    cluster-admin  cluster-admin
networking.k8s.io:ingresses                         view           edit
networking.k8s.io:ingresses/status                  view           cluster-admin
networking.k8s.io:networkpolicies                   view           edit
policy:poddisruptionbudgets                         view           edit
policy:poddisruptionbudgets/status                  view           cluster-admin
rbac.authorization.k8s.io:clusterrolebindings       cluster-admin  cluster-admin
rbac.authorization.k8s.io:clusterroles              cluster-admin  cluster-admin
rbac.authorization.k8s.io:rolebindings              admin          admin
rbac.authorization.k8s.io:roles                     admin          admin
scheduling.k8s.io:priorityclasses                   cluster-admin  cluster-admin
storage.k8s.io:storageclasses                       cluster-admin  cluster-admin
)";

// The least role for each other path. No kubeconfig reaches those for "nobody".
constexpr const char* kPaths = R"(
GET   /healthz                                anyone
GET   /livez                                  anyone
GET   /readyz                                 anyone
GET   /version                                anyone
GET   /api                                    user
GET   /api/v1                                 user
GET   /apis                                   user
GET   /apis/apps/v1                           user
GET   /openapi/v2                             user
GET   /openapi/v3                             user
GET   /unserved                               cluster-admin
POST  /podkeeper/v1/apply                     cluster-admin
POST  /podkeeper/v1/token                     cluster-admin
POST  /podkeeper/v1/kubeconfigs               cluster-admin
GET   /podkeeper/v1/credentials               cluster-admin
POST  /podkeeper/v1/revoke                    cluster-admin
GET   /metrics                                cluster-admin
GET   /podkeeper/v1/status                    cluster-admin
GET   /podkeeper/v1/reboot                    cluster-admin
POST  /podkeeper/v1/reboot                    cluster-admin
POST  /podkeeper/v1/cancel-reboot             cluster-admin
POST  /podkeeper/v1/volume-jobs               cluster-admin
GET   /podkeeper/v1/volume-jobs/*             cluster-admin
POST  /podkeeper/v1/cancel-volume-jobs        cluster-admin
GET   /podkeeper/v1/volumes                   cluster-admin
GET   /podkeeper/v1/snapshots                 cluster-admin
POST  /podkeeper/v1/backup                    nobody
POST  /podkeeper/v1/relay                     nobody
POST  /podkeeper/v1/nodes/*/join              nobody
POST  /podkeeper/v1/nodes/*/certificate       nobody
GET   /podkeeper/v1/nodes/*/assignments       nobody
POST  /podkeeper/v1/nodes/*/report            nobody
GET   /podkeeper/v1/nodes/*/calls/*           nobody
GET   /podkeeper/v1/nodes/*/budgets           nobody
GET   /podkeeper/v1/nodes/*/status            nobody
GET   /podkeeper/v1/nodes/*/transfers/*       nobody
PUT   /podkeeper/v1/nodes/*/directory         nobody
)";

// Each may do all that those before it may. The "user" has every right, but in another namespace.
constexpr std::array kRanks{"anyone", "user", "view", "edit", "admin", "cluster-admin"};

class Routes : public TeamTest {
 protected:
  void SetUp() override {
    TeamTest::SetUp();
    if (IsSkipped()) return;
    clients_ = {stranger_at(), endpoint_of(issue("user", "cluster-admin", {"-n", "elsewhere"}))};
    for (const char* role : std::span{kRanks}.subspan(2)) clients_.push_back(endpoint_of(issue(role, role)));
  }

  static std::vector<std::vector<std::string_view>> rows_of(std::string_view table) {
    std::vector<std::vector<std::string_view>> rows;
    for (const std::string_view line : split(trim(table), '\n')) rows.push_back(words(line));
    return rows;
  }

  void expect_least_role(const api::Request& request, std::string_view least) {
    const auto first_allowed = std::ranges::find(kRanks, least) - kRanks.begin();
    for (std::size_t rank = 0; rank < kRanks.size(); ++rank) {
      const int status = status_at(clients_[rank], request);
      EXPECT_EQ(status != 401 && status != 403, std::cmp_greater_equal(rank, first_allowed))
          << kRanks[rank] << " got " << status << " for " << request.method << " " << request.target();
    }
  }

  // It names nothing that exists and has no valid body, so that it changes nothing if it is allowed.
  static api::Request request_to(std::string_view verb, const std::string& prefix, JsonView resource) {
    const auto name = split(resource["name"].text(), '/');
    const bool is_collection = name.size() == 1 && has_word("list watch create deletecollection", verb);
    const std::map<std::string_view, std::string> methods{
        {"get", "GET"},    {"list", "GET"},    {"watch", "GET"},     {"create", "POST"},
        {"update", "PUT"}, {"patch", "PATCH"}, {"delete", "DELETE"}, {"deletecollection", "DELETE"}};
    api::Request request = api::json_request(methods.at(verb), prefix, json::object{});
    request.path += (resource["namespaced"].is_true() ? "/namespaces/default/" : "/") + std::string{name[0]};
    if (!is_collection) request.path += "/absent" + (name.size() > 1 ? "/" + std::string{name[1]} : "");
    request.query = {{"labelSelector", verb == "watch" ? "(" : "absent"}, {"watch", verb == "watch" ? "1" : "0"}};
    return request;
  }

 private:
  std::vector<api::Endpoint> clients_;
};

TEST_F(Routes, EachResourceIsOpenToItsRolesAlone) {
  std::map<std::string, std::vector<std::string_view>> rows;
  for (const auto& row : rows_of(kResources)) rows.emplace(row.at(0), row);
  std::map<std::string, std::string> prefixes{{"", "/api/v1"}};
  const json::value groups = cluster->get("/apis");
  for (const JsonView group : at_path(groups, "groups").items()) {
    for (const JsonView version : group["versions"].items())
      prefixes[group["name"].string() + ":"] = "/apis/" + version["groupVersion"].string();
  }

  for (const auto& [group, prefix] : prefixes) {
    const json::value page = cluster->get(prefix);
    for (const JsonView resource : at_path(page, "resources").items()) {
      const auto row = rows.extract(group + resource["name"].string());
      ASSERT_TRUE(row) << "no row for " << group << resource["name"].text();
      for (const std::string& verb : resource["verbs"].strings())
        expect_least_role(request_to(verb, prefix, resource),
                          row.mapped().at(has_word("get list watch", verb) ? 1 : 2));
    }
  }
  EXPECT_THAT(rows, IsEmpty());
}

TEST_F(Routes, EachOtherPathIsOpenToItsRolesAlone) {
  std::set<std::string> listed;
  for (const auto& row : rows_of(kPaths)) {
    std::string path{row.at(1)};
    listed.insert(lower_case(row.at(0)) + " " + path);
    std::ranges::replace(path, '*', 'a');
    expect_least_role(api::json_request(std::string{row.at(0)}, path, json::object{}), row.at(2));
  }
  for (const coordinator::OwnRoute& route : coordinator::own_routes())
    EXPECT_THAT(listed, Contains(std::string{route.method} + " /podkeeper/v1/" + std::string{route.path}));
}

}  // namespace
}  // namespace podkeeper::testing
