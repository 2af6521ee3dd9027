#include "coordinator/engine/admission.h"

#include "api/node/node_protocol.h"
#include "base/base64.h"
#include "coordinator/kinds/immutability.h"
#include "coordinator/rules/host_paths.h"
#include "coordinator/rules/node_health.h"
#include "coordinator/rules/service_addresses.h"
#include "coordinator/rules/stateful_failover.h"
#include "manifests/objects/failover.h"
#include "manifests/schema/patch.h"

namespace podkeeper::coordinator {
namespace {

using manifests::Kind;

constexpr std::size_t kLargestObject = 3U << 20U;
constexpr std::array kSystemNamespaces{"default", "kube-system", kLeaseNamespace};
constexpr std::string_view kDefaultClassAnnotation = "storageclass.kubernetes.io/is-default-class";

const char* strategy_field(std::string_view kind) { return kind == "Deployment" ? "strategy" : "updateStrategy"; }

// A manifest that never named the parameters cannot remove them when it changes the strategy.
void drop_stale_parameters(json::value& written, const StoredObject& old) {
  const char* field = strategy_field(old.key.kind);
  const JsonView strategy = JsonView{written}["spec"][field];
  if (strategy["type"] && strategy["type"].text() != "RollingUpdate" &&
      strategy["rollingUpdate"].value() == old.spec()[field]["rollingUpdate"].value())
    object_at(object_at(written, "spec"), field).erase("rollingUpdate");
}

const StoredObject* default_priority_class(const Cluster& cluster) {
  const StoredObjects classes = cluster.list("PriorityClass");
  const auto found =
      std::ranges::find_if(classes, [](const StoredObject* item) { return (*item)["globalDefault"].is_true(); });
  return found == classes.end() ? nullptr : *found;
}

ApiResult<void> fix_priority(json::object& spec, const ObjectKey& key, const Cluster& cluster) {
  const std::string name = spec.contains("priorityClassName") ? JsonView{spec["priorityClassName"]}.string() : "";
  const StoredObject* chosen =
      name.empty() ? default_priority_class(cluster) : cluster.find({"PriorityClass", "", name});
  if (chosen == nullptr && !name.empty()) return forbidden(key, "no PriorityClass with name " + name + " was found");
  const std::int64_t value = chosen != nullptr ? (*chosen)["value"].integer().value_or(0) : 0;
  if (spec.emplace("priority", value).first->value() != value)
    return forbidden(key, "spec.priority differs from its PriorityClass's " + std::to_string(value) + "; leave it out");
  if (chosen == nullptr) return {};
  spec["priorityClassName"] = chosen->key.name;
  spec.emplace("preemptionPolicy", (*chosen)["preemptionPolicy"].value());
  return {};
}

// Of several, the latest; so an operator's own wins over the built-in one.
std::string default_storage_class(const Cluster& cluster) {
  const StoredObject* latest = nullptr;
  for (const StoredObject* item : cluster.list("StorageClass")) {
    if (item->annotation(kDefaultClassAnnotation).text() == "true" && (latest == nullptr || item->uid > latest->uid))
      latest = item;
  }
  return latest != nullptr ? latest->key.name : "";
}

void add_finalizer(json::object& object, std::string_view name) {
  json::array& finalizers = array_at(object_at(object, "metadata"), "finalizers");
  if (std::count(finalizers.begin(), finalizers.end(), json::value(name)) == 0) finalizers.emplace_back(name);
}

ApiResult<void> complete_new(json::object& object, const ObjectKey& key, const Cluster& cluster) {
  if (const StoredObject* ns = cluster.find({"Namespace", "", key.ns}); !key.ns.empty()) {
    if (ns == nullptr) return not_found({"Namespace", "", key.ns});
    if (ns->is_deleting()) return forbidden(key, "its namespace is being deleted");
  }
  if (key.kind == "Pod" || key.kind.starts_with("PersistentVolume")) object_at(object, "status")["phase"] = "Pending";
  if (key.kind == "Pod") return fix_priority(object_at(object, "spec"), key, cluster);
  if (key.kind == "Node") return forbidden(key, "a node is made by joining; see `podkeeper token`");
  if (key.kind == "PersistentVolumeClaim") {
    if (json::object& spec = object_at(object, "spec"); !spec.contains("volumeName"))
      spec.emplace("storageClassName", default_storage_class(cluster));
  }
  if (key.kind == "Namespace") {
    object_at(object, "status")["phase"] = "Active";
    object_at(object, "spec")["finalizers"] = json::array{"kubernetes"};
  }
  return {};
}

// What the server filled in stays, if a whole new version is given without it.
void carry_over(json::object& object, const StoredObject& old) {
  if (old.status()) object["status"] = old.status().value();
  json::object& metadata = object_at(object, "metadata");
  for (const char* field : {"uid", "creationTimestamp", "generation", "resourceVersion", "deletionTimestamp",
                            "deletionGracePeriodSeconds"}) {
    if (old.metadata()[field]) metadata[field] = old.metadata()[field].value();
  }
  if (const JsonView claim = old.annotation(manifests::kPinnedAnnotation); claim && old.is_placed)
    object_at(metadata, "annotations").emplace(manifests::kPinnedAnnotation, claim.value());
  for (const std::string_view name : {kVolumeNodeAnnotation, api::kFolderMadeAnnotation, api::kProvisionerAnnotation}) {
    if (old.key.kind == "PersistentVolume" && old.annotation(name))
      object_at(metadata, "annotations").emplace(name, old.annotation(name).value());
  }
  if (old.key.kind == "Namespace") object["spec"] = old.spec().value();
  for (const char* field : {"nodeName", "priority", "priorityClassName", "preemptionPolicy", "storageClassName",
                            "volumeName", "podCIDR", "podCIDRs"}) {
    if (old.spec()[field] && old.key.kind != "PersistentVolume")
      object_at(object, "spec").emplace(field, old.spec()[field].value());
  }
}

void complete(json::object& object, const ObjectKey& key, const Kind& kind, WallTime now) {
  if (kind.complete_stored != nullptr) kind.complete_stored(object);
  if (key.kind != "Node" || !object_at(object, "spec").contains("taints")) return;
  for (json::value& taint : array_at(object_at(object, "spec"), "taints")) {
    if (JsonView{taint}["effect"].text() == "NoExecute" || JsonView{taint}["key"].text() == kOutOfServiceTaint)
      taint.as_object().emplace("timeAdded", format_rfc3339(now));
  }
}

ApiResult<void> check_against_others(JsonView document, const ObjectKey& key, const StoredObject* old,
                                     const Cluster& cluster) {
  const auto owners = document["metadata"]["ownerReferences"].items();
  if (std::ranges::count_if(owners, [](JsonView owner) { return owner["controller"].is_true(); }) > 1)
    return invalid(key, "metadata.ownerReferences", "only one reference can have controller: true");
  if (document["metadata"]["annotations"][api::kMirrorAnnotation] && (old == nullptr || !old->is_mirror()))
    return invalid(key, "metadata.annotations", std::string{api::kMirrorAnnotation} + " is set by nodes alone");
  if (const StoredObject* other = document["globalDefault"].is_true() ? default_priority_class(cluster) : nullptr;
      other != nullptr && other != old)
    return forbidden(key, "the PriorityClass " + other->key.name + " is the default already");
  return old != nullptr ? check_update(document, *old) : ApiResult<void>{};
}

// A set is not refused for the cluster's default, nor for what it had before the settings changed.
ApiResult<void> check_lease(manifests::Object& set, const StoredObject* old, const Settings& settings) {
  if (set.key().kind != "StatefulSet") return {};
  const auto fault_of = [&](JsonView version) {
    const auto lease = lease_for(version, version["spec"]["template"]["spec"], settings);
    return lease ? "" : lease.error().message;
  };
  const std::string fault = fault_of(set.document);
  if (fault.empty() || (old != nullptr && fault == fault_of(old->document))) return {};
  if (JsonView{set.document}["metadata"]["annotations"][manifests::kFailoverAnnotation])
    return invalid(set.key(), "metadata.annotations", fault);
  set.warnings.push_back({manifests::Severity::kWarning, 0, "spec", "its pods will not move by themselves: " + fault});
  return {};
}

bool has_assigned_pods(const std::string& node, const Cluster& cluster) {
  return std::ranges::any_of(cluster.pods_on(node), [](const StoredObject* pod) {
    // One that a shutdown has stopped is not finished if it is to start again at the next boot.
    return pod->is_placed && !pod->is_mirror() && !pod->is_finished() && pod->status()["reason"].text() != "Terminated";
  });
}

}  // namespace

manifests::Diagnostics warnings_beyond(const json::value& document, const Kind& kind, manifests::Diagnostics warnings) {
  if (warnings.empty()) return warnings;
  const manifests::Diagnostics known = manifests::check_object(document, kind).warnings;
  std::erase_if(warnings, [&](const auto& warning) { return std::ranges::count(known, warning) > 0; });
  return warnings;
}

ApiResult<manifests::Object> admit(json::value written, const Kind& kind, const StoredObject* old,
                                   const ClusterView& view) {
  const Cluster& cluster = view.cluster;
  if (old != nullptr && kind.has_replicas) drop_stale_parameters(written, *old);
  if (old != nullptr && kind.name == "Service") drop_stale_allocations(written, *old);
  manifests::Object checked = manifests::check_object(written, kind);
  const ObjectKey key = checked.key();
  if (has_errors(checked.warnings)) return invalid(key, checked.warnings);
  const std::string text = to_text(checked.document);
  if (text.size() > kLargestObject) return ApiError{413, "the object is larger than the limit of 3 MiB"};
  if (!is_valid_utf8(text)) return ApiError{400, "the object holds text that is not UTF-8"};

  json::object& object = checked.document.as_object();
  if (old != nullptr) {
    carry_over(object, *old);
  } else if (const auto completed = complete_new(object, key, cluster); !completed) {
    return completed.error();
  }
  complete(object, key, kind, view.now.wall);
  if (const auto given = key.kind == "Service" ? complete_service(checked.document, old, view) : ApiResult<void>{};
      !given)
    return given.error();
  if (const auto allowed = check_lease(checked, old, view.settings); !allowed) return allowed.error();
  if (key.kind.starts_with("PersistentVolume") && (old == nullptr || !old->is_deleting()))
    add_finalizer(object, key.kind == "PersistentVolume" ? kVolumeProtection : kClaimProtection);
  // The writer of a label need not hear again of what was said when the object was made.
  if (old != nullptr) checked.warnings = warnings_beyond(old->document, kind, std::move(checked.warnings));
  if (const auto allowed = check_against_others(checked.document, key, old, cluster); !allowed) return allowed.error();
  return checked;
}

ApiResult<json::value> admit_status(JsonView written, const StoredObject& old) {
  const manifests::SourceMap nowhere;
  manifests::Diagnostics findings;
  const manifests::Field given = manifests::Field{written, nowhere, findings}["status"];
  json::value status = conform(given, manifests::kubernetes_schema(), old.key.kind + "Status");
  for (const manifests::Field& condition : given["conditions"].items()) condition["type"].require();
  if (old.status()["phase"]) given["phase"].require();
  if (has_errors(findings)) return invalid(old.key, findings);
  // Whether a node may have the pod is not for a status to change.
  if (old.key.kind == "Pod" && !old.is_mirror()) {
    json::array conditions = without_condition(JsonView{status}["conditions"], "PodScheduled");
    if (const JsonView placed = old.condition("PodScheduled")) conditions.insert(conditions.begin(), placed.value());
    status.as_object()["conditions"] = std::move(conditions);
  }
  if (old.key.kind == "Pod" && old.is_finished() && !old.is_mirror() &&
      JsonView{status}["phase"].text() != old.status()["phase"].text())
    return invalid(old.key, "status.phase", "is final");
  json::value document = old.document;
  document.as_object()["status"] = std::move(status);
  return document;
}

ApiResult<void> admit_deletion(const StoredObject& item, const Cluster& cluster) {
  const ObjectKey& key = item.key;
  if ((key.kind == "Namespace" && std::ranges::count(kSystemNamespaces, key.name) > 0) ||
      (key.kind == "PriorityClass" && manifests::system_priority(key.name)))
    return forbidden(key, "it is built in");
  if (key.kind == "Node" && item.is_ready())
    return forbidden(
        key,
        "it is Ready, and its pods may be running; drain it, and run `podkeeper shutdown start` on it or turn it off");
  if (key.kind == "Node" && item.condition("Ready")["status"].text() == "False" && has_assigned_pods(key.name, cluster))
    return forbidden(key, "it is still stopping its pods; try again when it has finished");
  if (key.kind == "Lease" && key.ns == kLeaseNamespace && cluster.find_node(key.name) != nullptr)
    return forbidden(key, "it says when its node was last heard from, and goes with the node");
  if (key.kind == "Pod" && item.is_mirror()) {
    return forbidden(key, "it comes from the file " + printable(item.annotation(api::kFileAnnotation).text()) +
                              " on the node " + item.node + "; remove that");
  }
  return {};
}

std::vector<json::value> built_in_objects() {
  std::vector<json::value> objects;
  const auto add = [&](const char* kind, std::string_view name, const json::value& rest) {
    const json::value head{
        {"apiVersion", manifests::find_kind(kind)->api_version}, {"kind", kind}, {"metadata", {{"name", name}}}};
    objects.push_back(manifests::merge_patch(head, rest));
  };
  for (const char* name : kSystemNamespaces) add("Namespace", name, json::object{});
  for (const char* name : {"system-cluster-critical", "system-node-critical"})
    add("PriorityClass", name, {{"value", manifests::system_priority(name).value()}});
  for (const std::string_view provisioner : {api::kLocalProvisioner, api::kSharedProvisioner}) {
    json::value rest{
        {"provisioner", provisioner}, {"reclaimPolicy", "Retain"}, {"volumeBindingMode", "WaitForFirstConsumer"}};
    if (provisioner == api::kLocalProvisioner)
      object_at(object_at(rest, "metadata"), "annotations")[kDefaultClassAnnotation] = "true";
    add("StorageClass", split(provisioner, '/').back(), rest);
  }
  return objects;
}

}  // namespace podkeeper::coordinator
