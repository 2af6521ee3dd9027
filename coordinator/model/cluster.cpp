#include "coordinator/model/cluster.h"

namespace podkeeper::coordinator {
namespace {

std::set<std::string> tags_of(const StoredObject& object) {
  std::set<std::string> tags{"uid " + object.uid};
  for (const OwnerReference& owner : object.owners()) tags.insert("owner " + std::string{owner.uid});
  if (!object.controller) tags.insert("free " + object.key.kind + " " + object.key.ns);
  if (object.uses_network()) tags.insert("network");
  object.add_tags(tags);
  return tags;
}

// The same for all the pods of one StatefulSet.
std::string set_key(const Pod& pod, const OwnerReference& set) {
  return (pod.key.ns + "/").append(set.name).append("/").append(set.uid);
}

void for_each_of(const std::map<ObjectKey, StoredObjectPtr>& objects, const std::string& kind, const std::string& ns,
                 auto visit) {
  for (auto entry = objects.lower_bound({kind, ns, ""});
       entry != objects.end() && entry->first.kind == kind && (ns.empty() || entry->first.ns == ns); ++entry)
    visit(entry->second);
}

bool differs_essentially(const StoredObject& before, const StoredObject& after) {
  if (const Pod* pod = if_a<Pod>(&after)) {
    if (const Pod& old = as<Pod>(before); old.is_finished() != pod->is_finished() || old.is_placed != pod->is_placed)
      return true;
  }
  const auto differs = [](JsonView old, JsonView changed, std::string_view but) {
    const auto entries = changed.entries();
    return old.entries().size() > entries.size() || std::ranges::any_of(entries, [&](const auto& entry) {
             return entry.first != but && entry.first != "metadata" && old[entry.first].value() != entry.second.value();
           });
  };
  return differs(before.document, after.document, "status") ||
         differs(before.metadata(), after.metadata(), "resourceVersion");
}

}  // namespace

bool Change::is_essential() const {
  if (!known_essential) known_essential = !before || !after || differs_essentially(*before, *after);
  return *known_essential;
}

StoredObjectPtr Cluster::share(const ObjectKey& key) const {
  const auto found = objects_.find(key);
  return found == objects_.end() ? nullptr : found->second;
}

const StoredObject* Cluster::first_tagged(const std::string& tag) const {
  const auto found = tagged_.find(tag);
  return found == tagged_.end() ? nullptr : *found->second.begin();
}

StoredObjects Cluster::list(const std::string& kind, const std::string& ns) const {
  StoredObjects found;
  for_each_of(objects_, kind, ns, [&](const StoredObjectPtr& object) { found.push_back(object.get()); });
  return found;
}

std::vector<StoredObjectPtr> Cluster::snapshot(const std::string& kind, const std::string& ns) const {
  std::vector<StoredObjectPtr> found;
  for_each_of(objects_, kind, ns, [&](const StoredObjectPtr& object) { found.push_back(object); });
  return found;
}

ListOf<Volume> Cluster::volumes_for(const Claim& claim) const {
  ListOf<Volume> volumes = tagged<Volume>("volume of " + claim.uid);
  std::ranges::copy(tagged<Volume>("volume of "), std::back_inserter(volumes));
  return volumes;
}

const Pod* Cluster::highest_running_sibling(const Pod& pod) const {
  const OwnerReference set = pod.stateful_set();
  const auto found = set ? running_by_set_.find(set_key(pod, set)) : running_by_set_.end();
  return found == running_by_set_.end() ? nullptr : found->second.rbegin()->second;
}

const PriorityClass* Cluster::default_priority_class() const {
  const auto classes = list<PriorityClass>();
  const auto found = std::ranges::find_if(classes, &PriorityClass::is_default);
  return found == classes.end() ? nullptr : *found;
}

const NodeLoad& Cluster::load(const std::string& node) const {
  static const NodeLoad kNone;
  const auto found = loads_.find(node);
  return found == loads_.end() ? kNone : found->second;
}

void Cluster::set(const ObjectKey& key, const StoredObjectPtr& object) {
  if (const auto old = objects_.extract(key)) index(*old.mapped(), false);
  if (!object) return;
  objects_.emplace(object->key, object);
  index(*object, true);
}

void Cluster::index_ordinal(const Pod& pod, bool present) {
  const OwnerReference set = pod.stateful_set();
  const auto ordinal = set && pod.may_have_processes() ? pod.ordinal_in(set.name) : std::nullopt;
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

void Cluster::index(const StoredObject& object, bool present) {
  for (const std::string& tag : tags_of(object)) {
    auto& members = tagged_[tag];
    if (present) {
      members.insert(&object);
    } else {
      members.erase(&object);
    }
    if (members.empty()) tagged_.erase(tag);
  }
  if (const Pod* pod = if_a<Pod>(&object); pod != nullptr && pod->is_placed && !pod->is_finished()) {
    index_ordinal(*pod, present);
    index_load(*pod, present);
  }
}

void Cluster::index_load(const Pod& pod, bool present) {
  NodeLoad& load = loads_[pod.node];
  const int step = present ? 1 : -1;
  load.requested = present ? load.requested + pod.requests : load.requested - pod.requests;
  load.pods += step;
  if (const std::string owner{pod.controller.uid}; !owner.empty() && !pod.is_deleting()) {
    load.active_by_controller[owner] += step;
    if (load.active_by_controller[owner] == 0) load.active_by_controller.erase(owner);
  }
  if (load.pods == 0) loads_.erase(pod.node);
}

}  // namespace podkeeper::coordinator
