#pragma once

#include <gmock/gmock.h>

#include "api/kube/paths.h"
#include "coordinator/auth/access.h"
#include "coordinator/auth/routes.h"
#include "coordinator/rights/rbac.h"
#include "coordinator/server/rest_api.h"
#include "tests/simulator/simulated_cluster.h"

namespace podkeeper::testing {

inline constexpr const char* kAllowed = "allowed";

// A cluster, and users whose requests are authorized and admitted as the leader does it. Each request returns kAllowed,
// or the refusal.
class TeamTest : public ::testing::Test {
 protected:
  using User = coordinator::User;

  TeamTest() {
    cluster.writer().put(simulated_authority());
    cluster.look_at_everything();
  }

  static User member(const std::string& name, const std::string& role = "", const std::string& ns = "default") {
    return {.name = name,
            .role = User::Role::kMember,
            .groups = {coordinator::kAuthenticatedGroup},
            .grants = {{role, ns}}};
  }

  std::string create(const User& user, const std::string& yaml) {
    const json::value document = from_yaml(yaml);
    manifests::ObjectKey key = key_of(JsonView{document}["kind"].string());
    return send(user, api::json_request("POST", api::object_path(key), document));
  }
  std::string patch(const User& user, const std::string& object, const std::string& yaml) {
    return send(user, api::json_request("PATCH", api::object_path(key_of(object)), from_yaml(yaml)));
  }
  std::string remove(const User& user, const std::string& object) {
    return send(user, api::json_request("DELETE", api::object_path(key_of(object)), json::object{}));
  }
  // It is only authorized. `line` is like "GET /api/v1/pods".
  std::string may(const User& user, const std::string& line) {
    api::Request request{.method = std::string{words(line).at(0)}};
    request.set_target(words(line).at(1));
    const auto verdict = authorize(coordinator::describe(request, user), &cluster.registry().cluster());
    return verdict ? kAllowed : verdict.error().message;
  }

  std::string send(const User& user, const api::Request& request) {
    const auto info = coordinator::describe(request, user);
    if (const auto verdict = authorize(info, &cluster.registry().cluster()); !verdict) return verdict.error().message;
    coordinator::Writer writer{cluster.registry(), user};
    const auto answer = serve_object(writer, info, request);
    cluster.advance(1s);
    return answer ? kAllowed : answer.error().message;
  }

  SimulatedCluster cluster;
  const User editor = member("ed", "edit");
  const User admin = member("ada", "admin");
};

inline std::string rbac_object(const std::string& kind, const std::string& name, const std::string& rest) {
  return "{apiVersion: rbac.authorization.k8s.io/v1, kind: " + kind + ", metadata: {name: " + name + "}, " + rest + "}";
}

// `role` is like "ClusterRole/view", and `subject` is YAML.
inline std::string binding(const std::string& kind, const std::string& role, const std::string& subject) {
  const auto parts = split(role, '/');
  return rbac_object(kind, std::string{parts[1]},
                     "roleRef: {kind: " + std::string{parts[0]} + ", name: " + std::string{parts[1]} +
                         "}, subjects: [" + subject + "]");
}

}  // namespace podkeeper::testing
