// The rules are Kubernetes', and so name resources that are not served too: a chart's Role often lists those, and could
// not be written by someone who lacked them.
#include "coordinator/rights/default_roles.h"

#include "coordinator/model/plan.h"
#include "coordinator/rights/rbac.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::string_view kRead = "get list watch";
constexpr std::string_view kWrite = "create delete deletecollection patch update";
constexpr std::string_view kReadAndWrite = "create delete deletecollection get list patch update watch";

json::array view_rules() {
  return {policy_rule(
              kRead, "core",
              "bindings configmaps endpoints events limitranges namespaces namespaces/status persistentvolumeclaims "
              "persistentvolumeclaims/status pods pods/log pods/status replicationcontrollers "
              "replicationcontrollers/scale replicationcontrollers/status resourcequotas resourcequotas/status "
              "serviceaccounts services services/status"),
          policy_rule(
              kRead, "apps",
              "controllerrevisions daemonsets daemonsets/status deployments deployments/scale deployments/status "
              "replicasets replicasets/scale replicasets/status statefulsets statefulsets/scale statefulsets/status"),
          policy_rule(kRead, "autoscaling", "horizontalpodautoscalers horizontalpodautoscalers/status"),
          policy_rule(kRead, "batch", "cronjobs cronjobs/status jobs jobs/status"),
          policy_rule(kRead, "discovery.k8s.io", "endpointslices"),
          policy_rule(kRead, "events.k8s.io", "events"),
          policy_rule(kRead, "extensions",
                      "daemonsets daemonsets/status deployments deployments/scale deployments/status ingresses "
                      "ingresses/status networkpolicies replicasets replicasets/scale replicasets/status "
                      "replicationcontrollers/scale"),
          policy_rule(kRead, "metrics.k8s.io", "nodes pods"),
          policy_rule(kRead, "networking.k8s.io", "ingresses ingresses/status networkpolicies"),
          policy_rule(kRead, "policy", "poddisruptionbudgets poddisruptionbudgets/status")};
}

json::array edit_rules() {
  return {
      policy_rule(kReadAndWrite, "core", "pods/attach pods/exec pods/portforward pods/proxy secrets services/proxy"),
      policy_rule(kWrite, "core",
                  "configmaps events persistentvolumeclaims pods replicationcontrollers "
                  "replicationcontrollers/scale serviceaccounts services"),
      policy_rule("create", "core", "pods/eviction serviceaccounts/token"),
      policy_rule("impersonate", "core", "serviceaccounts"),
      policy_rule(kWrite, "apps",
                  "daemonsets deployments deployments/rollback deployments/scale replicasets replicasets/scale "
                  "statefulsets statefulsets/scale"),
      policy_rule(kWrite, "autoscaling", "horizontalpodautoscalers"),
      policy_rule(kWrite, "batch", "cronjobs jobs"),
      policy_rule(kReadAndWrite, "coordination.k8s.io", "leases"),
      policy_rule(kWrite, "extensions",
                  "daemonsets deployments deployments/rollback deployments/scale ingresses networkpolicies "
                  "replicasets replicasets/scale replicationcontrollers/scale"),
      policy_rule(kWrite, "networking.k8s.io", "ingresses networkpolicies"),
      policy_rule(kWrite, "policy", "poddisruptionbudgets")};
}

json::array admin_rules() {
  return {policy_rule("create", "authorization.k8s.io", "localsubjectaccessreviews"),
          policy_rule(kReadAndWrite, kRbacGroup, "rolebindings roles")};
}

std::string aggregation_label(std::string_view role) {
  return std::string{kRbacGroup} + "/aggregate-to-" + std::string{role};
}

// The role, which also feeds the `next`, and the one that has its own rules.
void add_default_role(std::string_view name, std::string_view next, json::array rules,
                      std::vector<json::value>& roles) {
  json::value source =
      new_document(cluster_role_key("system:aggregate-to-" + std::string{name}), {{"rules", std::move(rules)}});
  labels_in(source)[aggregation_label(name)] = "true";
  json::value role = new_document(cluster_role_key(name));
  array_at(object_at(role, "aggregationRule"), "clusterRoleSelectors")
      .emplace_back(json::object{{"matchLabels", labels_in(source)}});
  if (!next.empty()) labels_in(role)[aggregation_label(next)] = "true";
  roles.push_back(std::move(source));
  roles.push_back(std::move(role));
}

}  // namespace

const std::vector<json::value>& default_roles() {
  static const std::vector<json::value> kRoles = [] {
    std::vector<json::value> roles;
    roles.push_back(new_document(cluster_role_key("cluster-admin"),
                                 {{"rules", json::array{policy_rule("*", "*", "*"), policy_rule("*", "", "*")}}}));
    add_default_role("view", "edit", view_rules(), roles);
    add_default_role("edit", "admin", edit_rules(), roles);
    add_default_role("admin", "", admin_rules(), roles);
    return roles;
  }();
  return kRoles;
}

JsonView default_role(std::string_view name) {
  const auto found = std::ranges::find(default_roles(), cluster_role_key(name), ObjectKey::of);
  return found == default_roles().end() ? JsonView{} : JsonView{*found};
}

}  // namespace podkeeper::coordinator
