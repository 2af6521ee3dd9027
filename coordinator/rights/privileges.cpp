#include "coordinator/rights/privileges.h"

#include <fmt/core.h>

#include "coordinator/rights/rbac.h"
#include "coordinator/rules/baseline.h"
#include "coordinator/rules/host_paths.h"
#include "coordinator/rules/volumes.h"
#include "manifests/values/host_image_names.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::string_view kEnforceLabel = "pod-security.kubernetes.io/enforce";

// A Pod, or an object that makes pods from a template. The reasons that follow are phrased to come after "it has".
class Workload {
 public:
  explicit Workload(const StoredObject& object) : object_{object} {}

  explicit operator bool() const { return static_cast<bool>(pod_); }

  // Whether its pods mount the claim, or use the ConfigMap or the Secret.
  bool uses(const ObjectKey& key) const {
    if (key.traits().on_node != manifests::OnNode::kClaim) return data_sources_of(pod_, object_.key.ns).contains(key);
    if (std::ranges::count(views_of<PodVolume>(pod_["spec"]["volumes"]), key.name, &PodVolume::claim) > 0) return true;
    // The claims of its ephemeral volumes are named after the pod.
    if (const Pod* pod = if_a<Pod>(&object_); pod != nullptr && std::ranges::count(pod->claims(), key) > 0) return true;
    const auto* set = if_a<StatefulSet>(&object_);
    return set != nullptr && std::ranges::any_of(set->claim_templates, [&](const ClaimTemplate& claim) {
             const std::string prefix = fmt::format("{}-{}-", claim.name, set->key.name);
             return key.name.starts_with(prefix) && parse_integer(key.name.substr(prefix.size()));
           });
  }

  // What makes it privileged, whatever the nodes and the volumes are.
  std::string lasting_privilege(const Cluster& cluster) const {
    if (std::string found = declared_privilege(pod_); !found.empty()) return found;
    const std::string account = account_named_in(pod_["spec"]);
    if (is_cluster_administrator(user_of_account(object_.key.ns, account), cluster))
      return "the ServiceAccount " + quote(account) + ", which is a cluster administrator";
    return "";
  }

  // What makes it privileged, apart from the claims that it shares with others.
  std::string own_privilege(const Cluster& cluster) const {
    if (std::string found = lasting_privilege(cluster); !found.empty()) return found;
    if (std::string found = served_image(cluster); !found.empty()) return found;
    for (const Claim* claim : claims(cluster)) {
      if (const Volume* volume = volume_of(claim->key, cluster); volume != nullptr && !is_safe_for(*volume, *claim))
        return "the claim " + claim->key.name + ", whose volume is a host's folder that was not reserved for it";
    }
    return "";
  }

  // They need not exist yet. The first of a StatefulSet's claims stands for all that it may make.
  std::set<ObjectKey> claim_keys(const Cluster& cluster) const {
    std::set<ObjectKey> keys;
    for (const Claim* claim : claims(cluster)) keys.insert(claim->key);
    for (const PodVolume& volume : views_of<PodVolume>(pod_["spec"]["volumes"])) {
      if (!volume.claim.empty()) keys.insert({Claim::kKind, object_.key.ns, std::string{volume.claim}});
    }
    if (const auto* set = if_a<StatefulSet>(&object_)) {
      for (const ClaimTemplate& claim : set->claim_templates)
        keys.insert({Claim::kKind, set->key.ns, fmt::format("{}-{}-0", claim.name, set->key.name)});
    }
    return keys;
  }

 private:
  ListOf<Claim> claims(const Cluster& cluster) const {
    ListOf<Claim> found = cluster.list<Claim>(object_.key.ns);
    std::erase_if(found, [this](const Claim* claim) { return !uses(claim->key); });
    return found;
  }

  std::string served_image(const Cluster& cluster) const {
    for (const JsonView container : manifests::containers_of(pod_)) {
      const std::string_view image = container["image"].text();
      const auto keys = manifests::host_image_keys_for(image);
      for (const Node* node : cluster.nodes()) {
        if (node->hides_host_images())
          return "an image that the node " + node->key.name + ", of an earlier release, may serve by hostImages";
        const auto served = node->host_images().strings();
        if (std::ranges::find_first_of(keys, served) != keys.end())
          return "the image " + quote(image) + ", which the node " + node->key.name + " serves by hostImages";
      }
    }
    return "";
  }

