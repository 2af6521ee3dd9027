#include "coordinator/node_link/node_reports.h"

#include "base/base64.h"
#include "base/json_fields.h"
#include "coordinator/engine/admission.h"
#include "coordinator/engine/control_loop.h"
#include "coordinator/model/maintenance.h"
#include "coordinator/node_link/assignment_stream.h"
#include "coordinator/rules/host_paths.h"
#include "coordinator/rules/node_health.h"
#include "coordinator/rules/pod_sets.h"
#include "coordinator/rules/volumes.h"
#include "manifests/schema/patch.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::size_t kMostEventsOfAPod = 30;

// The reported status, with the coordinator's own times in its conditions, so that no node's clock decides anything.
// Conditions that others have set stay.
json::value restamped(JsonView reported, JsonView said, const StoredObject& old, WallTime now) {
  json::value conditions = old.conditions().value();
  for (const ConditionView& entry : views_of<ConditionView>(said)) {
    const Condition condition{std::string{entry.type}, std::string{entry.status}, std::string{entry.reason},
                              std::string{entry.message}};
    set_condition(conditions, condition, now);
  }
  const auto drop_unless_said = [&](std::string_view type) {
    if (!ConditionView::in(said, type)) conditions = without_condition(conditions, type);
  };
  // A pod can live on after a node shutdown.
  if (old.condition("DisruptionTarget").reason == "TerminationByKubelet") drop_unless_said("DisruptionTarget");
  drop_unless_said(api::kWithdrawnCondition);
  json::value written{{"status", reported.value()}};
  object_at(written, "status")["conditions"] = std::move(conditions);
  return written;
}

// A node repeats its reports, so a refusal that was recorded a moment ago is not recorded again.
void note_refusal(Writer& writer, const StoredObject& about, const char* reason, const std::string& message) {
  writer.note(about, {.warning = true, .reason = reason, .message = message, .is_lasting = true});
}

const Pod* mirror_for(Writer& writer, const Node& node, const api::PodReport& report) {
  json::value written = report.manifest;
  if (!ObjectKey::of(written).traits().is_pod()) return nullptr;
  json::object& metadata = object_at(written, "metadata");
  metadata.erase("finalizers");
  metadata["ownerReferences"] = json::array(1, reference_to(node, true));
  object_at(metadata, "annotations")[api::kMirrorAnnotation] = report.uid;
  // Log shippers find a mirror's folder by this, since the mirror has a uid of its own.
  object_at(metadata, "annotations")["kubernetes.io/config.hash"] = report.uid;
  object_at(written, "spec")["nodeName"] = node.key.name;
  manifests::Object mirror = check_object(written, manifests::traits_of(Pod::kKind));
  const ObjectKey key = mirror.key();
  const auto refuse = [&](const std::string& why) {
    note_refusal(writer, node, "PodNotListed",
                 "The pod " + printable(key.name) + " of its directory is not listed: " + why);
    return nullptr;
  };
  if (has_errors(mirror.warnings)) return refuse(invalid(key, mirror.warnings).message);
  if (!key.name.ends_with("-" + node.key.name)) return refuse("its name does not end with the node's");

  const Pod* old = writer.cluster().find<Pod>(key);
  if (old != nullptr && (!old->is_mirror() || old->node != node.key.name)) return refuse("another pod has that name");
  if (old != nullptr && old->annotation(api::kMirrorAnnotation).text() == report.uid &&
      old->spec().value() == mirror.document.at("spec"))
    return old;
  writer.erase(key);
  object_at(mirror.document, "status")["phase"] = "Pending";
  writer.put(std::move(mirror.document));
  return writer.cluster().find<Pod>(key);
}

// From now on, a folder that is missing means a disk that is not mounted.
void mark_folders_made(Writer& writer, const Pod& pod) {
  const auto was_seen = [](const ConditionView& end) { return end && end.reason != "ContainerStatusUnknown"; };
  for (const Container& container : pod.is_mirror() ? std::vector<Container>{} : pod.containers()) {
    const ContainerStatus status = pod.status_of(container.name);
    if (!status.is_running && !was_seen(status.terminated) && !was_seen(status.terminated_before)) continue;
    for (const PodVolume& source : pod.volumes()) {
      if (!container.mounts(source.name)) continue;
      const Volume* volume = volume_of({Claim::kKind, pod.key.ns, std::string{source.claim}}, writer.cluster());
      if (volume != nullptr && !volume->annotation(api::kFolderMadeAnnotation) &&
          has_one_folder(*volume, pod, writer.cluster()))
        writer.annotate(*volume, api::kFolderMadeAnnotation, "true");
    }
  }
}

