#include "coordinator/node_link/node_reports.h"

#include "coordinator/engine/admission.h"
#include "coordinator/node_link/assignment_stream.h"
#include "coordinator/rules/host_paths.h"
#include "coordinator/rules/node_health.h"
#include "coordinator/rules/pod_sets.h"
#include "coordinator/rules/service_addresses.h"
#include "coordinator/rules/volumes.h"
#include "manifests/schema/patch.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::size_t kMostEventsOfAPod = 30;

// With the coordinator's own times, so that no node's clock decides anything. The conditions of others stay.
json::value restamped(JsonView reported, JsonView said, const StoredObject& old, WallTime now) {
  json::value conditions = old.status()["conditions"].value();
  for (const JsonView entry : said.items()) {
    const Condition condition{entry["type"].string(), entry["status"].string(), entry["reason"].string(),
                              entry["message"].string()};
    set_condition(conditions, condition, now);
  }
  // A pod can live on after a node shutdown.
  if (old.condition("DisruptionTarget")["reason"].text() == "TerminationByKubelet" &&
      !said.item_with("type", "DisruptionTarget"))
    conditions = without_condition(conditions, "DisruptionTarget");
  if (!said.item_with("type", api::kWithdrawnCondition))
    conditions = without_condition(conditions, api::kWithdrawnCondition);
  json::value written{{"status", reported.value()}};
  object_at(written, "status")["conditions"] = std::move(conditions);
  return written;
}

// A node repeats itself, and each time is not news.
void note_refusal(Registry& registry, const StoredObject& about, const char* reason, const std::string& message) {
  const api::Event event{registry.now().wall, true, reason, message};
  if (!registry.has_recorded_lately(about.key, about.uid, event, "coordinator"))
    registry.record(about.key, about.uid, event, "coordinator");
}

const StoredObject* mirror_for(Registry& registry, const StoredObject& node, const api::PodReport& report) {
  json::value written = report.manifest;
  if (ObjectKey::of(written).kind != "Pod") return nullptr;
  json::object& metadata = object_at(written, "metadata");
  metadata.erase("finalizers");
  metadata["ownerReferences"] = json::array(1, reference_to(node, true));
  object_at(metadata, "annotations")[api::kMirrorAnnotation] = report.uid;
  object_at(written, "spec")["nodeName"] = node.key.name;
  manifests::Object mirror = check_object(written, *manifests::find_kind("Pod"));
  const ObjectKey key = mirror.key();
  const auto refuse = [&](const std::string& why) {
    note_refusal(registry, node, "PodNotListed",
                 "The pod " + printable(key.name) + " of its directory is not listed: " + why);
    return nullptr;
  };
  if (has_errors(mirror.warnings)) return refuse(invalid(key, mirror.warnings).message);
  if (!key.name.ends_with("-" + node.key.name)) return refuse("its name does not end with the node's");

  const StoredObject* old = registry.cluster().find(key);
  if (old != nullptr && (!old->is_mirror() || old->node != node.key.name)) return refuse("another pod has that name");
  if (old != nullptr && old->annotation(api::kMirrorAnnotation).text() == report.uid &&
      old->spec().value() == mirror.document.at("spec"))
    return old;
  registry.erase(key);
  object_at(mirror.document, "status")["phase"] = "Pending";
  registry.put(std::move(mirror.document));
  return registry.cluster().find(key);
}

