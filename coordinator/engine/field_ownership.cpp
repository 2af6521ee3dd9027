#include "coordinator/engine/field_ownership.h"

#include <fmt/core.h>

#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {
namespace {

using manifests::kLastApplied;

// Kubernetes' names, which kubectl looks for when it moves an object to server-side apply.
constexpr const char* kKubectlManager = "kubectl";
constexpr const char* kClientSideManager = "kubectl-client-side-apply";
constexpr const char* kUntrackedManager = "before-first-apply";
constexpr std::size_t kMostConflictsNamed = 100;

FieldSet last_applied_field() {
  json::value document;
  annotations_in(document)[kLastApplied] = "";
  return manifests::fields_set_by(document, "Pod");
}

// The manifest in the last-applied annotation, with its defaults; or an empty map.
json::value last_applied_to(const StoredObject& live) {
  const json::value written = parse_json(live.annotation(kLastApplied).text()).value_or({});
  if (!written.is_object()) return json::object{};
  const manifests::SourceMap nowhere;
  Diagnostics ignored;
  json::value manifest =
      conform(manifests::Field{written, nowhere, ignored}, manifests::kubernetes_schema(), live.key.kind);
  if (live.kind.fold_write_only != nullptr) live.kind.fold_write_only(manifest.as_object());
  return manifest;
}

FieldSet fields_last_applied(const StoredObject& live) {
  FieldSet fields = ownable(manifests::fields_set_by(last_applied_to(live), live.key.kind), false);
  if (live.annotation(kLastApplied)) fields.add(last_applied_field());
  return fields;
}

// An object that a controller made, or an earlier release stored, has no record of who set what. All of it counts as
// somebody's, so that no apply changes it without a conflict.
ManagedFields assumed_owners(const StoredObject& live) {
  const FieldSet all = manifests::changes_between(json::value(json::object{}), live.document, live.key.kind).set;
  const FieldSet applied = all.common_with(fields_last_applied(live).with_parents());
  FieldSet rest = ownable(all, false);
  rest.remove(applied);
  ManagedFields owners;
  owners.set({{kClientSideManager}, false, "", ownable(applied, false)});
  owners.set({{kUntrackedManager}, false, "", std::move(rest)});
  owners.set({{kUntrackedManager, "status"}, false, "", ownable(all, true)});
  return owners;
}

// The annotation's fields become the manager's, so that it removes those that its manifest no longer has.
void take_over_last_applied(const StoredObject& live, const FieldManager& manager, ManagedFields& owners) {
  if (!owners.fields_of(manager, true).empty()) return;
  const FieldSet applied = fields_last_applied(live);
  for (const char* name : {kClientSideManager, kUntrackedManager}) {
    FieldSet theirs = owners.fields_of({name}, false);
    // The defaults that came with a part of the manifest must not keep that part alive.
    theirs.remove(applied.with_parents());
    owners.set({{name}, false, "", std::move(theirs)});
  }
  owners.set({manager, true, "", applied});
}

// kubectl may change what it applied on the client's side, unless somebody has changed that since.
FieldSet still_as_last_applied(const StoredObject& live) {
  const json::value last = last_applied_to(live);
  const FieldChanges since = manifests::changes_between(last, live.document, live.key.kind);
  FieldSet fields = manifests::fields_set_by(last, live.key.kind);
  fields.remove(since.set);
  fields.remove(since.removed);
  return fields;
}

std::string describe_owner(const Owner& owner, const Kind& kind) {
  std::string text = to_text(json::string{owner.manager.name});
  if (!owner.manager.subresource.empty()) text += " with subresource " + quote(owner.manager.subresource);
  return owner.is_applier ? text : fmt::format("{} using {}", text, kind.api_version);
}

// In Kubernetes' words, which name fields and never their values.
ApiResult<void> check_conflicts(const FieldSet& changed, std::vector<Owner> others, const Kind& kind) {
  std::ranges::sort(others, {}, [](const Owner& owner) { return std::pair{owner.manager.name, !owner.is_applier}; });
  ApiError error{.code = 409, .cause_reason = "FieldManagerConflict"};
  std::size_t count = 0;
  std::vector<std::string> lines;
  for (const Owner& other : others) {
    const std::string who = describe_owner(other, kind);
    for (bool is_first = true; const std::string& path : other.fields.common_with(changed).paths()) {
      if (++count > kMostConflictsNamed) continue;
      if (std::exchange(is_first, false)) lines.push_back("conflicts with " + who + ":");
      lines.push_back("- " + printable(path));
      error.causes.push_back({.field = path, .message = "conflict with " + who});
    }
  }
  if (count == 0) return {};
  const manifests::Diagnostic& first = error.causes.front();
  error.message = fmt::format("Apply failed with {}: {}", counted(count, "conflict"),
                              count == 1 ? first.message + ": " + printable(first.field) : join(lines, "\n"));
  return error;
}

}  // namespace

