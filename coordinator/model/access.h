// Views of the objects that say who may do what.
#pragma once

#include "coordinator/model/stored_object.h"

namespace podkeeper::coordinator {

inline constexpr const char* kRbacGroup = "rbac.authorization.k8s.io";

inline bool is_marked_confined(const StoredObject& object) {
  return static_cast<bool>(object.annotation(api::kConfinedAnnotation));
}

struct PolicyRule {
  JsonView source;
  std::vector<std::string> verbs = source["verbs"].strings();
  std::vector<std::string> groups = source["apiGroups"].strings();
  std::vector<std::string> resources = source["resources"].strings();
  std::vector<std::string> names = source["resourceNames"].strings();
  std::vector<std::string> urls = source["nonResourceURLs"].strings();
};

// A Role or a ClusterRole.
struct RbacRole final : StoredObject {
  using StoredObject::StoredObject;

  std::vector<PolicyRule> rules = views_of<PolicyRule>((*this)["rules"]);
  JsonView aggregated = (*this)["aggregationRule"]["clusterRoleSelectors"];
};

inline ObjectKey cluster_role_key(std::string_view name) { return {"ClusterRole", "", std::string{name}}; }

struct Subject {
  JsonView source;
  std::string_view kind = source["kind"].text();
  std::string_view ns = source["namespace"].text();
  std::string_view name = source["name"].text();
  bool is_account = kind != "User" && kind != "Group";
};

// A RoleBinding or a ClusterRoleBinding.
struct Binding final : StoredObject {
  using StoredObject::StoredObject;

  std::vector<Subject> subjects = views_of<Subject>((*this)["subjects"]);

  // A pod that has rights is going to use them, and the Service `kubernetes` finds it a coordinator that is up.
  bool uses_network() const override {
    return std::ranges::any_of(subjects, [](const Subject& subject) {
      return subject.is_account || subject.name.starts_with("system:serviceaccount");
    });
  }

  ObjectKey role() const {
    const JsonView reference = (*this)["roleRef"];
    const Kind& role_kind = manifests::traits_of(reference["kind"].text());
    return {std::string{role_kind.name}, role_kind.namespaced ? key.ns : "", reference["name"].string()};
  }
};

struct ServiceAccount final : StoredObject {
  using StoredObject::StoredObject;
  static constexpr const char* kKind = "ServiceAccount";

  JsonView mounts_token = (*this)["automountServiceAccountToken"];
  JsonView image_pull_secrets = (*this)["imagePullSecrets"];
};

// The record of a kubeconfig or a join token, without which that is refused. Its name is the credential's id. It holds
// nothing secret, and the API does not serve it.
struct Credential final : StoredObject {
  using StoredObject::StoredObject;
  static constexpr const char* kKind = "Credential";

  std::string_view user = (*this)["user"].text();  // Empty for a join token.
  std::string_view role = (*this)["role"].text();
  std::string_view role_namespace = (*this)["roleNamespace"].text();
  WallTime expires = time_in((*this)["expires"]);
};

}  // namespace podkeeper::coordinator
