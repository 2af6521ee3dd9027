// What the kinds that make pods have in common.
#pragma once

#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

inline constexpr const char* kRevisionLabel = "controller-revision-hash";
// The most pods that one pass of a controller makes or deletes. Those changes run it again.
inline constexpr std::int64_t kLargestBatch = 500;

json::value reference_to(const StoredObject& owner, bool controls);
// The object's ownerReferences, without those to these uids.
json::array owners_but(const StoredObject& item, std::initializer_list<std::string_view> uids);
// An object that `owner` controls, with the labels, annotations and finalizers of `metadata`.
json::value dependent_of(const StoredObject& owner, const char* kind, const std::string& name, JsonView metadata);

// Whether the object is the set's, once the set has adopted it if it matches and has no controller, or released it if
// it does not match.
bool adopt_or_release(const PodSet& set, const StoredObject& object, bool matches, Plan& plan);

// The set's objects of one kind: those that match its selector and `fits`, and that nothing else controls.
template <class T>
ListOf<T> gather(const PodSet& set, const Cluster& cluster, Plan& plan,
                 const std::function<bool(const T&)>& fits = nullptr) {
  const auto selector = manifests::Selector::of(set.selector);
  ListOf<T> own;
  const auto consider = [&](const T& object) {
    if (adopt_or_release(set, object, selector.matches(object.labels()) && (!fits || fits(object)), plan))
      own.push_back(&object);
  };
  for (const T* object : cluster.dependents<T>(set.uid)) {
    if (object->controller.uid == set.uid && object->key.ns == set.key.ns) consider(*object);
  }
  for (const T* object : cluster.without_controller<T>(set.key.ns)) consider(*object);
  return own;
}
// The pods that the set controls, without any other dependent.
Pods pods_of(const PodSet& set, const Cluster& cluster);

// A change of the strategy's type drops the old type's parameters, which a manifest that never named them could not.
void drop_stale_strategy(json::value& written, const StoredObject& old, std::string_view field);

// Whether the object is a StatefulSet's pod that may not be deleted yet: they stop one by one, highest ordinal first.
bool waits_for_higher_ordinal(const StoredObject& object, const Cluster& cluster);

// Whether two pod templates mean the same, whichever client or release wrote them.
bool same_template(JsonView left, JsonView right);
// A hash of ten characters, such that OWNER-HASH is a free name.
std::string template_hash(const PodSet& owner, const std::string& kind, const Cluster& cluster);

// How many pods a count like 2, or a share like "25%", stands for.
std::int64_t share_of(JsonView allowance, std::int64_t total, bool round_up);

// A pod of the set's template, whose name is to be the prefix and some random letters.
json::value pod_from(const PodSet& set, const std::string& prefix);

// Whether the pod has been Ready for the set's minReadySeconds. If it soon will have been, the plan looks again then.
bool is_available(const Pod& pod, const PodSet& set, const ClusterView& view, Plan& plan);

// A set's back-off from nodes that refuse its pods.
struct Refusals {
  const Pod* latest = nullptr;
  std::int64_t in_a_row = 0;
  Duration wait{};  // Until it may try again.

  static Refusals among(const Pods& pods, const ClusterView& view);
  // Sets the set's status to these counts, its generation, and the cause of any refusal in its conditions.
  void report(const PodSet& set, json::object status, WallTime now, Plan& plan) const;
};

void create_pod(json::value pod, const Refusals& refusals, Plan& plan);
void delete_pod(const Pod& pod, Plan& plan);

}  // namespace podkeeper::coordinator
