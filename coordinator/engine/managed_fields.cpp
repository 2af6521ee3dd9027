#include "coordinator/engine/managed_fields.h"

namespace podkeeper::coordinator {
namespace {

// Kubernetes' limit, beyond which the oldest are merged.
constexpr std::ptrdiff_t kMostUpdaters = 10;

Result<Owner> parse_owner(JsonView entry) {
  const std::string_view operation = entry["operation"].text();
  Owner owner{{entry["manager"].string(), entry["subresource"].string()}, operation == "Apply", entry["time"].string()};
  if (operation != "Apply" && operation != "Update") return Error{"operation must be Apply or Update"};
  if (entry["fieldsType"].text() != "FieldsV1") return Error{"fieldsType must be FieldsV1"};
  if (!owner.time.empty() && !parse_rfc3339(owner.time)) return Error{"time must be like 2026-01-02T15:04:05Z"};
  for (const std::string& name : {owner.manager.name, owner.manager.subresource}) {
    if (!is_manager_name(name)) return Error{"manager and subresource must be at most 128 printable characters"};
  }
  auto fields = FieldSet::from_fields_v1(entry["fieldsV1"]);
  if (!fields) return Error{"fieldsV1: " + fields.error().message};
  owner.fields = std::move(*fields);
  return owner;
}

auto is_entry_of(const FieldManager& manager, bool is_applier) {
  return
      [&manager, is_applier](const Owner& owner) { return owner.manager == manager && owner.is_applier == is_applier; };
}

auto place_in_list(const Owner& owner) {
  return std::tuple<bool, const std::string&, const FieldManager&>{!owner.is_applier, owner.time, owner.manager};
}

}  // namespace

ManagedFields ManagedFields::of(const StoredObject& object) {
  if (object.managed_fields.empty()) return {};
  return parse(parse_json(object.managed_fields).value_or({})).value_or({});
}

Result<ManagedFields> ManagedFields::parse(JsonView entries) {
  if (!entries.value().is_array()) return Error{"must be a list"};
  // A stored object may have reached the limit before its updaters came.
  if (entries.items().size() > kMostOwners + kMostUpdaters) return Error{"has more than the limit of 1000 entries"};
  ManagedFields managed;
  // This is how a client clears them.
  if (entries.items().size() == 1 && entries.items().front().value() == json::object{}) return managed;
  for (std::size_t index = 0; const JsonView entry : entries.items()) {
    auto owner = parse_owner(entry);
    if (!owner) return Error{"entry " + std::to_string(index) + ": " + owner.error().message};
    managed.set(std::move(*owner));
    ++index;
  }
  return managed;
}

std::string ManagedFields::text(const Kind& kind) const {
  json::array entries;
  for (const Owner& owner : owners_) {
    json::object entry{{"manager", owner.manager.name},
                       {"operation", owner.is_applier ? "Apply" : "Update"},
                       {"apiVersion", kind.api_version}};
    if (!owner.time.empty()) entry["time"] = owner.time;
    entry["fieldsType"] = "FieldsV1";
    entry["fieldsV1"] = owner.fields.to_fields_v1();
    if (!owner.manager.subresource.empty()) entry["subresource"] = owner.manager.subresource;
    entries.push_back(std::move(entry));
  }
  return entries.empty() ? "" : to_text(std::move(entries));
}

bool ManagedFields::differs_only_in_times(const ManagedFields& other) const {
  return owners_.size() == other.owners_.size() && std::ranges::all_of(owners_, [&](const Owner& owner) {
           return other.fields_of(owner.manager, owner.is_applier) == owner.fields;
         });
}

FieldSet ManagedFields::fields_of(const FieldManager& manager, bool is_applier) const {
  const auto found = std::ranges::find_if(owners_, is_entry_of(manager, is_applier));
  return found == owners_.end() ? FieldSet{} : found->fields;
}

FieldSet ManagedFields::all_fields() const {
  FieldSet all;
  for (const Owner& owner : owners_) all.add(owner.fields);
  return all;
}

void ManagedFields::set(Owner owner) {
  std::erase_if(owners_, is_entry_of(owner.manager, owner.is_applier));
  if (owner.fields.empty()) return;
  const auto place = std::ranges::upper_bound(owners_, place_in_list(owner), {}, place_in_list);
  owners_.insert(place, std::move(owner));
}

void ManagedFields::release(const FieldSet& fields) {
  for (Owner& owner : owners_) owner.fields.remove(fields);
  std::erase_if(owners_, [](const Owner& owner) { return owner.fields.empty(); });
}

void ManagedFields::record_update(const FieldManager& manager, const FieldChanges& changes, WallTime now) {
  release(changes.removed);
  if (changes.set.empty()) return;
  release(changes.set);
  FieldSet fields = fields_of(manager, false);
  fields.add(changes.set);
  set({manager, false, format_rfc3339(now), std::move(fields)});
  merge_oldest_updates();
}

void ManagedFields::merge_oldest_updates() {
  const FieldManager ancient{"ancient-changes"};
  while (std::ranges::count(owners_, false, &Owner::is_applier) > kMostUpdaters) {
    const auto oldest = std::ranges::find_if(
        owners_, [&](const Owner& owner) { return !owner.is_applier && owner.manager != ancient; });
    Owner merged{ancient, false, oldest->time, fields_of(ancient, false)};
    merged.fields.add(oldest->fields);
    owners_.erase(oldest);
    set(std::move(merged));
  }
}

FieldSet ownable(FieldSet fields, bool is_status) {
  FieldSet kept;
  FieldSet status = fields.take_at("f:status");
  if (is_status) {
    status.remove(FieldSet::itself());
    kept.add_at("f:status", std::move(status));
    return kept;
  }
  FieldSet metadata = fields.take_at("f:metadata");
  for (const char* step : {"f:annotations", "f:finalizers", "f:generateName", "f:labels", "f:ownerReferences"})
    kept.add_at(step, metadata.take_at(step));
  fields.take_at("f:apiVersion");
  fields.take_at("f:kind");
  fields.add_at("f:metadata", std::move(kept));
  return fields;
}

FieldChanges ownable(FieldChanges changes, bool is_status) {
  return {ownable(std::move(changes.set), is_status), ownable(std::move(changes.removed), is_status)};
}

}  // namespace podkeeper::coordinator
