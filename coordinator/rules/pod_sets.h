// What ReplicaSets, StatefulSets and Deployments have in common.
#pragma once

#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

inline constexpr const char* kRevisionLabel = "controller-revision-hash";
inline constexpr std::string_view kCauseAnnotation = "kubernetes.io/change-cause";

inline std::int64_t number_in(JsonView field) { return field.integer().value_or(0); }
json::value reference_to(const StoredObject& owner, bool controls);
// Sets its references to these uids aside.
json::array owners_but(const StoredObject& item, std::initializer_list<std::string_view> uids);
// An object that `owner` controls, with the labels and annotations of `metadata`.
json::value dependent_of(const StoredObject& owner, std::string_view kind, JsonView metadata);

// The objects that are the owner's, once it has adopted those that match and have none, and released the others.
StoredObjects gather(const StoredObject& owner, const std::string& kind, const ClusterView& view, Plan& plan);
// The pods that the set controls. Any other dependent is none of its business.
StoredObjects pods_of(const StoredObject& set, const Cluster& cluster);

// Whether two pod templates mean the same, whichever client or release wrote them.
bool same_template(JsonView left, JsonView right);
// Ten characters, such that OWNER-HASH is a free name.
std::string template_hash(const StoredObject& owner, const std::string& kind, const Cluster& cluster);

// Ready for the set's minReadySeconds. If it soon will be, the plan looks again then.
bool is_available(const StoredObject& pod, const StoredObject& set, const ClusterView& view, Plan& plan);

// How a set fares with nodes that refuse its pods.
struct Refusals {
  const StoredObject* latest = nullptr;
  std::int64_t in_a_row = 0;
  Duration wait{};  // Until it may try again.

  static Refusals among(const StoredObjects& pods, const ClusterView& view);
  // The status of a set, with the cause in its conditions.
  json::value shown_in(json::value status, const StoredObject& set, WallTime now) const;
};

void create_pod(json::value pod, const Refusals& refusals, Plan& plan);
void delete_pod(const StoredObject& pod, Plan& plan);

}  // namespace podkeeper::coordinator
