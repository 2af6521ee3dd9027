#include "coordinator/maintenance/claims.h"

#include <ranges>

#include "coordinator/rules/host_paths.h"
#include "coordinator/rules/volumes.h"
#include "coordinator/scheduler/placement.h"
#include "manifests/values/host_paths.h"

namespace podkeeper::coordinator {
namespace {

bool is_lasting(const Volume* volume) {
  return volume != nullptr && volume->is_host_folder && volume->deleted_with_pod.empty();
}

using ClaimKeys = std::vector<ObjectKey>;

// A StatefulSet's own claims are those of the ordinal that ends this one's name. They are not tied to those that its
// template names, which every ordinal has.
ClaimKeys claims_of_template(const StoredObject& workload, const ObjectKey& claim) {
  ClaimKeys keys;
  const auto* set = if_a<StatefulSet>(&workload);
  const std::string ordinal = claim.name.substr(claim.name.rfind('-') + 1);
  for (const ClaimTemplate& each : set != nullptr ? set->claim_templates : std::vector<ClaimTemplate>{})
    keys.push_back({claim.kind, claim.ns, fmt::format("{}-{}-{}", each.name, set->key.name, ordinal)});
  if (std::ranges::count(keys, claim) > 0) return keys;
  keys.clear();
  for (const PodVolume& volume : PodTemplate::of(workload).volumes()) {
    if (!volume.claim.empty()) keys.push_back({claim.kind, claim.ns, volume.claim});
  }
  return keys;
}

// The claims of each pod that uses this one, and of each workload that has no such pod now but would make one.
std::vector<ClaimKeys> uses_of(const ObjectKey& claim, const Cluster& cluster) {
  std::vector<ClaimKeys> uses;
  std::set<const StoredObject*> at_work;
  for (const Pod* pod : cluster.pods_using(claim)) {
    uses.push_back(pod->claims());
    const StoredObject* owner = cluster.find_uid(pod->controller.uid);
    const StoredObject* above = owner != nullptr ? cluster.find_uid(owner->controller.uid) : nullptr;
    at_work.insert(above != nullptr ? above : owner);
  }
  for (const char* kind : {"CronJob", "Deployment", ReplicaSet::kKind, StatefulSet::kKind}) {
    for (const StoredObject* workload : cluster.list(kind, claim.ns)) {
      if (workload->controller || at_work.contains(workload)) continue;
      if (ClaimKeys keys = claims_of_template(*workload, claim); std::ranges::count(keys, claim) > 0)
        uses.push_back(std::move(keys));
    }
  }
  return uses;
}

}  // namespace

api::VolumeFolder folder_of(const Volume& volume) {
  using enum api::VolumeFolder::Place;
  const auto place = volume.is_of_local_class ? kLocalRoot : (volume.is_of_shared_class ? kSharedRoot : kOwnPath);
  return {.claim = {Claim::kKind, std::string{volume.claim.ns}, std::string{volume.claim.name}},
          .volume = volume.key.name,
          .place = place,
          .path = place == kOwnPath ? std::string{volume.path} : volume.key.name,
          .was_used = static_cast<bool>(volume.annotation(api::kFolderMadeAnnotation))};
}

std::string home_of(const Volume& volume) { return std::string{manifests::home_node_of(volume.document)}; }

ListOf<Volume> lasting_volumes(const Cluster& cluster) {
  ListOf<Volume> volumes;
  for (const Claim* claim : cluster.list<Claim>()) {
    if (const Volume* volume = volume_of(claim->key, cluster); is_lasting(volume)) volumes.push_back(volume);
  }
  return volumes;
}

const Volume* local_volume_of(const Pod& pod, const Cluster& cluster) {
  for (const ObjectKey& claim : pod.claims()) {
    const Volume* volume = volume_of(claim, cluster);
    if (volume != nullptr && volume->is_of_local_class && volume->deleted_with_pod.empty()) return volume;
  }
  return nullptr;
}

Nodes one_node_per_repository(const Cluster& cluster) {
  Nodes chosen;
  std::set<std::string_view> repositories{""};
  for (const Node* node : cluster.nodes()) {
    if (node->is_ready() && repositories.insert(node->health.repository).second) chosen.push_back(node);
  }
  return chosen;
}

Result<Folders> folders_with(const ObjectKey& claim, const Cluster& cluster) {
  const std::string title = "the claim " + printable(claim.ns + "/" + claim.name);
  if (cluster.find<Claim>(claim) == nullptr)
    return Error{title + " does not exist; `podkeeper volume list` shows those that do"};
  const Volume* own = volume_of(claim, cluster);
  if (own == nullptr) return Error{title + " has no volume yet; it gets one when its pod is placed"};
  if (!is_lasting(own))
    return Error{title + (own->is_host_folder ? " is ephemeral, and goes with its pod" : " is not a folder")};

  std::map<ObjectKey, const Volume*> group{{claim, own}};
  // It would tie together the claims of pods on different nodes, so it is a group of its own.
  const auto is_common = [&](const ObjectKey& key, const Volume& volume) {
    return home_of(volume).empty() && uses_of(key, cluster).size() > 1;
  };
  for (std::vector<ObjectKey> open{claim}; !open.empty() && !is_common(claim, *own);) {
    const std::vector<ClaimKeys> uses = uses_of(open.back(), cluster);
    open.pop_back();
    for (const ObjectKey& other : std::views::join(uses)) {
      const Volume* volume = volume_of(other, cluster);
      if (is_lasting(volume) && !is_common(other, *volume) && group.emplace(other, volume).second)
        open.push_back(other);
    }
  }
  Folders folders;
  for (const auto& [key, volume] : group) folders.push_back(folder_of(*volume));
  return folders;
}

Pods users_of(const Folders& folders, const Cluster& cluster) {
  Pods pods;
  for (const api::VolumeFolder& folder : folders) {
    for (const Pod* pod : cluster.pods_using(folder.claim)) {
      if (std::ranges::count(pods, pod) == 0) pods.push_back(pod);
    }
  }
  return pods;
}

std::string relocation_refusal(const Pod& pod, const Node& node, bool brings_claims, const Cluster& cluster) {
  const bool stays = pod.node == node.key.name;
  const auto* set = cluster.find_uid<PodSet>(pod.controller.uid);
  if (set != nullptr && set->pod_template.names_its_node())
    return stays ? "" : "is not the node that its template names";
  if (const auto own = OwnHostPath::of(pod, cluster); own && !stays)
    return "does not hold its hostPath volume " + own->volume;
  for (const ObjectKey& key : pod.claims()) {
    const Volume* volume = volume_of(key, cluster);
    if (!is_lasting(volume) || (brings_claims && volume->is_of_local_class)) continue;
    if (const auto reached = check_reach(*volume, *cluster.find<Claim>(key), pod, node, cluster); !reached)
      return reached.error().message;
  }
  const Placement placement{pod, cluster};
  if (std::string why = placement.node_refusal(node); !why.empty()) return why;
  return stays ? "" : placement.crowding_refusal(node, {});
}

std::string move_refusal(const Folders& folders, const Node& to, const Cluster& cluster) {
  for (const Pod* pod : users_of(folders, cluster)) {
    const std::string why = pod->is_placed && pod->is_active() ? relocation_refusal(*pod, to, true, cluster) : "";
    if (!why.empty()) return fmt::format("the pod {} could not start on {}, which {}", pod->key.name, to.key.name, why);
  }
  return "";
}

Diagnostics only_copies_on(const StoredObject& node, const Cluster& cluster) {
  const Nodes nodes = cluster.nodes();
  const auto other = std::ranges::find_if(
      nodes, [&](const Node* each) { return each != &node && each->is_ready() && !each->is_cordoned(); });
  Diagnostics warnings;
  for (const Volume* volume : lasting_volumes(cluster)) {
    if (home_of(*volume) != node.key.name) continue;
    const std::string remedy =
        volume->is_of_local_class
            ? fmt::format("to move it while the node is up, run: podkeeper volume move {} -n {} --to {}",
                          volume->claim.name, volume->claim.ns, other != nodes.end() ? (*other)->key.name : "NODE")
            : "its files are in " + printable(volume->path);
    warnings.push_back({.severity = manifests::Severity::kWarning,
                        .message = fmt::format("the node {} holds the only copy of the claim {}/{}; {}", node.key.name,
                                               volume->claim.ns, volume->claim.name, remedy)});
  }
  return warnings;
}

}  // namespace podkeeper::coordinator
