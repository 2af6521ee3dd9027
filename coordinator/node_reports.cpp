#include "coordinator/node_reports.h"

#include "coordinator/admission.h"
#include "coordinator/pod_sets.h"
#include "coordinator/volumes.h"
#include "manifests/patch.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::size_t kMostEventsOfAPod = 30;

// With the coordinator's own times, so that no node's clock decides anything. The conditions of others stay.
json::value restamped(JsonView reported, const Item& old, WallTime now) {
  json::value conditions = old.status()["conditions"].value();
  for (const JsonView entry : reported["conditions"].items()) {
    const Condition condition{entry["type"].string(), entry["status"].string(), entry["reason"].string(),
                              entry["message"].string()};
    // One that has never held has been false from the start.
    const bool is_first = !old.condition(condition.type) && condition.status != "True";
    conditions = with_condition(conditions, condition, is_first ? time_in(old.metadata()["creationTimestamp"]) : now);
  }
  // A pod from a directory lives on after a node shutdown.
  if (old.is_mirror() && !reported["conditions"].item_with("type", "DisruptionTarget"))
    conditions = without_condition(conditions, "DisruptionTarget");
  json::value written{{"status", reported.value()}};
  object_at(written, "status")["conditions"] = std::move(conditions);
  return written;
}

const Item* mirror_for(Registry& registry, const Item& node, const api::PodReport& report) {
  json::value written = report.manifest;
  if (ObjectKey::of(written).kind != "Pod") return nullptr;
  json::object& metadata = object_at(written, "metadata");
  metadata.erase("finalizers");
  metadata["ownerReferences"] = json::array(1, reference_to(node, true));
  object_at(metadata, "annotations")[api::kMirrorAnnotation] = report.uid;
  object_at(written, "spec")["nodeName"] = node.key.name;
  manifests::Object mirror = check_object(written, *manifests::find_kind("Pod"));
  const ObjectKey key = mirror.key();
  if (has_errors(mirror.warnings) || !key.name.ends_with("-" + node.key.name)) return nullptr;

  const Item* old = registry.cluster().find(key);
  if (old != nullptr && (!old->is_mirror() || old->node != node.key.name)) return nullptr;
  if (old != nullptr && old->annotation(api::kMirrorAnnotation).text() == report.uid &&
      old->spec().value() == mirror.document.at("spec"))
    return old;
  registry.erase(key);
  object_at(mirror.document, "status")["phase"] = "Pending";
  registry.put(std::move(mirror.document));
  return registry.cluster().find(key);
}

// From now on, a folder that is missing means a disk that is not mounted.
void mark_folders_made(Registry& registry, const Item& pod) {
  for (const JsonView container : manifests::containers_of(pod.document)) {
    const auto runs_in = [&](const char* list) {
      return pod.status()[list].item_with("name", container["name"].text())["state"]["running"];
    };
    if (!runs_in("containerStatuses") && !runs_in("initContainerStatuses")) continue;
    for (const JsonView mount : container["volumeMounts"].items()) {
      const JsonView source = pod.spec()["volumes"].item_with("name", mount["name"].text())["persistentVolumeClaim"];
      const Item* claim =
          registry.cluster().find({"PersistentVolumeClaim", pod.key.space, source["claimName"].string()});
      const Item* volume = claim != nullptr && !pod.is_mirror() ? volume_of(*claim, registry.cluster()) : nullptr;
      if (volume == nullptr || !volume->annotation(api::kProvisionerAnnotation)) continue;
      json::value document = volume->document;
      object_at(object_at(document, "metadata"), "annotations")[api::kFolderMadeAnnotation] = "true";
      registry.put(std::move(document));
    }
  }
}

void take_pod_report(Registry& registry, const Item& node, const api::PodReport& report) {
  const Cluster& cluster = registry.cluster();
  const Item* pod = report.manifest.is_null() ? cluster.find_uid(report.uid) : mirror_for(registry, node, report);
  if (pod == nullptr || pod->node != node.key.name || !pod->is_placed) return;
  const ObjectKey key = pod->key;
  if (report.status.is_object())
    std::ignore = registry.update_status(*pod, restamped(report.status, *pod, registry.now().wall));
  const ItemPtr updated = cluster.share(key);
  mark_folders_made(registry, *updated);
  for (std::size_t index = 0; index < std::min(report.events.size(), kMostEventsOfAPod); ++index)
    registry.record(key, report.uid, report.events[index], node.key.name, report.events[index].count);
  if (report.gone && updated->is_deleting()) std::ignore = registry.remove(*updated, {0});
}

void renew_lease(Registry& registry, const Item& node, const Settings& settings) {
  const Item* old = registry.cluster().find({"Lease", kLeaseNamespace, node.key.name});
  json::value lease = old != nullptr
                          ? old->document
                          : json::value{{"apiVersion", "coordination.k8s.io/v1"},
                                        {"kind", "Lease"},
                                        {"metadata", {{"name", node.key.name}, {"namespace", kLeaseNamespace}}}};
  object_at(lease, "metadata")["ownerReferences"] = json::array(1, reference_to(node, false));
  // Clients want exactly six digits of a second.
  const std::string time = format_rfc3339_nano(registry.now().wall);
  lease.as_object()["spec"] = {{"holderIdentity", node.key.name},
                               {"leaseDurationSeconds", settings.node_grace / 1s},
                               {"renewTime", time.substr(0, time.size() - 4) + "Z"}};
  registry.put(std::move(lease));
}