void take_pod_report(Writer& writer, const Node& node, const api::PodReport& report) {
  const Cluster& cluster = writer.cluster();
  const Pod* pod = report.manifest.is_null() ? cluster.find_uid<Pod>(report.uid) : mirror_for(writer, node, report);
  if (pod == nullptr || pod->node != node.key.name || !pod->is_placed) return;
  const ObjectKey key = pod->key;
  if (const WallTime now = writer.now().wall; report.status.is_object()) {
    const json::value conditions = conditions_on(node, JsonView{report.status}["conditions"], now);
    if (const auto taken = writer.update_status(*pod, restamped(report.status, conditions, *pod, now)); !taken)
      note_refusal(writer, *pod, "StatusRefused", "What its node reports is not shown: " + taken.error().message);
  }
  const StoredObjectPtr updated = cluster.share(key);
  if (!updated) return;
  mark_folders_made(writer, as<Pod>(*updated));
  for (std::size_t index = 0; index < std::min(report.events.size(), kMostEventsOfAPod); ++index)
    writer.record(key, report.uid, report.events[index], node.key.name, report.events[index].count);
  if (!report.gone || !updated->is_deleting()) return;
  if (const auto removed = writer.remove(*updated, {0}); !removed)
    note_refusal(writer, *updated, "FailedDelete", removed.error().message);
}

void note_readiness_change(Writer& writer, const Node& before, const Node& after) {
  if (after.is_shutting_down() && !before.is_shutting_down())
    writer.note(after, {false, api::kShutdownReason, "It is shutting down."});
  if (after.is_ready() && !before.is_ready() && before.readiness)
    writer.note(after, {false, "NodeReady", "It is Ready again."});
}

// What the node's annotation is to be. A node that has no key in use keeps its last, which it still has on its disk.
json::value public_key_after(Writer& writer, const Node& node, const api::NodeReport& report) {
  constexpr std::size_t kKeySize = 32;
  if (!report.public_key) return nullptr;
  const std::string bytes = decode_base64(*report.public_key);
  if (bytes.size() != kKeySize) return json::value(node.public_key());
  // WireGuard would send both nodes' traffic to whichever of them spoke last.
  const std::string key = encode_base64(bytes);
  for (const Node* other : key != node.public_key() ? writer.cluster().nodes() : Nodes{}) {
    if (other->public_key() != key) continue;
    note_refusal(writer, node, "KeyRefused", "Its WireGuard key is that of the node " + other->key.name);
    return json::value(node.public_key());
  }
  return json::value(key);
}

// Clients insist on every text of nodeInfo, of which release 0.1 reports only some.
json::value node_status_from(JsonView reported, const Node& node, WallTime now) {
  json::value written = restamped(reported, reported["conditions"], node, now);
  json::object& status = object_at(written, "status");
  for (const manifests::FieldRule& rule : manifests::kubernetes_schema().at("NodeSystemInfo")) {
    if (rule.type == "string") object_at(status, "nodeInfo").emplace(rule.name, "");
  }
  for (json::value& condition : array_at(status, "conditions")) {
    if (ConditionView::in(reported["conditions"], JsonView{condition}["type"].text()))
      condition.as_object()["lastHeartbeatTime"] = format_rfc3339(now);
  }
  return written;
}

// A node is believed about itself, but not at any length.
json::value health_annotation(const Node& node, std::optional<api::NodeHealth> health, const Settings& settings) {
  if (!health) return nullptr;
  health->has_coordinator = !node.has_joined() || (settings.etcd && health->has_coordinator);
  health->backs_up_cluster = health->backs_up_cluster && health->has_coordinator;
  health->findings.resize(std::min(health->findings.size(), api::NodeHealth::kMostFindings));
  for (api::Finding& finding : health->findings)
    finding = {finding.topic, "", finding.message.substr(0, api::NodeHealth::kLongestMessage)};
  for (std::string* text : {&health->boot, &health->repository})
    *text = text->substr(0, api::NodeHealth::kLongestMessage);
  return json::value(repair_utf8(to_text(to_json(*health))));
}

ApiResult<void> update_node(Writer& writer, const Node& node, const api::NodeReport& report) {
  const JsonView status = report.status;
  // A node that returns from silence is thus made to report everything again.
  if (!status) return node.is_ready() ? ApiResult<void>{} : out_of_step();
  auto updated = admit_status(node_status_from(status, node, writer.now().wall), node);
  if (!updated) return updated.error();
  json::value changes;
  for (const auto& [name, root] : {std::pair{api::kVolumeRootAnnotation, report.volume_root},
                                   std::pair{api::kSharedRootAnnotation, report.shared_volume_root}}) {
    const bool is_valid = root.starts_with('/') && manifests::host_path_problem(root).empty();
    annotations_in(changes)[name] = is_valid ? json::value(repair_utf8(root)) : json::value{};
  }
  annotations_in(changes)[api::kPublicKeyAnnotation] = public_key_after(writer, node, report);
  annotations_in(changes)[api::kHealthAnnotation] = health_annotation(node, report.health, writer.settings());
  if (const auto& ports = report.balanced_ports) {
    annotations_in(changes)[api::kPortReportAnnotation] =
        *ports == api::PortReport{} ? json::value{} : json::value(repair_utf8(to_text(to_json(*ports))));
  }
  const std::string_view architecture = status["nodeInfo"]["architecture"].text();
  if (manifests::label_value_problem(architecture).empty()) labels_in(changes)["kubernetes.io/arch"] = architecture;
  const StoredObjectPtr before = writer.cluster().share(node.key);
  writer.put(manifests::merge_patch(std::move(*updated), changes));
  note_readiness_change(writer, as<Node>(*before), *writer.cluster().find<Node>(before->key));
  return {};
}

