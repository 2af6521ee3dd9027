#include "coordinator/engine/apply.h"

#include "base/json_fields.h"
#include "coordinator/engine/admission.h"
#include "coordinator/rules/baseline.h"
#include "manifests/validation/pod_defaults.h"
#include "manifests/values/host_paths.h"

namespace podkeeper::coordinator {
namespace {

using api::Directory;
using manifests::kLastApplied;

constexpr const char* kManifestManager = "podkeeper";

// What one directory has applied, in an entry.
struct SourceRecord {
  JsonView source;
  std::string file = source["file"].string();
  std::string_view file_digest = source["digest"].text();
  std::string_view object_digest = source["objectDigest"].text();  // Release 0.1 stored none.
  bool is_leaving = source["isLeaving"].is_true();
  bool is_restored = source["isRestored"].is_true();
};

// A set's manifest owns each container's default pull policy, so that a change of its image does not leave the old
// default behind. A policy that somebody has chosen is left to its owner.
void spell_out_pull_policies(json::value& manifest, const StoredObject* live) {
  const Kind& kind = ObjectKey::of(manifest).traits();
  boost::system::error_code absent;
  json::value* spec =
      kind.makes_pods() ? manifest.find_pointer("/" + std::string{kind.template_path} + "/spec", absent) : nullptr;
  if (spec != nullptr) manifests::add_pull_policies(*spec, live != nullptr ? pod_in(*live)["spec"] : JsonView{});
}

// An event that is repeated word for word is not written again.
void warn_about(Writer& writer, const ObjectKey& key, const std::string& reason, const std::string& message) {
  const StoredObject* object = writer.cluster().find(key);
  writer.record(key, object != nullptr ? object->uid : "", {writer.now().wall, true, reason, message},
                "manifest-directory", 1);
}

void remove_or_warn(Writer& writer, const ObjectKey& key) {
  const StoredObject* object = writer.cluster().find(key);
  if (object == nullptr) return;
  if (const auto removed = writer.remove(*object, {}); !removed)
    warn_about(writer, key, "FailedDelete", removed.error().message);
}

// Pods that were made at the last shutdown, and wait for the node, must not start with the file's old template.
void remove_unplaced_pods(Writer& writer, const ObjectKey& owner) {
  std::vector<ObjectKey> unplaced;
  for (const Pod* pod : writer.cluster().dependents<Pod>(writer.cluster().find(owner)->uid)) {
    if (!pod->is_placed) unplaced.push_back(pod->key);
  }
  for (const ObjectKey& pod : unplaced) remove_or_warn(writer, pod);
}

// The Job is being stopped for an edit, so if that is undone, its old version is yet to run.
void forget_run(Writer& writer, const ObjectKey& key) {
  json::value entry = writer.cluster().find({kEntryKind, "", key.describe()})->document;
  for (auto& record : object_at(entry, "sources")) record.value().as_object().erase("objectDigest");
  writer.put(std::move(entry));
}

ApiResult<Applied> apply_declared(Writer& writer, const json::value& document, bool is_ours) {
  const ObjectKey key = ObjectKey::of(document);
  const Kind& kind = key.traits();
  // A directory's pods need no Namespace to be declared, so its other objects need none either.
  if (!key.ns.empty() && writer.cluster().find_namespace(key.ns) == nullptr) {
    auto made = apply_manifest(writer, new_document({"Namespace", "", key.ns}));
    if (!made) return made;
  }
  auto applied = apply_manifest(writer, document);
  if (applied && applied->outcome == "configured") remove_unplaced_pods(writer, key);
  // A node applies any edit to its own kinds, even to an immutable field, so the cluster's copy is replaced to match.
  // And a Job whose work has been edited is a new Job.
  const bool is_replaceable = kind.use == manifests::Use::kOnNode || kind.runs_once;
  if (applied || !is_ours || applied.error().code != 422 || !is_replaceable) return applied;
  // The old version is given up only if it is all that stands in the way of the new one.
  if (const auto trial = writer.create(document, kind, true); trial || trial.error().code != 409) return applied;
  if (kind.runs_once) forget_run(writer, key);
  const StoredObject& old = *writer.cluster().find(key);
  if (std::ranges::none_of(writer.cluster().dependents<Pod>(old.uid), &Pod::may_have_processes)) {
    writer.erase(key);
  } else if (const auto removed = writer.remove(old, {.finalizer = kForegroundFinalizer}); !removed) {
    return removed.error();
  } else {
    return conflict(key, "its new version is made when the pods of the old one have stopped");
  }
  return apply_manifest(writer, document);
}

bool is_own(std::string_view node_uid, const DirectorySource& source, const Cluster& cluster) {
  const StoredObject* node = cluster.find_uid(node_uid);
  return node_uid == source.node_uid ||
         (source.is_beside_sqlite && (node == nullptr || !node->annotation(kMachineAnnotation)));
}

SourceRecord own_record(JsonView entry, const DirectorySource& source, const Cluster& cluster) {
  for (const auto& [node_uid, record] : entry["sources"].entries()) {
    if (is_own(node_uid, source, cluster)) return {record};
  }
  return {};
}

// The records of deleted nodes go too, but only here: the loss of a machine removes no object by itself.
json::value without_own_records(const StoredObject& entry, const DirectorySource& source, const Cluster& cluster) {
  json::value rest = entry.document;
  for (const auto& [node_uid, record] : entry["sources"].entries()) {
    if (is_own(node_uid, source, cluster) || cluster.find_uid(node_uid) == nullptr)
      object_at(rest, "sources").erase(node_uid);
  }
  return rest;
}

void drop_source(Writer& writer, const StoredObject& entry, const DirectorySource& source) {
  const Cluster& cluster = writer.cluster();
  json::value rest = without_own_records(entry, source, cluster);
  if (!object_at(rest, "sources").empty()) return writer.put(std::move(rest));
  const ObjectKey entry_key = entry.key;
  const auto key = from_json<ObjectKey>(entry["object"]);
  if (!key.traits().outlives_its_file) remove_or_warn(writer, key);
  writer.erase(entry_key);
}

struct FileDigests {
  std::string whole;
  // An upgrade may begin to store a kind that was skipped. That is no edit, and must not apply the rest of the file.
  std::string without_new_stored;
};

std::map<std::string, FileDigests> digests_of(const Directory& directory, const std::set<ObjectKey>& leaving,
                                              const Cluster& cluster) {
  std::map<std::string, FileDigests> digests;
  for (const auto& [file, document] : directory.objects) {
    const ObjectKey key = ObjectKey::of(document);
    if (leaving.contains(key)) continue;
    const std::string text = to_text(document);
    auto& [whole, without_new_stored] = digests[file];
    whole = short_hash(whole.append(text));
    if (key.traits().use != manifests::Use::kStored || cluster.find({kEntryKind, "", key.describe()}) != nullptr)
      without_new_stored = short_hash(without_new_stored.append(text));
  }
  return digests;
}

// An object is applied when it has been edited, so that a scale outlasts a move to another file or a short absence.
// One that was deleted through the API is made again when anything in its file changes, or when the file comes back.
bool needs_applying(const SourceRecord& last, const SourceRecord& record, const FileDigests& digests, bool exists) {
  const bool is_same_file = last.file_digest == digests.whole || last.file_digest == digests.without_new_stored;
  if (!exists) return !is_same_file || last.is_leaving;
  return last.object_digest.empty() ? !is_same_file : last.object_digest != record.object_digest;
}

// A Job that has been cleared away is not run again for an edit to its neighbour, or for another machine's directory.
bool has_had_its_run(const StoredObject& entry, const SourceRecord& record) {
  return std::ranges::any_of(entry["sources"].entries(), [&](const auto& source) {
    return SourceRecord{source.second}.object_digest == record.object_digest;
  });
}

ApiResult<void> take_declared(Writer& writer, const DirectorySource& source, const json::value& document,
                              const json::value& record, const FileDigests& digests) {
  const Cluster& cluster = writer.cluster();
  const ObjectKey key = ObjectKey::of(document);
  const StoredObjectPtr known = cluster.share({kEntryKind, "", key.describe()});
  if (!known || (key.traits().runs_once ? !has_had_its_run(*known, {record})
                                        : needs_applying(own_record(known->document, source, cluster), {record},
                                                         digests, cluster.find(key) != nullptr))) {
    const auto applied = apply_declared(writer, document, known != nullptr);
    if (!applied) return applied.error();
    for (const manifests::Diagnostic& warning : applied->warnings)
      warn_about(writer, key, "AppliedWithWarning", warning.field + ": " + warning.message);
  }
  json::value entry =
      known ? without_own_records(*known, source, cluster)
            : json::value{{"kind", kEntryKind}, {"metadata", {{"name", key.describe()}}}, {"object", to_json(key)}};
  object_at(entry, "sources")[source.node_uid] = record;
  if (key.traits().runs_once) entry.as_object()["task"] = document;
  writer.put(std::move(entry));
  return {};
}

// A set that is renamed must not run beside its old self, on the same files, for as long as the removal is pending.
std::string reason_to_wait(JsonView set, const Directory& directory, const std::set<ObjectKey>& leaving) {
  for (const auto& [file, other] : directory.objects) {
    if (!leaving.contains(ObjectKey::of(other))) continue;
    const std::string path = manifests::common_host_path(set["spec"]["template"], JsonView{other}["spec"]["template"]);
    if (!path.empty())
      return ObjectKey::of(set).describe() + " waits for the removal of " + ObjectKey::of(other).describe() +
             ", which writes to the hostPath " + quote(path) + " too";
  }
  return "";
}

void mark_leaving(Writer& writer, const DirectorySource& source, const ObjectKey& key) {
  const Cluster& cluster = writer.cluster();
  const StoredObjectPtr known = cluster.share({kEntryKind, "", key.describe()});
  const SourceRecord last = known ? own_record(known->document, source, cluster) : SourceRecord{};
  if (!last.source || last.is_leaving) return;
  json::value entry = without_own_records(*known, source, cluster);
  json::object& sources = object_at(entry, "sources");
  if (sources.empty() && !key.traits().outlives_its_file)
    warn_about(writer, key, "ManifestMissing", last.file + " no longer declares it, so its removal is pending");
  json::object record = last.source.value().as_object();
  // The agent had the file, and has seen it go, so it is not missing because of a restore.
  record.erase("isRestored");
  record["isLeaving"] = true;
  sources[source.node_uid] = std::move(record);
  writer.put(std::move(entry));
}

void take_undeclared(Writer& writer, const StoredObject& entry, const DirectorySource& source,
                     const Directory& directory) {
  const SourceRecord record = own_record(entry.document, source, writer.cluster());
  const bool is_surely_gone = directory.is_complete && std::ranges::count(directory.broken_files, record.file) == 0;
  if (!record.source || (!record.is_leaving && !is_surely_gone)) return;
  if (!record.is_restored) return drop_source(writer, entry, source);
  if (const auto key = from_json<ObjectKey>(entry["object"]); writer.cluster().find(key) != nullptr)
    warn_about(writer, key, "ManifestMissing",
               "It was restored from a backup, and " + record.file + " was not. Put that back, or delete this");
}

}  // namespace

ApiResult<Applied> apply_manifest(Writer& writer, json::value manifest) {
  const ObjectKey key = ObjectKey::of(manifest);
  const Kind* kind = manifests::find_kind(key.kind);
  if (kind == nullptr || kind->is_read_only()) return ApiError{400, "the kind " + quote(key.kind) + " is not served"};
  if (kind->fold_write_only != nullptr) kind->fold_write_only(manifest.as_object());
  if (JsonView{manifest}["metadata"]["annotations"]) annotations_in(manifest).erase(kLastApplied);
  object_at(manifest, "metadata").erase("managedFields");

  const StoredObjectPtr live = writer.cluster().share(key);
  if (live && live->is_deleting()) return conflict(key, "it is being deleted; apply it again when it is gone");
  spell_out_pull_policies(manifest, live.get());
  const auto applied =
      writer.as_manager({kManifestManager}).apply(std::move(manifest), {.force = true, .is_manifest = true});
  if (!applied) return applied.error();
  Diagnostics warnings = warnings_beyond(applied->document, *kind, applied->warnings);
  if (!live) return Applied{"created", std::move(warnings)};
  // A change of owners alone is no change to the object.
  const Change change{live, writer.cluster().share(key)};
  return Applied{change.is_essential() ? "configured" : "unchanged", std::move(warnings)};
}

void convert_last_applied(Writer& writer) {
  std::vector<StoredObjectPtr> applied;
  for (const auto& [key, object] : writer.cluster().all()) {
    // kubectl ends its own with a newline.
    if (object->managed_fields.empty() && object->annotation(kLastApplied).text().ends_with('}'))
      applied.push_back(object);
  }
  for (const StoredObjectPtr& object : applied)
    writer.put_with_owners(with_last_applied_as_owner(*object, {kManifestManager}));
}

std::vector<api::Problem> apply_directory(Writer& writer, const DirectorySource& source, const Directory& directory) {
  const std::set<ObjectKey> leaving{directory.leaving.begin(), directory.leaving.end()};
  std::map<std::string, FileDigests> digests = digests_of(directory, leaving, writer.cluster());

  std::vector<api::Problem> problems;
  std::set<std::string> declared;
  for (const Kind& kind : manifests::all_kinds()) {
    for (const auto& [file, document] : directory.objects) {
      if (JsonView{document}["kind"].text() != kind.name) continue;
      const ObjectKey key = ObjectKey::of(document);
      declared.insert(key.describe());
      if (leaving.contains(key)) {
        mark_leaving(writer, source, key);
        continue;
      }
      const bool is_new = !leaving.empty() && writer.cluster().find(key) == nullptr;
      if (std::string wait = is_new ? reason_to_wait(document, directory, leaving) : ""; !wait.empty()) {
        problems.push_back({key, std::move(wait)});
        continue;
      }
      const json::value record{
          {"file", file}, {"digest", digests[file].whole}, {"objectDigest", short_hash(to_text(document))}};
      if (const auto taken = take_declared(writer, source, document, record, digests[file]); !taken) {
        problems.push_back({key, taken.error().message});
        warn_about(writer, key, "FailedApply", file + ": " + taken.error().message);
      }
    }
  }
  for (const StoredObject* entry : writer.cluster().list(kEntryKind)) {
    if (!declared.contains(entry->key.name)) take_undeclared(writer, *entry, source, directory);
  }
  return problems;
}

void detach_from_directories(json::value& document) {
  if (ObjectKey::of(document).kind != kEntryKind) return;
  for (auto& record : object_at(document, "sources")) record.value().as_object()["isRestored"] = true;
}

}  // namespace podkeeper::coordinator