Merged with_last_applied_as_owner(const StoredObject& object, const FieldManager& manager) {
  Merged converted{object.document, assumed_owners(object)};
  take_over_last_applied(object, manager, converted.owners);
  annotations_in(converted.document).erase(kLastApplied);
  if (annotations_in(converted.document).empty()) object_at(converted.document, "metadata").erase("annotations");
  converted.owners.release(manifests::changes_between(object.document, converted.document, object.key.kind).removed);
  return converted;
}

ApiResult<Merged> merge_applied(const StoredObject* live, json::value configuration, const FieldManager& manager,
                                ApplyMode mode, WallTime now) {
  const ObjectKey key = ObjectKey::of(configuration);
  if (JsonView{configuration}["metadata"]["managedFields"])
    return ApiError{400, "metadata.managedFields must be left out of what is applied"};
  const bool is_status = manager.subresource == "status";
  if (!is_status) configuration.as_object().erase("status");
  if (const std::string item = mode.is_manifest ? "" : manifests::first_repeated_item(configuration, key.kind);
      !item.empty())
    return invalid(key, item.substr(1), "is in its list twice");

  Merged merged;
  if (live != nullptr) merged.owners = live->managed_fields.empty() ? assumed_owners(*live) : ManagedFields::of(*live);
  if (live != nullptr && mode.is_manifest) take_over_last_applied(*live, manager, merged.owners);
  const FieldSet applied_before = merged.owners.fields_of(manager, true);
  merged.owners.set({manager, true});

  const json::value nothing = json::object{};
  const json::value& before = live != nullptr ? live->document : nothing;
  const FieldSet wanted = manifests::fields_set_by(configuration, key.kind);
  FieldSet owned = merged.owners.all_fields();
  owned.add(wanted);
  merged.document = manifests::merge_configuration(before, configuration, key.kind);
  manifests::remove_unowned(merged.document, applied_before, owned, key.kind);
  if (mode.is_manifest) manifests::remove_excluded(merged.document, configuration, key.kind);

  const FieldChanges changes = ownable(manifests::changes_between(before, merged.document, key.kind), is_status);
  // Kubernetes removes such a map even if the configuration has it empty, and its owners keep their entries.
  manifests::remove_emptied_maps(merged.document, changes.removed, mode.is_manifest ? wanted : FieldSet{}, key.kind);
  const bool follows_client_side =
      live != nullptr && manager == FieldManager{kKubectlManager} && live->annotation(kLastApplied);
  if (!mode.force) {
    FieldSet contested = changes.set;
    if (follows_client_side) contested.remove(still_as_last_applied(*live));
    if (const auto free = check_conflicts(contested, merged.owners.owners(), key.traits()); !free) return free.error();
  }
  merged.owners.release(changes.set);
  merged.owners.release(changes.removed);
  merged.owners.set({manager, true, format_rfc3339(now), ownable(wanted, is_status)});
  // So that a later client-side apply starts from this one.
  if (follows_client_side && JsonView{merged.document}["metadata"]["annotations"][kLastApplied]) {
    if (JsonView{configuration}["metadata"]["annotations"]) annotations_in(configuration).erase(kLastApplied);
    annotations_in(merged.document)[kLastApplied] = to_text(configuration) + "\n";
  }
  return merged;
}

}  // namespace podkeeper::coordinator
