#include "coordinator/auth/reviews.h"

#include "base/json_fields.h"
#include "coordinator/rights/rbac.h"

namespace podkeeper::coordinator {
namespace {

json::value review_access(JsonView spec, const User& user, const Cluster& cluster) {
  const JsonView url = spec["nonResourceAttributes"];
  const JsonView asked = url ? url : spec["resourceAttributes"];
  Action action{asked["verb"].string(),      asked["group"].string(), asked["resource"].string(),
                asked["namespace"].string(), asked["name"].string(),  asked["path"].string()};
  if (!asked["subresource"].text().empty()) action.resource += "/" + asked["subresource"].string();
  return {{"allowed", is_allowed(user, action, cluster)}};
}

json::value review_rules(JsonView spec, const User& user, const Cluster& cluster) {
  json::array resources;
  json::array urls;
  for (const PolicyRule* rule : rules_of(user, spec["namespace"].string(), cluster))
    (rule->urls.empty() ? resources : urls).push_back(rule->source.value());
  return {{"resourceRules", std::move(resources)}, {"nonResourceRules", std::move(urls)}, {"incomplete", false}};
}

json::value review_user(JsonView /*spec*/, const User& user, const Cluster& /*cluster*/) {
  return {{"userInfo", user_info(user)}};
}

constexpr auto kReviews = std::to_array<Review>({{"authentication.k8s.io/v1", "SelfSubjectReview", review_user},
                                                 {"authorization.k8s.io/v1", "SelfSubjectAccessReview", review_access},
                                                 {"authorization.k8s.io/v1", "SelfSubjectRulesReview", review_rules}});

}  // namespace

json::value Review::answer(JsonView request, const User& user, const Cluster& cluster) const {
  json::object review{{"kind", kind}, {"apiVersion", api_version}, {"metadata", json::object{}}};
  if (request["spec"]) review["spec"] = request["spec"].value();
  review["status"] = status_for(request["spec"], user, cluster);
  return review;
}

std::span<const Review> all_reviews() { return kReviews; }

const Review* review_in(const RequestInfo& request) {
  if (request.kind != nullptr || request.verb != "create" || request.key != ObjectKey{}) return nullptr;
  const auto found = std::ranges::find_if(kReviews, [&](const Review& review) {
    return review.resource() == request.resource && review.api_version == request.group + "/" + request.version;
  });
  return found == kReviews.end() ? nullptr : &*found;
}

json::value user_info(const User& user) {
  json::object info{{"username", user.name}};
  if (!user.uid.empty()) info["uid"] = user.uid;
  if (!user.groups.empty()) info["groups"] = to_json(user.groups);
  if (!user.credential.empty())
    object_at(info, "extra")["podkeeper/credential"] = to_json(std::vector{user.credential});
  return info;
}

}  // namespace podkeeper::coordinator
