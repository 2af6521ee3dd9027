// Roles and their bindings, in a namespace and for the whole cluster.
#include "manifests/kinds/kind.h"
#include "manifests/validation/validate.h"

namespace podkeeper::manifests {
namespace {

constexpr std::string_view kRbacGroup = "rbac.authorization.k8s.io";
constexpr std::string_view kRbacVersion = "rbac.authorization.k8s.io/v1";

// These names may have colons and capitals, as in system:aggregate-to-view.
std::string_view path_segment_problem(std::string_view name) {
  const auto is_unfit = [](char c) { return c == '/' || c == '%' || c == '\x7f' || (c >= 0 && c < ' '); };
  if (name == "." || name == ".." || std::ranges::any_of(name, is_unfit))
    return "must not be . or .., or contain /, % or a control character";
  return name.size() > 253 ? "must be at most 253 characters" : "";
}

void validate_role(const Field& role) {
  for (const Field& rule : role["rules"].items()) {
    if (!rule["nonResourceURLs"]) {
      rule["apiGroups"].require();
      rule["resources"].require();
    } else if (role["metadata"]["namespace"]) {
      forbid(rule["nonResourceURLs"], "in a Role; use a ClusterRole");
    } else if (rule["apiGroups"] || rule["resources"] || rule["resourceNames"]) {
      forbid(rule["nonResourceURLs"], "in a rule that is about resources");
    }
  }
  const Field selectors = role["aggregationRule"]["clusterRoleSelectors"];
  if (role["aggregationRule"]) selectors.require();
  for (const Field& selector : selectors.items()) check_label_selector(selector);
}

void validate_binding(const Field& binding) {
  const bool is_cluster_wide = !binding["metadata"]["namespace"];
  check_choice(binding["roleRef"]["apiGroup"], {kRbacGroup});
  check_name(binding["roleRef"]["name"], path_segment_problem);
  if (is_cluster_wide) check_choice(binding["roleRef"]["kind"], {"ClusterRole"});
  for (const Field& subject : binding["subjects"].items()) {
    if (subject["kind"].text() != "ServiceAccount") {
      check_choice(subject["apiGroup"], {kRbacGroup});
      continue;
    }
    forbid(subject["apiGroup"], "for a ServiceAccount");
    check_name(subject["name"], dns_subdomain_problem);
    if (is_cluster_wide && subject["namespace"].text().empty()) subject["namespace"].error("is required");
  }
}

void complete_binding(json::object& binding) {
  if (!JsonView{binding["subjects"]}.value().is_array()) return void(binding.erase("subjects"));
  for (json::value& subject : array_at(binding, "subjects")) {
    if (!subject.is_object() || !JsonView{subject}["apiGroup"].text().empty()) continue;
    subject.get_object().erase("apiGroup");
    if (JsonView{subject}["kind"].text() != "ServiceAccount") subject.get_object()["apiGroup"] = kRbacGroup;
  }
}

Columns role_columns(const Row& row) {
  return {row.name(), {"Created At", row.object["metadata"]["creationTimestamp"].string()}};
}

Columns binding_columns(const Row& row) {
  const auto subjects = [&](std::string_view kind) {
    std::vector<std::string> names;
    for (const JsonView subject : row.object["subjects"].items()) {
      const std::string prefix = kind == "ServiceAccount" ? subject["namespace"].string() + "/" : "";
      if (subject["kind"].text() == kind) names.push_back(prefix + subject["name"].string());
    }
    return join(names, ", ");
  };
  const JsonView role = row.object["roleRef"];
  return {row.name(),
          {"Role", role["kind"].string() + "/" + role["name"].string()},
          row.age(),
          {"Users", subjects("User"), true},
          {"Groups", subjects("Group"), true},
          {"ServiceAccounts", subjects("ServiceAccount"), true}};
}

constexpr Kind role_kind(std::string_view name, std::string_view plural, bool namespaced) {
  return {.name = name,
          .api_version = kRbacVersion,
          .plural = plural,
          .namespaced = namespaced,
          .use = Use::kInCluster,
          .name_rule = path_segment_problem,
          .validate = validate_role,
          .columns = role_columns};
}

constexpr Kind binding_kind(std::string_view name, std::string_view plural, bool namespaced) {
  Kind kind = role_kind(name, plural, namespaced);
  kind.validate = validate_binding;
  kind.complete = complete_binding;
  kind.columns = binding_columns;
  return kind;
}

}  // namespace

extern constinit const Kind kClusterRole = role_kind("ClusterRole", "clusterroles", false);
extern constinit const Kind kRole = role_kind("Role", "roles", true);
extern constinit const Kind kClusterRoleBinding = binding_kind("ClusterRoleBinding", "clusterrolebindings", false);
extern constinit const Kind kRoleBinding = binding_kind("RoleBinding", "rolebindings", true);

}  // namespace podkeeper::manifests