// From now on, a folder that is missing means a disk that is not mounted.
void mark_folders_made(Registry& registry, const StoredObject& pod) {
  for (const JsonView container : manifests::containers_of(pod.document)) {
    const JsonView status = manifests::container_status(pod.document, container["name"].text());
    const auto was_seen = [](JsonView end) { return end && end["reason"].text() != "ContainerStatusUnknown"; };
    const bool has_run = status["state"]["running"] || was_seen(status["state"]["terminated"]) ||
                         was_seen(status["lastState"]["terminated"]);
    if (!has_run) continue;
    for (const JsonView mount : container["volumeMounts"].items()) {
      const JsonView source = pod.spec()["volumes"].item_with("name", mount["name"].text())["persistentVolumeClaim"];
      const StoredObject* claim =
          registry.cluster().find({"PersistentVolumeClaim", pod.key.ns, source["claimName"].string()});
      const StoredObject* volume =
          claim != nullptr && !pod.is_mirror() ? volume_of(*claim, registry.cluster()) : nullptr;
      if (volume == nullptr || volume->annotation(api::kFolderMadeAnnotation) ||
          !has_one_folder(*volume, pod, registry.cluster()))
        continue;
      json::value document = volume->document;
      object_at(object_at(document, "metadata"), "annotations")[api::kFolderMadeAnnotation] = "true";
      registry.put(std::move(document));
    }
  }
}

void take_pod_report(Registry& registry, const StoredObject& node, const api::PodReport& report) {
  const Cluster& cluster = registry.cluster();
  const StoredObject* pod =
      report.manifest.is_null() ? cluster.find_uid(report.uid) : mirror_for(registry, node, report);
  if (pod == nullptr || pod->node != node.key.name || !pod->is_placed) return;
  const ObjectKey key = pod->key;
  if (const WallTime now = registry.now().wall; report.status.is_object()) {
    const json::value conditions = conditions_on(node, JsonView{report.status}["conditions"], now);
    if (const auto taken = registry.update_status(*pod, restamped(report.status, conditions, *pod, now)); !taken)
      note_refusal(registry, *pod, "StatusRefused", "What its node reports is not shown: " + taken.error().message);
  }
  const StoredObjectPtr updated = cluster.share(key);
  if (!updated) return;
  mark_folders_made(registry, *updated);
  for (std::size_t index = 0; index < std::min(report.events.size(), kMostEventsOfAPod); ++index)
    registry.record(key, report.uid, report.events[index], node.key.name, report.events[index].count);
  if (!report.gone || !updated->is_deleting()) return;
  if (const auto removed = registry.remove(*updated, {0}); !removed)
    note_refusal(registry, *updated, "FailedDelete", removed.error().message);
}

void note_turn(Registry& registry, const StoredObject& before, const StoredObject& after) {
  const auto note = [&](const char* reason, const char* message) {
    registry.record(after.key, after.uid, {registry.now().wall, false, reason, message}, "coordinator");
  };
  if (is_shutting_down(after) && !is_shutting_down(before)) note(api::kShutdownReason, "It is shutting down.");
  if (after.is_ready() && !before.is_ready() && before.condition("Ready")) note("NodeReady", "It is Ready again.");
}

ApiResult<void> update_node(Registry& registry, const StoredObject& node, const api::NodeReport& report) {
  const JsonView status = report.status;
  // One that returns from silence thus tells everything again.
  if (!status) return node.is_ready() ? ApiResult<void>{} : out_of_step();
  auto updated = admit_status(restamped(status, status["conditions"], node, registry.now().wall), node);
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
  const StoredObjectPtr before = registry.cluster().share(node.key);
  registry.put(manifests::merge_patch(std::move(*updated), changes));
  note_turn(registry, *before, *registry.cluster().find(before->key));
  return {};
}

void annotate(Registry& registry, const StoredObject& node, std::string_view name, json::value value) {
  json::value patch;
  object_at(object_at(patch, "metadata"), "annotations")[name] = std::move(value);
  registry.put(manifests::merge_patch(node.document, patch));
}

// Its uid is then made from its key, and is of version 8.
bool has_joined(const StoredObject& node) { return split(node.uid, '-').at(2).starts_with('8'); }

// Pod by pod, since the node may not have heard yet that one was moved while it was away.
std::vector<std::string> confirm_pods(Registry& registry, const StoredObject& node, const api::NodeReport& report) {
  const Cluster& cluster = registry.cluster();
  std::vector<std::string> own;
  std::ranges::copy_if(report.movable_pods, std::back_inserter(own), [&](const std::string& uid) {
    const StoredObject* pod = cluster.find_uid(uid);
    return pod != nullptr && pod->node == node.key.name && !pod->is_finished() && !pod->is_written_off();
  });
  if (node.annotation(kRestoredAnnotation) && own.size() == report.movable_pods.size())
    annotate(registry, node, kRestoredAnnotation, nullptr);
  if (!report.unconfirmed_pods.empty() && awaited_since_restore(cluster) != nullptr)
    std::erase_if(own, [&](const std::string& uid) { return std::ranges::count(report.unconfirmed_pods, uid) > 0; });
  return own;
}