  const StoredObject& object_;
  JsonView pod_ = pod_in(object_);
};

// Whoever can change what a privileged pod mounts can make it run anything. Old ReplicaSets and revisions count, as do
// pods that have ended and a directory's Jobs that are gone: each may be run again.
const StoredObject* privileged_user_of(const ObjectKey& key, const Cluster& cluster) {
  for (const Kind& kind : manifests::all_kinds()) {
    if (!kind.is_pod() && !kind.makes_pods() && kind.name != ControllerRevision::kKind) continue;
    for (const StoredObject* object : cluster.list(std::string{kind.name}, key.ns)) {
      if (const Workload workload{*object}; workload.uses(key) && !workload.own_privilege(cluster).empty())
        return object;
    }
  }
  for (const StoredObject* entry : cluster.list(kEntryKind)) {
    if (!(*entry)["task"] || ObjectKey::of((*entry)["task"]).ns != key.ns) continue;
    const StoredObject job{(*entry)["task"].value(), {}};
    if (const Workload workload{job}; workload.uses(key) && !workload.own_privilege(cluster).empty()) return entry;
  }
  return nullptr;
}

std::string workload_privilege(const Workload& workload, const Cluster& cluster) {
  if (std::string found = workload.own_privilege(cluster); !found.empty()) return found;
  for (const ObjectKey& claim : workload.claim_keys(cluster)) {
    if (const StoredObject* user = privileged_user_of(claim, cluster))
      return "the claim " + claim.name + " in common with the privileged " + user->key.describe();
  }
  return "";
}

std::string privilege_of(const StoredObject& object, const Cluster& cluster) {
  if (if_a<ControllerRevision>(&object) != nullptr) return "a template that pods are made from unchecked";
  if (const Workload workload{object}) return workload_privilege(workload, cluster);
  if (const auto* service = if_a<Service>(&object)) {
    if (service->key == api::api_service_key()) return "the cluster's API behind it";
    if (service->type == "LoadBalancer") return "the type LoadBalancer";
    return service->external_ips().empty() ? "" : "externalIPs";
  }
  if (const auto* volume = if_a<Volume>(&object)) return volume->is_host_folder ? "a host's folder" : "";
  if (const auto* claim = if_a<Claim>(&object)) {
    const Volume* named = cluster.find<Volume>("", claim->volume_name.text());
    if (named != nullptr && !is_safe_for(*named, *claim))
      return "the volume " + named->key.name + ", a host's folder that was not reserved for it";
  }
  if (if_a<ServiceAccount>(&object) != nullptr)
    return is_cluster_administrator(user_of_account(object.key.ns, object.key.name), cluster)
               ? "the rights of a cluster administrator"
               : "";
  if (if_a<ConfigMap>(&object) != nullptr && pod_of_node_record(object.key))
    return "the node of a StatefulSet's hostPath on record";
  const bool can_be_mounted =
      object.kind.on_node == manifests::OnNode::kData || object.kind.on_node == manifests::OnNode::kClaim;
  const StoredObject* user = can_be_mounted ? privileged_user_of(object.key, cluster) : nullptr;
  return user != nullptr ? "a user that is privileged, the " + user->key.describe() : "";
}

// These decide what is privileged, and where on a host volumes are made.
bool changes_the_rules(const StoredObject& next, const StoredObject* old) {
  const auto differs = [&](const char* part, std::string_view name) {
    return next.metadata()[part][name].value() !=
           (old != nullptr ? old->metadata()[part][name].value() : json::value{});
  };
  return !next.kind.namespaced &&
         (differs("labels", kEnforceLabel) || differs("annotations", api::kVolumeRootAnnotation) ||
          differs("annotations", api::kSharedRootAnnotation));
}

// A ReplicaSet from before its Deployment was confined counts too.
bool has_confined_owner(JsonView document, const Cluster& cluster, int levels = 2) {
  return levels > 0 &&
         std::ranges::any_of(
             views_of<OwnerReference>(document["metadata"]["ownerReferences"]), [&](const OwnerReference& reference) {
               const StoredObject* owner = cluster.find_uid(reference.uid);
               return owner != nullptr &&
                      (is_marked_confined(*owner) || has_confined_owner(owner->document, cluster, levels - 1));
             });
}

