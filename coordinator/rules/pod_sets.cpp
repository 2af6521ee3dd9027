#include "coordinator/rules/pod_sets.h"

#include "coordinator/rules/baseline.h"
#include "manifests/validation/pod_defaults.h"

namespace podkeeper::coordinator {
namespace {

// On a pod: how many of the set's pods before it were refused in a row. The count is stored nowhere else.
constexpr std::string_view kRefusalsAnnotation = "podkeeper/refusals";
constexpr Duration kLongestRefusalDelay = 5min;

// When a Go client copies a template, it may drop these fields if they are zero, or add them as zero.
bool is_same_when_zero(std::string_view field) {
  static const auto kFields = words(
      "divisor hostIP hostIPC hostNetwork hostPID hostPort initialDelaySeconds medium metadata prefix readOnly "
      "resources serviceAccountName stdin stdinOnce subPath tty value workingDir");
  return std::ranges::binary_search(kFields, field);
}

json::value without_zeros(JsonView view) {
  if (view.value().is_array()) {
    json::array items;
    for (const JsonView item : view.items()) items.push_back(without_zeros(item));
    return items;
  }
  if (!view.value().is_object()) return view.value();
  json::object kept;
  for (const auto& [field, child] : view.entries()) {
    const bool is_users_own = field == "labels" || field == "annotations";
    json::value value = is_users_own ? child.value() : without_zeros(child);
    const bool is_zero =
        value == false || value == 0 || value == "" || value == json::object{} || (field == "divisor" && value == "0");
    if (!is_zero || !is_same_when_zero(field)) kept[field] = std::move(value);
  }
  return kept;
}

// It goes through the schema, so that both templates have any default that a later release adds.
json::value comparable(JsonView pod_template) {
  const manifests::SourceMap nowhere;
  Diagnostics ignored;
  json::value whole =
      conform(manifests::Field{pod_template, nowhere, ignored}, manifests::kubernetes_schema(), "PodTemplateSpec");
  if (JsonView{whole}["spec"]) manifests::add_pod_defaults(whole.at("spec"));
  return without_zeros(whole);
}

// A node that shuts down is given no more pods, so there is nothing to back off from.
bool was_refused(const Pod& pod) {
  return pod.is_finished() && !pod.has_started() && pod.reason() != api::kShutdownReason;
}

}  // namespace

json::value reference_to(const StoredObject& owner, bool controls) {
  json::object reference{
      {"apiVersion", owner.kind.api_version}, {"kind", owner.key.kind}, {"name", owner.key.name}, {"uid", owner.uid}};
  if (controls) reference.insert({{"controller", true}, {"blockOwnerDeletion", true}});
  return reference;
}

json::array owners_but(const StoredObject& item, std::initializer_list<std::string_view> uids) {
  json::array kept;
  for (const OwnerReference& owner : item.owners()) {
    if (std::ranges::count(uids, owner.uid) == 0) kept.push_back(owner.source.value());
  }
  return kept;
}

json::value dependent_of(const StoredObject& owner, const char* kind, const std::string& name, JsonView metadata) {
  json::value document = new_document({kind, owner.key.ns, name});
  json::object& own = object_at(document, "metadata");
  for (const char* field : {"labels", "annotations", "finalizers"}) {
    if (metadata[field]) own[field] = metadata[field].value();
  }
  array_at(own, "ownerReferences").push_back(reference_to(owner, true));
  return document;
}

Pods pods_of(const PodSet& set, const Cluster& cluster) {
  Pods pods = cluster.dependents<Pod>(set.uid);
  std::erase_if(pods, [&](const Pod* pod) { return pod->controller.uid != set.uid; });
  return pods;
}

bool adopt_or_release(const PodSet& set, const StoredObject& object, bool matches, Plan& plan) {
  const bool is_controlled = static_cast<bool>(object.controller);
  const bool is_own =
      is_controlled ? matches || set.is_deleting() : matches && !set.is_deleting() && !object.is_deleting();
  if (is_own == is_controlled) return is_own;
  // Whoever wrote a confined set could otherwise have it scale or delete what they may not touch.
  if (is_own && is_marked_confined(set) && !declared_privilege(pod_in(object)).empty()) return false;
  json::array owners = owners_but(object, {set.uid});
  if (is_own) owners.push_back(reference_to(set, true));
  plan.set_metadata(object, "ownerReferences", std::move(owners));
  return is_own;
}

void drop_stale_strategy(json::value& written, const StoredObject& old, std::string_view field) {
  const JsonView strategy = JsonView{written}["spec"][field];
  if (strategy["type"] && strategy["type"].text() != "RollingUpdate" &&
      strategy["rollingUpdate"].value() == old.spec()[field]["rollingUpdate"].value())
    object_at(object_at(written, "spec"), field).erase("rollingUpdate");
}

bool waits_for_higher_ordinal(const StoredObject& object, const Cluster& cluster) {
  const Pod* pod = if_a<Pod>(&object);
  const Pod* highest = pod != nullptr && pod->may_have_processes() ? cluster.highest_running_sibling(*pod) : nullptr;
  return highest != nullptr && highest != pod;
}

bool same_template(JsonView left, JsonView right) {
  return left.value() == right.value() || comparable(left) == comparable(right);
}

std::string template_hash(const PodSet& owner, const std::string& kind, const Cluster& cluster) {
  json::value pod_template = owner.pod_template.source.value();
  if (owner.pod_template.spec) manifests::remove_pod_defaults(pod_template.at("spec"));
  std::string hash = short_hash(to_text(pod_template)).substr(0, 10);
  while (cluster.find({kind, owner.key.ns, owner.key.name + "-" + hash}) != nullptr)
    hash = short_hash(hash).substr(0, 10);
  return hash;
}

std::int64_t share_of(JsonView allowance, std::int64_t total, bool round_up) {
  if (!allowance.value().is_string()) return number_in(allowance);
  const std::int64_t percent =
      std::min<std::int64_t>(parse_integer(split(allowance.text(), '%').front()).value_or(0), INT32_MAX);
  return (percent * total + (round_up ? 99 : 0)) / 100;
}

json::value pod_from(const PodSet& set, const std::string& prefix) {
  json::value pod = dependent_of(set, Pod::kKind, "", set.pod_template.metadata);
  object_at(pod, "metadata")["generateName"] = prefix;
  pod.as_object()["spec"] = set.pod_template.spec.value();
  return pod;
}

bool is_available(const Pod& pod, const PodSet& set, const ClusterView& view, Plan& plan) {
  if (!pod.is_active() || !pod.is_ready()) return false;
  const Duration needed = clamped_seconds(set.min_ready_seconds);
  if (needed == 0s) return true;
  // The stamp was rounded down to the second.
  const Duration left = pod.condition("Ready").since() + needed + 1s - view.now.wall;
  if (left > 0s) plan.look_again_in(left);
  return left <= 0s;
}

Refusals Refusals::among(const Pods& pods, const ClusterView& view) {
  const Pod* latest = nullptr;
  for (const Pod* pod : pods) {
    if (was_refused(*pod) && (latest == nullptr || pod->uid > latest->uid)) latest = pod;
  }
  const auto has_started_since = [&](const Pod* pod) { return pod->uid > latest->uid && pod->has_started(); };
  if (latest == nullptr || view.now.monotonic - latest->stored_at > 2 * kLongestRefusalDelay ||
      std::ranges::any_of(pods, has_started_since))
    return {};
  const std::int64_t before =
      std::clamp<std::int64_t>(parse_integer(latest->annotation(kRefusalsAnnotation).text()).value_or(0), 0, 1'000'000);
  const Duration delay =
      before == 0 ? 0s : std::min<Duration>(1s * (1 << std::min<std::int64_t>(before - 1, 10)), kLongestRefusalDelay);
  return {latest, before + 1, std::max<Duration>(latest->stored_at + delay - view.now.monotonic, 0s)};
}

void Refusals::report(const PodSet& set, json::object status, WallTime now, Plan& plan) const {
  status["observedGeneration"] = set.generation();
  if (latest != nullptr) {
    const std::string reason{latest->reason()};
    const std::string message = "The node " + latest->node + " refused a pod: " + std::string{latest->message()};
    status["conditions"] = with_condition(set.conditions(), {"ReplicaFailure", "True", reason, message}, now);
  }
  plan.set_status(set, std::move(status));
}

void create_pod(json::value pod, const Refusals& refusals, Plan& plan) {
  if (refusals.in_a_row > 0) annotations_in(pod)[kRefusalsAnnotation] = std::to_string(refusals.in_a_row);
  plan.create(std::move(pod));
  plan.steps.emplace_back(Plan::Note{.reason = "SuccessfulCreate", .message = "Created pod: ", .names_created = true});
}

void delete_pod(const Pod& pod, Plan& plan) {
  if (pod.is_deleting()) return;
  plan.remove(pod);
  plan.note("SuccessfulDelete", "Deleted pod: " + pod.key.name);
}

}  // namespace podkeeper::coordinator
