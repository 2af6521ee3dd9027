#include "coordinator/rules/pod_sets.h"

#include "api/node/node_protocol.h"
#include "manifests/values/selector.h"

namespace podkeeper::coordinator {
namespace {

// On a pod: how many before it were refused. The count thus needs no state beside the last refused pod.
constexpr std::string_view kRefusalsAnnotation = "podkeeper/refusals";
constexpr Duration kLongestRefusalDelay = 5min;

// Go's clients drop these when they are zero, or add them as zero, in a template that they only mean to copy.
bool is_same_when_zero(std::string_view field) {
  static const auto kFields = words(
      "divisor hostIP hostIPC hostNetwork hostPID hostPort initialDelaySeconds medium metadata prefix readOnly "
      "resources "
      "serviceAccountName stdin stdinOnce subPath tty value workingDir");
  return std::ranges::binary_search(kFields, field);
}

json::value essence(JsonView view) {
  if (view.value().is_array()) {
    json::array items;
    for (const JsonView item : view.items()) items.push_back(essence(item));
    return items;
  }
  if (!view.value().is_object()) return view.value();
  json::object kept;
  for (const auto& [field, child] : view.entries()) {
    const bool is_users_own = field == "labels" || field == "annotations";
    json::value value = is_users_own ? child.value() : essence(child);
    const bool is_zero =
        value == false || value == 0 || value == "" || value == json::object{} || (field == "divisor" && value == "0");
    if (!is_zero || !is_same_when_zero(field)) kept[field] = std::move(value);
  }
  return kept;
}

// By way of the schema, so that a default which a later release adds is on both sides.
json::value comparable(JsonView pod_template) {
  const manifests::SourceMap nowhere;
  manifests::Diagnostics ignored;
  return essence(
      conform(manifests::Field{pod_template, nowhere, ignored}, manifests::kubernetes_schema(), "PodTemplateSpec"));
}

// A node that shuts down is given no more pods, so there is nothing to back off from.
bool was_refused(const StoredObject& pod) {
  return pod.is_finished() && !pod.status()["startTime"] && pod.status()["reason"].text() != api::kShutdownReason;
}

}  // namespace

json::value reference_to(const StoredObject& owner, bool controls) {
  json::object reference{{"apiVersion", owner["apiVersion"].text()},
                         {"kind", owner.key.kind},
                         {"name", owner.key.name},
                         {"uid", owner.uid}};
  if (controls) reference.insert({{"controller", true}, {"blockOwnerDeletion", true}});
  return reference;
}

json::array owners_but(const StoredObject& item, std::initializer_list<std::string_view> uids) {
  json::array kept;
  for (const JsonView owner : item.metadata()["ownerReferences"].items()) {
    if (std::ranges::count(uids, owner["uid"].text()) == 0) kept.push_back(owner.value());
  }
  return kept;
}

json::value dependent_of(const StoredObject& owner, std::string_view kind, JsonView metadata) {
  json::value document{{"apiVersion", manifests::find_kind(kind)->api_version}, {"kind", kind}};
  json::object& own = object_at(document, "metadata");
  own["namespace"] = owner.key.ns;
  for (const char* field : {"labels", "annotations", "finalizers"}) {
    if (metadata[field]) own[field] = metadata[field].value();
  }
  array_at(own, "ownerReferences").push_back(reference_to(owner, true));
  return document;
}

StoredObjects pods_of(const StoredObject& set, const Cluster& cluster) {
  StoredObjects pods = cluster.dependents(set.uid, "Pod");
  std::erase_if(pods, [&](const StoredObject* pod) { return pod->controller()["uid"].text() != set.uid; });
  return pods;
}

StoredObjects gather(const StoredObject& owner, const std::string& kind, const ClusterView& view, Plan& plan) {
  const auto selector = manifests::Selector::of(owner.spec()["selector"]);
  const bool by_name_too = owner.key.kind == "StatefulSet" && kind == "Pod";
  const auto belongs = [&](const StoredObject& item) {
    return selector.matches(item.labels()) && (!by_name_too || ordinal_of(item, owner.key.name));
  };
  StoredObjects own;
  for (const StoredObject* item : view.cluster.dependents(owner.uid, kind)) {
    if (item->controller()["uid"].text() != owner.uid || item->key.ns != owner.key.ns) continue;
    if (belongs(*item) || owner.is_deleting()) {
      own.push_back(item);
    } else {
      plan.set_metadata(*item, "ownerReferences", owners_but(*item, {owner.uid}));
    }
  }
  for (const StoredObject* item : view.cluster.without_controller(kind, owner.key.ns)) {
    if (owner.is_deleting() || item->is_deleting() || !belongs(*item)) continue;
    json::array owners = owners_but(*item, {owner.uid});
    owners.push_back(reference_to(owner, true));
    plan.set_metadata(*item, "ownerReferences", std::move(owners));
    own.push_back(item);
  }
  return own;
}

bool same_template(JsonView left, JsonView right) {
  return left.value() == right.value() || comparable(left) == comparable(right);
}

std::string template_hash(const StoredObject& owner, const std::string& kind, const Cluster& cluster) {
  std::string hash = short_hash(to_text(owner.spec()["template"].value())).substr(0, 10);
  while (cluster.find({kind, owner.key.ns, owner.key.name + "-" + hash}) != nullptr)
    hash = short_hash(hash).substr(0, 10);
  return hash;
}

bool is_available(const StoredObject& pod, const StoredObject& set, const ClusterView& view, Plan& plan) {
  if (!pod.is_active() || !pod.is_ready()) return false;
  const Duration needed = clamped_seconds(number_in(set.spec()["minReadySeconds"]));
  if (needed == 0s) return true;
  // The stamp was rounded down to the second.
  const Duration left = time_in(pod.condition("Ready")["lastTransitionTime"]) + needed + 1s - view.now.wall;
  if (left > 0s) plan.look_again_in(left);
  return left <= 0s;
}

Refusals Refusals::among(const StoredObjects& pods, const ClusterView& view) {
  const StoredObject* latest = nullptr;
  for (const StoredObject* pod : pods) {
    if (was_refused(*pod) && (latest == nullptr || pod->uid > latest->uid)) latest = pod;
  }
  const auto came_through = [&](const StoredObject* pod) {
    return pod->uid > latest->uid && pod->status()["startTime"];
  };
  if (latest == nullptr || view.now.monotonic - latest->stored_at > 2 * kLongestRefusalDelay ||
      std::ranges::any_of(pods, came_through))
    return {};
  const std::int64_t before =
      std::clamp<std::int64_t>(parse_integer(latest->annotation(kRefusalsAnnotation).text()).value_or(0), 0, 1'000'000);
  const Duration delay =
      before == 0 ? 0s : std::min<Duration>(1s * (1 << std::min<std::int64_t>(before - 1, 10)), kLongestRefusalDelay);
  return {latest, before + 1, std::max<Duration>(latest->stored_at + delay - view.now.monotonic, 0s)};
}

json::value Refusals::shown_in(json::value status, const StoredObject& set, WallTime now) const {
  if (latest == nullptr) return status;
  const std::string message = "The node " + latest->node + " refused a pod: " + latest->status()["message"].string();
  status.as_object()["conditions"] = with_condition(
      set.status()["conditions"], {"ReplicaFailure", "True", latest->status()["reason"].string(), message}, now);
  return status;
}

void create_pod(json::value pod, const Refusals& refusals, Plan& plan) {
  if (refusals.in_a_row > 0)
    object_at(object_at(pod, "metadata"), "annotations")[kRefusalsAnnotation] = std::to_string(refusals.in_a_row);
  plan.create(std::move(pod));
  plan.steps.emplace_back(Plan::Note{false, "SuccessfulCreate", "Created pod: ", true});
}

void delete_pod(const StoredObject& pod, Plan& plan) {
  if (pod.is_deleting()) return;
  plan.remove(pod);
  plan.note("SuccessfulDelete", "Deleted pod: " + pod.key.name);
}

}  // namespace podkeeper::coordinator
