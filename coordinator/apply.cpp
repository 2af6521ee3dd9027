#include "coordinator/apply.h"

#include "base/json_fields.h"
#include "coordinator/admission.h"
#include "coordinator/node_health.h"
#include "manifests/patch.h"

namespace podkeeper::coordinator {
namespace {

using manifests::kLastApplied;

// What the directories have applied, by the uid of each one's node. The API does not serve this kind.
constexpr const char* kEntryKind = "DirectoryEntry";

// Only its keys are needed, and its values may be large or secret.
std::string record_of(json::value manifest) {
  for (const char* field : {"data", "binaryData"}) {
    if (!JsonView{manifest}[field]) continue;
    for (auto& entry : object_at(manifest, field)) entry.value() = "";
  }
  return to_text(manifest);
}

// What others have added to a map stays, even when the manifest no longer has the map.
void remove_dropped(json::object& live, JsonView last, JsonView manifest) {
  for (const auto& [field, was] : last.entries()) {
    json::object* map = was.value().is_object() && live.contains(field) ? live[field].if_object() : nullptr;
    if (map != nullptr) remove_dropped(*map, was, manifest[field]);
    if (!manifest[field] && (map == nullptr || map->empty() || (field != "labels" && field != "annotations")))
      live.erase(field);
  }
}

bool outlives_its_file(const ObjectKey& key) {
  return key.kind == "Namespace" || key.kind.starts_with("PersistentVolume");
}

Answer<Applied> apply_declared(Registry& registry, const json::value& document, bool is_ours) {
  const ObjectKey key = ObjectKey::of(document);
  // A node's own pods need no namespace to be declared, so nor does anything beside them.
  if (!key.space.empty() && registry.cluster().find({"Namespace", "", key.space}) == nullptr)
    std::ignore =
        apply_manifest(registry, {{"apiVersion", "v1"}, {"kind", "Namespace"}, {"metadata", {{"name", key.space}}}});
  auto applied = apply_manifest(registry, document);
  // Pods that were made at the last shutdown, and wait for the node, must not start as the file used to be.
  if (applied && applied->outcome == "configured") {
    for (const Item* pod : registry.cluster().dependents(registry.cluster().find(key)->uid, "Pod")) {
      if (!pod->is_placed) std::ignore = registry.remove(*pod, {});
    }
  }
  // A node follows any edit to these kinds, and the cluster must not be left with another value.
  if (applied || !is_ours || applied.error().code != 422 ||
      manifests::find_kind(key.kind)->use != manifests::Use::kOnNode)
    return applied;
  if (has_errors(check_object(document, *manifests::find_kind(key.kind)).warnings)) return applied;
  registry.erase(key);
  return apply_manifest(registry, document);
}

bool is_own(std::string_view node_uid, const DirectorySource& source, const Cluster& cluster) {
  const Item* node = cluster.find_uid(node_uid);
  return node_uid == source.node_uid ||
         (source.is_beside_sqlite && (node == nullptr || !node->annotation(kMachineAnnotation)));
}

JsonView own_record(JsonView entry, const DirectorySource& source, const Cluster& cluster) {
  for (const auto& [node_uid, record] : entry["sources"].entries()) {
    if (is_own(node_uid, source, cluster)) return record;
  }
  return {};
}

// Those of deleted nodes go too, but only here: the loss of a machine removes nothing by itself.
json::value without_own_records(const Item& entry, const DirectorySource& source, const Cluster& cluster) {
  json::value rest = entry.document;
  for (const auto& [node_uid, record] : entry["sources"].entries()) {
    if (is_own(node_uid, source, cluster) || cluster.find_uid(node_uid) == nullptr)
      object_at(rest, "sources").erase(node_uid);
  }
  return rest;
}

void withdraw(Registry& registry, const Item& entry, const DirectorySource& source) {
  const Cluster& cluster = registry.cluster();
  json::value rest = without_own_records(entry, source, cluster);
  if (!object_at(rest, "sources").empty()) return void(registry.put(std::move(rest)));
  const Item* object = cluster.find(from_json<ObjectKey>(entry["object"]));
  if (object != nullptr && !outlives_its_file(object->key)) std::ignore = registry.remove(*object, {});
  registry.erase(ObjectKey{entry.key});
}

}  // namespace

Answer<Applied> apply_manifest(Registry& registry, json::value manifest) {
  const ObjectKey key = ObjectKey::of(manifest);
  const manifests::Kind* kind = manifests::find_kind(key.kind);
  if (kind == nullptr || kind->is_read_only()) return Refusal{400, "the kind " + quote(key.kind) + " is not served"};
  if (key.kind == "Secret") fold_string_data(manifest.as_object());
  object_at(object_at(manifest, "metadata"), "annotations").erase(kLastApplied);
  const std::string record = record_of(manifest);
  object_at(object_at(manifest, "metadata"), "annotations")[kLastApplied] = record;

  const std::int64_t revision = registry.revision();
  const Item* live = registry.cluster().find(key);
  if (live == nullptr) {
    const auto created = registry.create(std::move(manifest), *kind);
    if (!created) return created.error();
    return Applied{"created", warnings_beyond(created->document, *kind, created->warnings)};
  }
  if (live->is_deleting()) return conflict(key, "it is being deleted; apply it again when it is gone");
  json::value merged = live->document;
  remove_dropped(merged.as_object(), parse_json(live->annotation(kLastApplied).text()).value_or({}), manifest);
  const auto updated = registry.update(*live, manifests::merge_patch(std::move(merged), manifest));
  if (!updated) return updated.error();
  return Applied{registry.revision() == revision ? "unchanged" : "configured",
                 warnings_beyond(updated->document, *kind, updated->warnings)};
}

std::vector<api::Problem> apply_directory(Registry& registry, const DirectorySource& source,
                                          const api::Directory& directory) {
  const Cluster& cluster = registry.cluster();
  std::map<std::string, std::string> digests;
  for (const auto& [file, document] : directory.objects) digests[file] = short_hash(digests[file] + to_text(document));

  std::vector<api::Problem> problems;
  std::set<std::string> declared;
  for (const manifests::Kind& kind : manifests::all_kinds()) {
    for (const auto& [file, document] : directory.objects) {
      if (JsonView{document}["kind"].text() != kind.name) continue;
      const ObjectKey key = ObjectKey::of(document);
      declared.insert(key.describe());
      const Item* known = cluster.find({kEntryKind, "", key.describe()});
      json::value entry =
          known != nullptr
              ? without_own_records(*known, source, cluster)
              : json::value{{"kind", kEntryKind}, {"metadata", {{"name", key.describe()}}}, {"object", to_json(key)}};
      if (known == nullptr || own_record(known->document, source, cluster)["digest"].text() != digests[file]) {
        if (const auto applied = apply_declared(registry, document, known != nullptr); !applied) {
          problems.push_back({key, applied.error().message});
          continue;
        }
      }
      object_at(entry, "sources")[source.node_uid] = {{"file", file}, {"digest", digests[file]}};
      registry.put(std::move(entry));
    }
  }
  for (const Item* entry : cluster.list(kEntryKind)) {
    const JsonView record = own_record(entry->document, source, cluster);
    if (record && !record["isRestored"] && !declared.contains(entry->key.name) &&
        std::ranges::count(directory.broken_files, record["file"].text()) == 0)
      withdraw(registry, *entry, source);
  }
  return problems;
}

void detach_from_directories(json::value& document) {
  if (ObjectKey::of(document).kind != kEntryKind) return;
  for (auto& record : object_at(document, "sources")) record.value().as_object()["isRestored"] = true;
}

}  // namespace podkeeper::coordinator
