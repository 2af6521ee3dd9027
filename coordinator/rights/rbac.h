// Kubernetes' role-based access control: what a user's roles allow.
#pragma once

#include "coordinator/model/api_error.h"
#include "coordinator/model/cluster.h"
#include "coordinator/model/request_info.h"

namespace podkeeper::coordinator {

inline constexpr const char* kAuthenticatedGroup = "system:authenticated";
// What anyone may get, with no credential.
inline constexpr std::string_view kPublicPaths = "/healthz /livez /readyz /version";

User user_of_account(const std::string& ns, std::string_view name);

// A PolicyRule from lists of words. The core group is written as `core`, and a rule with no group is about URLs.
json::value policy_rule(std::string_view verbs, std::string_view groups, std::string_view resources);

// The rules that the user has in the namespace; without one, those for the whole cluster.
std::vector<const PolicyRule*> rules_of(const User& user, const std::string& ns, const Cluster& cluster);
bool is_allowed(const User& user, const Action& action, const Cluster& cluster);
// Whether the user may do anything to any resource.
bool is_cluster_administrator(const User& user, const Cluster& cluster);

// The refusal, in Kubernetes' words.
ApiError not_allowed_to(const User& user, const Action& action);

// Refuses to let a user hand out, by writing the object with that key, a right that they do not have in its scope.
ApiResult<void> check_holds_rules(const User& user, const std::vector<PolicyRule>& rules, const ObjectKey& key,
                                  const Cluster& cluster);

}  // namespace podkeeper::coordinator