// The movable pods that are still this node's. Each is named, since the node may not know yet that one was moved while
// it was away.
std::vector<std::string> confirm_pods(Writer& writer, const Node& node, const api::NodeReport& report) {
  const Cluster& cluster = writer.cluster();
  std::vector<std::string> own;
  std::ranges::copy_if(report.movable_pods, std::back_inserter(own), [&](const std::string& uid) {
    const Pod* pod = cluster.find_uid<Pod>(uid);
    return pod != nullptr && pod->node == node.key.name && !pod->is_finished() && !pod->is_force_deleted();
  });
  if (node.annotation(kRestoredAnnotation) && own.size() == report.movable_pods.size())
    writer.annotate(node, kRestoredAnnotation, nullptr);
  if (!report.unconfirmed_pods.empty() && awaited_since_restore(cluster) != nullptr)
    std::erase_if(own, [&](const std::string& uid) { return std::ranges::count(report.unconfirmed_pods, uid) > 0; });
  return own;
}

// This must come before the node's report lets StatefulSets make their claims anew.
void recover_volumes(Writer& writer, const Node& node, const api::NodeReport& report) {
  for (const JsonView reported : report.dropped_volumes) {
    const Volume known{reported.value(), {}};
    carry_out_request(plan_forgotten_move(known, node, writer.cluster()), writer, writer.cluster().share(node.key));
    auto volume = recovered_volume(known, node, writer.cluster());
    if (!volume) continue;
    const std::string name = ObjectKey::of(*volume).name;
    const auto made = writer.create(std::move(*volume), *manifests::find_kind("PersistentVolume"));
    const std::string message =
        "It has the volume " + printable(name) + " from after the backup, " +
        (made ? "which is now reserved for its claim" : "which cannot be listed: " + made.error().message);
    writer.note(node, {!made, "FoundVolume", message});
  }
}

void take_task_report(Writer& writer, const std::string& node, api::TaskReport report) {
  for (std::string* text : {&report.error, &report.snapshot})
    *text = repair_utf8(text->substr(0, api::NodeHealth::kLongestMessage));
  for (const TaskOwner* owner : TaskOwner::waiting_for(node, writer.cluster())) {
    std::vector<AssignedTask> tasks = owner->tasks;
    const auto own = std::ranges::find_if(
        tasks, [&](const AssignedTask& each) { return each.node == node && each.task.id == report.id; });
    if (own == tasks.end() || own->report.is_over) continue;
    own->report = std::move(report);
    return writer.patch(*owner, {{"tasks", to_json(tasks)}});
  }
}

void renew_lease(Writer& writer, const Node& node) {
  const ObjectKey key{Lease::kKind, kLeaseNamespace, node.key.name};
  const StoredObject* old = writer.cluster().find(key);
  json::value lease = old != nullptr ? old->document : new_document(key);
  object_at(lease, "metadata")["ownerReferences"] = json::array(1, reference_to(node, false));
  lease.as_object()["spec"] = {{"holderIdentity", node.key.name},
                               {"leaseDurationSeconds", writer.settings().node_grace / 1s},
                               {"renewTime", format_rfc3339_micro(writer.now().wall)}};
  writer.put(std::move(lease));
}

}  // namespace

ApiResult<api::ReportReply> take_report(Writer& reporter, const std::string& node, const api::NodeReport& report) {
  Writer writer = reporter.as_manager({"podkeeper-agent"});
  const Cluster& cluster = writer.cluster();
  if (const auto updated = update_node(writer, *cluster.find_node(node), report); !updated) return updated.error();
  const auto sender = std::static_pointer_cast<const Node>(cluster.share({Node::kKind, "", node}));
  renew_lease(writer, *sender);
  if (sender->annotation(kRestoredAnnotation)) recover_volumes(writer, *sender, report);

  const std::set<std::string_view> own{report.own_pods.begin(), report.own_pods.end()};
  for (const Pod* pod : cluster.dependents<Pod>(sender->uid)) {
    if (pod->is_mirror() && !own.contains(pod->annotation(api::kMirrorAnnotation).text()))
      writer.erase(ObjectKey{pod->key});
  }
  for (const api::PodReport& pod : report.pods) take_pod_report(writer, *sender, pod);

  for (const api::TaskReport& task : report.tasks) take_task_report(writer, node, task);
  return api::ReportReply{writer.settings().renewal_period(), confirm_pods(writer, *sender, report)};
}

}  // namespace podkeeper::coordinator
