#include "coordinator/rights/rbac.h"

#include <fmt/core.h>

#include "api/kube/account_token.h"

namespace podkeeper::coordinator {
namespace {

// A rule stands for the product of its lists, so a small role can stand for more rights than could ever be checked.
constexpr std::size_t kMostRightsChecked = 20'000;

bool lists(const std::vector<std::string>& words, std::string_view word) { return std::ranges::count(words, word) > 0; }

bool lists_or_all(const std::vector<std::string>& words, std::string_view word) {
  return lists(words, word) || lists(words, "*");
}

// A wildcard in the action is a word like any other, so that only a wildcard covers it.
bool rule_allows(const PolicyRule& rule, const Action& action) {
  if (!lists_or_all(rule.verbs, action.verb)) return false;
  if (action.resource.empty()) {
    return std::ranges::any_of(rule.urls, [&](const std::string& url) {
      return url == action.path || (url.ends_with('*') && action.path.starts_with(url.substr(0, url.size() - 1)));
    });
  }
  const auto slash = action.resource.find('/');
  return lists_or_all(rule.groups, action.group) &&
         (lists_or_all(rule.resources, action.resource) ||
          (slash != std::string::npos && lists(rule.resources, "*" + action.resource.substr(slash)))) &&
         (rule.names.empty() || (!action.name.empty() && lists(rule.names, action.name)));
}

bool any_allows(const std::vector<const PolicyRule*>& rules, const Action& action) {
  return std::ranges::any_of(rules, [&](const PolicyRule* rule) { return rule_allows(*rule, action); });
}

bool names_user(const Binding& binding, const User& user) {
  return std::ranges::any_of(binding.subjects, [&](const Subject& subject) {
    if (subject.kind == "Group") return lists(user.groups, subject.name);
    if (subject.kind == "User") return subject.name == user.name;
    const std::string_view ns = subject.ns.empty() ? binding.key.ns : subject.ns;
    return user.name == fmt::format("{}{}:{}", api::kAccountUserPrefix, ns, subject.name);
  });
}

// Rules that no object holds, so that no edit can take them away.
struct FixedRules {
  json::value document;
  std::vector<PolicyRule> rules = views_of<PolicyRule>(document);
};

const std::vector<PolicyRule>& fixed_rules_of(const User& user) {
  static const FixedRules kEverything{json::array{policy_rule("*", "*", "*"), policy_rule("*", "", "*")}};
  static const FixedRules kEverybodys{json::array{
      policy_rule("create", "authorization.k8s.io", "selfsubjectaccessreviews selfsubjectrulesreviews"),
      policy_rule("create", "authentication.k8s.io", "selfsubjectreviews"),
      policy_rule("get", "", "/api /api/* /apis /apis/* /openapi /openapi/*"), policy_rule("get", "", kPublicPaths)}};
  const bool has_everything =
      user.role == User::Role::kSystem || user.role == User::Role::kRoot || lists(user.groups, api::kAdministrators);
  return has_everything ? kEverything.rules : kEverybodys.rules;
}

// Every single right that the rule stands for.
std::vector<Action> rights_in(const PolicyRule& rule) {
  std::vector<Action> rights;
  const std::vector<std::string> names = rule.names.empty() ? std::vector<std::string>{""} : rule.names;
  for (const std::string& verb : rule.verbs) {
    for (const std::string& url : rule.urls) rights.push_back({.verb = verb, .path = url});
    for (const std::string& group : rule.groups) {
      for (const std::string& resource : rule.resources) {
        for (const std::string& name : names) rights.push_back({verb, group, resource, "", name});
      }
    }
  }
  return rights;
}

double count_of_rights(const PolicyRule& rule) {
  const auto size = [](const std::vector<std::string>& words) { return static_cast<double>(words.size()); };
  return size(rule.verbs) *
         (size(rule.urls) + size(rule.groups) * size(rule.resources) * std::max(size(rule.names), 1.0));
}

std::string describe_action(const Action& action) {
  if (action.resource.empty()) return printable(action.verb) + " path " + quote(action.path);
  return fmt::format("{} resource {} in API group {}", printable(action.verb), quote(action.resource),
                     quote(action.group));
}

}  // namespace

User user_of_account(const std::string& ns, std::string_view name) {
  return {.name = fmt::format("{}{}:{}", api::kAccountUserPrefix, ns, name),
          .role = User::Role::kMember,
          .groups = {"system:serviceaccounts", "system:serviceaccounts:" + ns, kAuthenticatedGroup}};
}

json::value policy_rule(std::string_view verbs, std::string_view groups, std::string_view resources) {
  const auto list_of = [](std::string_view text) {
    json::array list;
    for (const std::string_view word : words(text)) list.emplace_back(word == "core" ? "" : word);
    return list;
  };
  if (groups.empty()) return {{"verbs", list_of(verbs)}, {"nonResourceURLs", list_of(resources)}};
  return {{"verbs", list_of(verbs)}, {"apiGroups", list_of(groups)}, {"resources", list_of(resources)}};
}

std::vector<const PolicyRule*> rules_of(const User& user, const std::string& ns, const Cluster& cluster) {
  std::vector<const PolicyRule*> held;
  const auto add = [&](const std::vector<PolicyRule>& rules) {
    for (const PolicyRule& rule : rules) held.push_back(&rule);
  };
  const auto add_role = [&](const ObjectKey& key) {
    if (const auto* role = cluster.find<RbacRole>(key)) add(role->rules);
  };
  add(fixed_rules_of(user));
  for (const Grant& grant : user.grants) {
    if (grant.ns.empty() || grant.ns == ns) add_role(cluster_role_key(grant.role));
  }
  StoredObjects bindings = cluster.list("ClusterRoleBinding");
  if (!ns.empty()) std::ranges::copy(cluster.list("RoleBinding", ns), std::back_inserter(bindings));
  for (const StoredObject* each : bindings) {
    if (const auto& binding = as<Binding>(*each); names_user(binding, user)) add_role(binding.role());
  }
  return held;
}

bool is_allowed(const User& user, const Action& action, const Cluster& cluster) {
  return std::ranges::any_of(fixed_rules_of(user), [&](const PolicyRule& rule) { return rule_allows(rule, action); }) ||
         any_allows(rules_of(user, action.ns, cluster), action);
}

bool is_cluster_administrator(const User& user, const Cluster& cluster) {
  return is_allowed(user, {"*", "*", "*"}, cluster);
}

ApiError not_allowed_to(const User& user, const Action& action) {
  const std::string refusal = fmt::format("User \"{}\" cannot {}", printable(user.name), describe_action(action));
  if (action.resource.empty()) return {403, "forbidden: " + refusal};
  const std::string resource = action.resource.substr(0, action.resource.find('/'));
  return {403, fmt::format("{}{} is forbidden: {} {}",
                           printable(resource + (action.group.empty() ? "" : ".") + action.group),
                           action.name.empty() ? "" : " " + quote(action.name), refusal,
                           action.ns.empty() ? "at the cluster scope" : "in the namespace " + quote(action.ns))};
}

ApiResult<void> check_holds_rules(const User& user, const std::vector<PolicyRule>& rules, const ObjectKey& key,
                                  const Cluster& cluster) {
  const auto held = rules_of(user, key.ns, cluster);
  double count = 0;
  for (const PolicyRule& rule : rules) {
    count += count_of_rights(rule);
    if (count > kMostRightsChecked)
      return forbidden(key,
                       "its rules make more than 20,000 combinations, so only a cluster administrator may grant them");
    for (const Action& right : rights_in(rule)) {
      if (any_allows(held, right)) continue;
      return forbidden(key, fmt::format("user \"{}\" is attempting to grant RBAC permissions not currently held: {}",
                                        printable(user.name), describe_action(right)));
    }
  }
  return {};
}

}  // namespace podkeeper::coordinator