// Before the node's report lets StatefulSets make their claims anew.
void recover_volumes(Registry& registry, const StoredObject& node, const api::NodeReport& report) {
  for (const JsonView reported : report.dropped_volumes) {
    auto volume = recovered_volume(reported, node, registry.cluster());
    if (!volume) continue;
    const std::string name = ObjectKey::of(*volume).name;
    const auto made = registry.create(std::move(*volume), *manifests::find_kind("PersistentVolume"));
    const std::string message =
        "It has the volume " + printable(name) + " from after the backup, " +
        (made ? "which is now reserved for its claim" : "which cannot be listed: " + made.error().message);
    registry.record(node.key, node.uid, {registry.now().wall, !made, "FoundVolume", message}, "coordinator");
  }
}

void renew_lease(Registry& registry, const StoredObject& node) {
  const StoredObject* old = registry.cluster().find({"Lease", kLeaseNamespace, node.key.name});
  json::value lease = old != nullptr
                          ? old->document
                          : json::value{{"apiVersion", "coordination.k8s.io/v1"},
                                        {"kind", "Lease"},
                                        {"metadata", {{"name", node.key.name}, {"namespace", kLeaseNamespace}}}};
  object_at(lease, "metadata")["ownerReferences"] = json::array(1, reference_to(node, false));
  lease.as_object()["spec"] = {{"holderIdentity", node.key.name},
                               {"leaseDurationSeconds", registry.settings().node_grace / 1s},
                               {"renewTime", micro_time(registry.now().wall)}};
  registry.put(std::move(lease));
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
  if (const auto range = free_range(uid.empty() ? 0 : 1, registry.cluster(), registry.settings().network))
    node.as_object()["spec"] = spec_with_range(*range);
  const json::value stored = registry.put(std::move(node));
  registry.record(ObjectKey::of(stored), JsonView{stored}["metadata"]["uid"].string(),
                  {registry.now().wall, false, "RegisteredNode", "It has joined the cluster."}, "coordinator");
}

ApiResult<void> seat_local_node(Registry& registry, const std::string& name, const std::string& machine) {
  if (registry.cluster().find_node(name) == nullptr) register_node(registry, name, "");
  const StoredObject& node = *registry.cluster().find_node(name);
  const JsonView seat = node.annotation(kMachineAnnotation);
  if (machine.empty() || seat.text() == machine) return {};
  if (seat || has_joined(node))
    return ApiError{403, "another machine is the node " + name + "; choose another --node-name, or delete that node"};
  annotate(registry, node, kMachineAnnotation, json::value(machine));
  return {};
}

ApiResult<api::ReportReply> take_report(Registry& registry, const std::string& node, const api::NodeReport& report) {
  const Cluster& cluster = registry.cluster();
  if (const auto updated = update_node(registry, *cluster.find_node(node), report); !updated) return updated.error();
  const StoredObjectPtr sender = cluster.share({"Node", "", node});
  renew_lease(registry, *sender);
  if (sender->annotation(kRestoredAnnotation)) recover_volumes(registry, *sender, report);

  const std::set<std::string_view> own{report.own_pods.begin(), report.own_pods.end()};
  for (const StoredObject* pod : cluster.dependents(sender->uid, "Pod")) {
    if (pod->is_mirror() && !own.contains(pod->annotation(api::kMirrorAnnotation).text()))
      registry.erase(ObjectKey{pod->key});
  }
  for (const api::PodReport& pod : report.pods) take_pod_report(registry, *sender, pod);

  return api::ReportReply{registry.settings().renewal_period(), confirm_pods(registry, *sender, report)};
}

}  // namespace podkeeper::coordinator