// The names of ConfigMaps and Secrets, wherever a pod's containers and volumes can have them.
void find_references(JsonView part, const std::string& space, std::set<ObjectKey>& keys) {
  for (const JsonView item : part.items()) find_references(item, space, keys);
  for (const auto& [field, child] : part.entries()) {
    if (field == "configMap" || field == "configMapRef" || field == "configMapKeyRef") {
      keys.insert({"ConfigMap", space, child["name"].string()});
    } else if (field == "secret" || field == "secretRef" || field == "secretKeyRef") {
      keys.insert({"Secret", space, child[child["secretName"] ? "secretName" : "name"].string()});
    } else {
      find_references(child, space, keys);
    }
  }
}

std::set<ObjectKey> needs_of(const std::string& node, const Cluster& cluster) {
  std::set<ObjectKey> keys;
  for (const Item* pod : cluster.pods_on(node)) {
    if (pod->is_mirror() || !pod->is_placed) continue;
    keys.insert(pod->key);
    if (pod->is_finished()) continue;
    for (const char* list : {"initContainers", "containers", "volumes"})
      find_references(pod->spec()[list], pod->key.space, keys);
    for (const ObjectKey& key : pod->claims()) {
      keys.insert(key);
      if (const Item* claim = cluster.find(key))
        keys.insert({"PersistentVolume", "", claim->spec()["volumeName"].string()});
    }
  }
  return keys;
}

}  // namespace

void register_node(Registry& registry, const std::string& name, const std::string& uid) {
  std::string host_name = name.substr(0, 63);
  host_name.erase(host_name.find_last_not_of(".-") + 1);
  json::value node{
      {"apiVersion", "v1"},
      {"kind", "Node"},
      {"spec", json::object{}},
      {"metadata",
       {{"name", name}, {"labels", {{"kubernetes.io/hostname", host_name}, {"kubernetes.io/os", "linux"}}}}}};
  if (!uid.empty()) object_at(node, "metadata")["uid"] = uid;
  const json::value stored = registry.put(std::move(node));
  registry.record(ObjectKey::of(stored), JsonView{stored}["metadata"]["uid"].string(),
                  {registry.now().wall, false, "RegisteredNode", "It has joined the cluster."}, "coordinator");
}

Answer<api::Receipt> take_report(Registry& registry, const std::string& node, const api::NodeReport& report,
                                 const Settings& settings) {
  const Cluster& cluster = registry.cluster();
  const ItemPtr before = cluster.share({"Node", "", node});
  auto updated = admit_status(restamped(report.status, *before, registry.now().wall), *before);
  if (!updated) return updated.error();
  json::value changes;
  json::object& metadata = object_at(changes, "metadata");
  for (const auto& [name, root] : {std::pair{api::kVolumeRootAnnotation, report.volume_root},
                                   std::pair{api::kSharedRootAnnotation, report.shared_volume_root}})
    object_at(metadata, "annotations")[name] = root.starts_with('/') && manifests::host_path_fault(root).empty()
                                                   ? json::value(repair_utf8(root))
                                                   : json::value{};
  const std::string_view architecture = JsonView{report.status}["nodeInfo"]["architecture"].text();
  if (manifests::label_value_fault(architecture).empty())
    object_at(metadata, "labels")["kubernetes.io/arch"] = architecture;
  registry.put(manifests::merge_patch(std::move(*updated), changes));
  renew_lease(registry, *before, settings);

  const std::set<std::string_view> own{report.own_pods.begin(), report.own_pods.end()};
  for (const Item* pod : cluster.dependents(before->uid, "Pod")) {
    if (pod->is_mirror() && !own.contains(pod->annotation(api::kMirrorAnnotation).text()))
      registry.erase(ObjectKey{pod->key});
  }
  for (const api::PodReport& pod : report.pods) take_pod_report(registry, *before, pod);
  return api::Receipt{settings.node_grace / 4};
}

void Briefing::notice(const Change& change) {
  if (is_behind_) return;
  const Item& item = change.item();
  is_behind_ = ((item.node == node_ && !item.is_mirror()) || told_->contains(item.key)) && change.is_essential();
}

std::optional<api::Assignments> Briefing::next(const Cluster& cluster) {
  if (!std::exchange(is_behind_, false)) return std::nullopt;
  api::Assignments news{.is_whole = !told_};
  auto earlier = std::exchange(told_, std::map<ObjectKey, ItemPtr>{}).value_or(std::map<ObjectKey, ItemPtr>{});
  for (const ObjectKey& key : needs_of(node_, cluster)) {
    const Change change{std::move(earlier[key]), (*told_)[key] = cluster.share(key)};
    if (change.before && (!change.after || change.before->uid != change.after->uid)) news.removed.push_back(key);
    if (change.after && change.before != change.after && change.is_essential())
      news.objects.push_back(change.after->document);
  }
  for (const auto& [key, item] : earlier) {
    if (item) news.removed.push_back(key);
  }
  std::ranges::stable_partition(news.objects, [](JsonView object) { return object["kind"].text() != "Pod"; });
  return news.is_whole || !news.objects.empty() || !news.removed.empty() ? std::optional{news} : std::nullopt;
}

}  // namespace podkeeper::coordinator