// A controller passes the mark on to what it makes. An administrator lifts it by writing another spec for the pods, and
// not by scaling or restarting them.
bool stays_confined(const Admission& write) {
  const JsonView document = write.document;
  const bool is_system = write.user.role == User::Role::kSystem;
  if (write.old == nullptr)
    return is_system && (has_confined_owner(document, write.view.cluster) ||
                         (write.key.traits().on_node == manifests::OnNode::kClaim &&
                          document["metadata"]["annotations"][api::kConfinedAnnotation]));
  if (is_system || !is_marked_confined(*write.old)) return is_marked_confined(*write.old);
  if (!write.old->kind.makes_pods()) return document["spec"].value() == write.old->spec().value();
  const JsonView pod = write.old->kind.pod_in(document);
  return pod["spec"].value() == pod_in(*write.old)["spec"].value() && declared_privilege(pod).empty();
}

bool is_privileged_namespace(const std::string& ns, const Cluster& cluster) {
  const StoredObject* home = cluster.find_namespace(ns);
  return home != nullptr && home->labels()[kEnforceLabel].text() == "privileged";
}

ApiResult<void> refuse_for(const std::string& privilege, const ObjectKey& key) {
  if (privilege.empty()) return {};
  const std::string remedy = key.ns.empty() ? "" : fmt::format(", or label the namespace {}=privileged", kEnforceLabel);
  return forbidden(key,
                   fmt::format(R"(violates PodSecurity "baseline": it has {}. A cluster administrator must do this{})",
                               privilege, remedy));
}

}  // namespace

bool is_confined(const User& user, const std::string& ns, const Cluster& cluster) {
  // A node writes no object: the coordinator makes them from its report.
  return user.role != User::Role::kNode && !is_cluster_administrator(user, cluster) &&
         !is_privileged_namespace(ns, cluster);
}

ApiResult<void> check_privileges(const User& user, const StoredObject& object, const Cluster& cluster) {
  return refuse_for(is_confined(user, object.key.ns, cluster) ? privilege_of(object, cluster) : "", object.key);
}

ApiResult<void> check_privileged_deletion(const User& user, const StoredObject& object, const Cluster& cluster) {
  const bool holds_a_spec = object.kind.is_pod() ? !object.controller : static_cast<bool>(pod_in(object));
  return holds_a_spec && !is_marked_confined(object) ? check_privileges(user, object, cluster) : ApiResult<void>{};
}

ApiResult<void> admit_privileges(const Admission& write, StoredObjectPtr (*make)(json::value, Instant)) {
  const Cluster& cluster = write.view.cluster;
  const bool is_checked = is_confined(write.user, write.key.ns, cluster);
  if (is_checked) {
    const StoredObjectPtr next = make(write.document, {});
    if (changes_the_rules(*next, write.old))
      return forbidden(write.key, fmt::format("only a cluster administrator may change {}, or where volumes are kept",
                                              kEnforceLabel));
    if (auto allowed = check_privileges(write.user, *next, cluster); !allowed) return allowed;
  }
  const Kind& kind = write.key.traits();
  if (!kind.is_pod() && !kind.makes_pods() && kind.on_node != manifests::OnNode::kClaim) return {};
  if (is_checked || stays_confined(write)) {
    annotations_in(write.document)[api::kConfinedAnnotation] = "true";
    // A pod's name and its ephemeral volume's can be chosen to give the name of another's claim.
    if (kind.on_node == manifests::OnNode::kClaim && !is_checked && write.old == nullptr &&
        !is_privileged_namespace(write.key.ns, cluster) && privileged_user_of(write.key, cluster) != nullptr)
      return refuse_for("the name of a claim that a privileged workload uses", write.key);
    // A confined set may still have an administrator's template in its history.
    if (kind.is_pod() && !is_checked && write.old == nullptr && !is_privileged_namespace(write.key.ns, cluster))
      return refuse_for(Workload{*make(write.document, {})}.lasting_privilege(cluster), write.key);
  } else if (JsonView{write.document}["metadata"]["annotations"][api::kConfinedAnnotation]) {
    annotations_in(write.document).erase(api::kConfinedAnnotation);
    if (annotations_in(write.document).empty()) object_at(write.document, "metadata").erase("annotations");
  }
  return {};
}

}  // namespace podkeeper::coordinator
