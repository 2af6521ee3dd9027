#include "coordinator/model/cluster.h"

#include "api/node/node_protocol.h"
#include "manifests/objects/failover.h"

namespace podkeeper::coordinator {
namespace {

// Far above any node's, and low enough for sums to be exact, so that they can be undone.
constexpr std::int64_t kLargestRequest = std::int64_t{1} << 50U;

std::set<std::string> tags_of(const StoredObject& item) {
  std::set<std::string> tags{"uid " + item.uid};
  for (const JsonView owner : item.metadata()["ownerReferences"].items()) tags.insert("owner " + owner["uid"].string());
  if (!item.controller()) tags.insert("free " + item.key.kind + " " + item.key.ns);
  if (item.key.kind == "Node") tags.insert("node");
  if (item.uses_network) tags.insert("network");
  if (item.key.kind == "EndpointSlice" && item["addressType"].text() == "IPv4")
    tags.insert("slice " + item.service().describe());
  if (item.key.kind == "PersistentVolume") {
    tags.insert("volume of " + item.spec()["claimRef"]["uid"].string());
    if (item.annotation(api::kProvisionerAnnotation).text() == api::kSharedProvisioner &&
        item.annotation(api::kFolderMadeAnnotation))
      tags.insert("used shared volume");
  }
  if (item.key.kind != "Pod") return tags;
  if (!item.node.empty()) tags.insert("on " + item.node);
  if (item.is_finished()) return tags;
  for (const ObjectKey& claim : item.claims()) tags.insert("claim " + claim.describe());
  if (!item.is_placed) {
    for (const ObjectKey& claim : item.claims()) tags.insert("awaited " + claim.describe());
    if (const JsonView node = item.status()["nominatedNodeName"]) tags.insert("nominated " + node.string());
    return tags;
  }
  if (!item.ports.empty()) tags.insert("ports " + item.node);
  if (item.spec()["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"])
    tags.insert("repellent");
  return tags;
}

// The same for all the pods of one StatefulSet.
std::string set_key(const StoredObject& pod, JsonView set) {
  return pod.key.ns + "/" + set["name"].string() + "/" + set["uid"].string();
}

}  // namespace

StoredObject::StoredObject(json::value content, Instant now)
    : document(std::move(content)), key{ObjectKey::of(document)}, uid{metadata()["uid"].string()}, stored_at{now} {
  if (key.kind == "Node") {
    allocatable = Resources::of(status()["allocatable"]);
    is_tainted = static_cast<bool>(spec()["taints"]);
  }
  uses_network = key.kind == "Service" ||
                 (key.kind == "Pod" && status()["podIP"] && !is_finished() && manifests::has_own_address(document));
  if (key.kind != "Pod") return;
  node = spec()["nodeName"].text();
  is_placed = !node.empty() && (is_mirror() || condition("PodScheduled")["status"].text() == "True");
  const Resources wanted = manifests::peak_resources(document, "requests");
  requests = wanted - (wanted - Resources{kLargestRequest, kLargestRequest, kLargestRequest});
  ports = manifests::host_ports_of(document);
}

bool StoredObject::has_finalizer(std::string_view name) const {
  return std::ranges::count(metadata()["finalizers"].strings(), name) > 0;
}

JsonView StoredObject::controller() const {
  for (const JsonView owner : metadata()["ownerReferences"].items()) {
    if (owner["controller"].is_true()) return owner;
  }
  return {};
}

bool StoredObject::is_mirror() const { return static_cast<bool>(annotation(api::kMirrorAnnotation)); }

std::vector<ObjectKey> StoredObject::claims() const {
  std::vector<ObjectKey> keys;
  for (const JsonView volume : spec()["volumes"].items()) {
    if (const JsonView name = volume["persistentVolumeClaim"]["claimName"]; name && !is_mirror())
      keys.push_back({"PersistentVolumeClaim", key.ns, name.string()});
  }
  return keys;
}

std::optional<std::int64_t> ordinal_of(const StoredObject& pod, std::string_view set_name) {
  const std::string_view name = pod.key.name;
  if (!name.starts_with(set_name) || !name.substr(set_name.size()).starts_with('-')) return std::nullopt;
  const std::string_view digits = name.substr(set_name.size() + 1);
  const auto ordinal = parse_integer(digits);
  return ordinal >= 0 && std::to_string(*ordinal) == digits ? ordinal : std::nullopt;
}

bool Change::is_essential() const {
  if (!before || !after || before->is_finished() != after->is_finished() || before->is_placed != after->is_placed)
    return true;
  const auto differs = [](JsonView old, JsonView changed, std::string_view but) {
    const auto entries = changed.entries();
    return old.entries().size() > entries.size() || std::ranges::any_of(entries, [&](const auto& entry) {
             return entry.first != but && entry.first != "metadata" && old[entry.first].value() != entry.second.value();
           });
  };
  return differs(before->document, after->document, "status") ||
         differs(before->metadata(), after->metadata(), "resourceVersion");
}

StoredObjectPtr Cluster::share(const ObjectKey& key) const {
  const auto found = items_.find(key);
  return found == items_.end() ? nullptr : found->second;
}

const StoredObject* Cluster::find_uid(std::string_view uid) const {
  const auto found = tagged_.find("uid " + std::string{uid});
  return found == tagged_.end() ? nullptr : *found->second.begin();
}

StoredObjects Cluster::list(const std::string& kind, const std::string& ns) const {
  StoredObjects found;
  for (auto entry = items_.lower_bound({kind, ns, ""});
       entry != items_.end() && entry->first.kind == kind && (ns.empty() || entry->first.ns == ns); ++entry)
    found.push_back(entry->second.get());
  return found;
}

StoredObjects Cluster::tagged(const std::string& tag) const {
  const auto found = tagged_.find(tag);
  return found == tagged_.end() ? StoredObjects{} : StoredObjects{found->second.begin(), found->second.end()};
}

StoredObjects Cluster::dependents(std::string_view uid, std::string_view kind) const {
  StoredObjects found = tagged("owner " + std::string{uid});
  std::erase_if(found, [&](const StoredObject* item) { return !kind.empty() && item->key.kind != kind; });
  return found;
}

StoredObjects Cluster::without_controller(const std::string& kind, const std::string& ns) const {
  return tagged("free " + kind + " " + ns);
}

StoredObjects Cluster::volumes_for(const StoredObject& claim) const {
  StoredObjects volumes = tagged("volume of " + claim.uid);
  std::ranges::copy(tagged("volume of "), std::back_inserter(volumes));
  return volumes;
}

const StoredObject* Cluster::highest_running_sibling(const StoredObject& pod) const {
  const JsonView set = manifests::stateful_set_of(pod.document);
  const auto found = set ? running_by_set_.find(set_key(pod, set)) : running_by_set_.end();
  return found == running_by_set_.end() ? nullptr : found->second.rbegin()->second;
}

const NodeLoad& Cluster::load(const std::string& node) const {
  static const NodeLoad kNone;
  const auto found = loads_.find(node);
  return found == loads_.end() ? kNone : found->second;
}

void Cluster::set(const ObjectKey& key, const StoredObjectPtr& item) {
  if (const auto old = items_.extract(key)) index(*old.mapped(), false);
  if (!item) return;
  items_.emplace(item->key, item);
  index(*item, true);
}

void Cluster::index_ordinal(const StoredObject& pod, bool present) {
  const JsonView set = manifests::stateful_set_of(pod.document);
  const auto ordinal = set && pod.may_have_processes() ? ordinal_of(pod, set["name"].text()) : std::nullopt;
  if (!ordinal) return;
  const std::string key = set_key(pod, set);
  auto& running = running_by_set_[key];
  if (present) {
    running[*ordinal] = &pod;
  } else {
    running.erase(*ordinal);
  }
  if (running.empty()) running_by_set_.erase(key);
}

void Cluster::index(const StoredObject& item, bool present) {
  for (const std::string& tag : tags_of(item)) {
    auto& members = tagged_[tag];
    if (present) {
      members.insert(&item);
    } else {
      members.erase(&item);
    }
    if (members.empty()) tagged_.erase(tag);
  }
  if (!item.is_placed || item.is_finished()) return;
  index_ordinal(item, present);
  NodeLoad& load = loads_[item.node];
  const int step = present ? 1 : -1;
  load.requested = present ? load.requested + item.requests : load.requested - item.requests;
  load.pods += step;
  if (const std::string owner = item.controller()["uid"].string(); !owner.empty() && !item.is_deleting()) {
    load.active_by_controller[owner] += step;
    if (load.active_by_controller[owner] == 0) load.active_by_controller.erase(owner);
  }
  if (load.pods == 0) loads_.erase(item.node);
}

}  // namespace podkeeper::coordinator
