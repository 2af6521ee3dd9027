// Roles and their bindings: nobody grants more than they have, and some ClusterRoles gather the rules of others.
#include "coordinator/model/kind_handler.h"
#include "coordinator/rights/default_roles.h"
#include "coordinator/rights/rbac.h"

namespace podkeeper::coordinator {
namespace {

// `verb` is escalate or bind, either of which lifts the check.
bool may_grant_anything(const Admission& write, const char* verb, const ObjectKey& role) {
  const Action action{verb, kRbacGroup, std::string{role.traits().plural}, write.key.ns, role.name};
  return is_allowed(write.user, action, write.view.cluster);
}

ApiResult<void> admit_role(const Admission& write) {
  if (may_grant_anything(write, "escalate", write.key)) return {};
  const RbacRole role{write.document, {}};
  if (role.aggregated || (write.old != nullptr && as<RbacRole>(*write.old).aggregated))
    return forbidden(write.key, "only a cluster administrator may write a role that has an aggregationRule");
  return check_holds_rules(write.user, role.rules, write.key, write.view.cluster);
}

ApiResult<void> admit_binding(const Admission& write) {
  const ObjectKey key = Binding{write.document, {}}.role();
  if (may_grant_anything(write, "bind", key)) return {};
  const auto* role = write.view.cluster.find<RbacRole>(key);
  // A role that does not exist yet could come to hold anything.
  if (role == nullptr) return not_found(key);
  return check_holds_rules(write.user, role->rules, write.key, write.view.cluster);
}

ApiResult<void> may_delete_cluster_role(const StoredObject& role, const Cluster& /*cluster*/) {
  if (default_role(role.key.name)) return forbidden(role.key, "it is built in");
  return {};
}

// In the order of their text, so that roles which select each other come to rest.
json::value gathered_rules(const RbacRole& role, const Cluster& cluster) {
  std::map<std::string, JsonView> found;
  for (const JsonView selector : role.aggregated.items()) {
    for (const StoredObject* other : cluster.list("ClusterRole")) {
      if (other == &role || !manifests::Selector::of(selector).matches(other->labels())) continue;
      for (const PolicyRule& rule : as<RbacRole>(*other).rules)
        found.emplace(to_text(rule.source.value()), rule.source);
    }
  }
  json::array rules;
  for (const auto& [text, rule] : found) rules.push_back(rule.value());
  return rules.empty() ? json::value{} : json::value(std::move(rules));
}

// A built-in role gets back this release's rules, which is also how an upgrade adds to them.
Plan control_cluster_role(const StoredObject& object, const ClusterView& view) {
  const auto& role = as<RbacRole>(object);
  const JsonView built_in = default_role(role.key.name);
  const JsonView usual = built_in["rules"];
  Plan plan;
  if (built_in && built_in["aggregationRule"].value() != role["aggregationRule"].value()) {
    plan.patch(role, {{"aggregationRule", built_in["aggregationRule"].value()}});
    return plan;
  }
  for (const auto& [label, value] : built_in["metadata"]["labels"].entries()) {
    if (role.labels()[label].value() == value.value()) continue;
    plan.patch(role, {{"metadata", json::object{{"labels", built_in["metadata"]["labels"].value()}}}});
    return plan;
  }
  if (!role.aggregated && !usual) return plan;
  const json::value rules = usual ? usual.value() : gathered_rules(role, view.cluster);
  if (rules != role["rules"].value()) plan.patch(role, {{"rules", rules}});
  return plan;
}

void wake_aggregated_roles(const Change& /*change*/, const ClusterView& view, Wakes& wakes) {
  for (const StoredObject* role : view.cluster.list("ClusterRole")) {
    if (as<RbacRole>(*role).aggregated) wakes.add(role);
  }
}

}  // namespace

extern constinit const KindHandler kClusterRoleHandler{
    .kind = "ClusterRole",
    .make = make_as<RbacRole>,
    .built_ins = [] { return default_roles(); },
    .admit = admit_role,
    .may_delete = may_delete_cluster_role,
    .control = control_cluster_role,
    .triggers = {{"ClusterRole", wake_aggregated_roles}},
};

extern constinit const KindHandler kRoleHandler{.kind = "Role", .make = make_as<RbacRole>, .admit = admit_role};

extern constinit const KindHandler kClusterRoleBindingHandler{
    .kind = "ClusterRoleBinding",
    .make = make_as<Binding>,
    .admit = admit_binding,
    .fixed_fields = "roleRef",
};

extern constinit const KindHandler kRoleBindingHandler{
    .kind = "RoleBinding",
    .make = make_as<Binding>,
    .admit = admit_binding,
    .fixed_fields = "roleRef",
};

}  // namespace podkeeper::coordinator
