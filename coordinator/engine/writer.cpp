#include "coordinator/engine/writer.h"

#include "coordinator/engine/admission.h"
#include "coordinator/kinds/all.h"
#include "coordinator/rights/privileges.h"
#include "manifests/schema/patch.h"

namespace podkeeper::coordinator {
namespace {

using manifests::Object;

constexpr const char* kSource = "coordinator";
constexpr std::size_t kMostEvents = 5000;
constexpr std::size_t kLargestManagedFields = 3U << 20U;
constexpr std::size_t kLongestEventMessage = 2048;

bool is_released(JsonView document) {
  const JsonView metadata = document["metadata"];
  return metadata["deletionTimestamp"] && metadata["deletionGracePeriodSeconds"].integer() == 0 &&
         metadata["finalizers"].items().empty() && document["spec"]["finalizers"].items().empty();
}

ApiResult<void> check_preconditions(const StoredObject& old, JsonView written) {
  const std::string_view uid = written["metadata"]["uid"].text();
  const std::string_view version = written["metadata"]["resourceVersion"].text();
  if (!uid.empty() && uid != old.uid) return conflict(old.key, "it has been deleted and made again since");
  if (version.empty() || version == old.metadata()["resourceVersion"].text()) return {};
  return conflict(old.key,
                  "the object has been modified; please apply your changes to the latest version and try again");
}

std::string kept_message(const api::Event& event) { return repair_utf8(event.message.substr(0, kLongestEventMessage)); }

ObjectKey event_key(const ObjectKey& about, const std::string& uid, const api::Event& event,
                    const std::string& source) {
  return {"Event", about.ns.empty() ? "default" : about.ns,
          about.name.substr(0, 200) + "." + short_hash(uid + source + event.reason + kept_message(event))};
}

// What the client has written in the place of the owners, or else the object's own.
ApiResult<ManagedFields> owners_in(json::value& written, const StoredObject* old, const FieldManager& manager) {
  const json::value given = take_managed_fields(written);
  if (given.is_null() || !manager.subresource.empty())
    return old != nullptr ? ManagedFields::of(*old) : ManagedFields{};
  auto owners = ManagedFields::parse(given);
  if (!owners) return invalid(ObjectKey::of(written), "metadata.managedFields", owners.error().message);
  return std::move(*owners);
}

// As in Kubernetes, a client owns what it has written, with the defaults of that, whatever admission adds or drops.
FieldChanges changes_by_client(JsonView before, const json::value& written, const Kind& kind) {
  json::value meant = manifests::renormalize(written);
  if (kind.complete_stored != nullptr) kind.complete_stored(meant.as_object());
  return ownable(manifests::changes_between(before, meant, kind.name), false);
}

}  // namespace

Writer Writer::as_manager(FieldManager manager) const {
  Writer writer = *this;
  writer.manager_ = std::move(manager);
  writer.tracks_new_objects_ = true;
  return writer;
}

ApiResult<Object> Writer::admit_new(json::value written, const Kind& kind) {
  ObjectKey key = ObjectKey::of(written);
  if (const auto prefix = JsonView{written}["metadata"]["generateName"].string(); key.name.empty() && !prefix.empty())
    object_at(written, "metadata")["name"] = registry_.new_name({key.kind, key.ns, prefix});
  const std::string name = ObjectKey::of(written).name;
  auto admitted = admit(std::move(written), kind, nullptr, user_, registry_.view(), registry_.new_uid());
  if (!admitted) {
    // Without the random part, every attempt fails in the same words.
    ApiError refusal = admitted.error();
    const auto place = name != key.name ? refusal.message.find(name) : std::string::npos;
    if (place != std::string::npos)
      refusal.message.erase(place + name.size() - Registry::kRandomLetters, Registry::kRandomLetters);
    return refusal;
  }
  if (key = admitted->key(); cluster().find(key) != nullptr) return already_exists(key);
  return admitted;
}

ApiResult<Object> Writer::admit_next(const StoredObject& old, json::value written, bool is_apply) {
  if (const auto met = check_preconditions(old, written); !met) return met.error();
  if (ObjectKey::of(written) != old.key)
    return ApiError{400, "the kind, namespace and name of an object cannot be changed"};
  const auto finalizers = JsonView{written}["metadata"]["finalizers"].strings();
  if (old.is_deleting() && !std::ranges::all_of(finalizers, [&](const auto& name) { return old.has_finalizer(name); }))
    return invalid(old.key, "metadata.finalizers", "cannot be added to, since the object is being deleted");
  json::value completed = old.document;
  if (old.kind.complete_stored != nullptr) old.kind.complete_stored(completed.as_object());
  if (JsonView{completed}["spec"].value() == old.spec().value())
    return admit(std::move(written), old.kind, &old, user_, registry_.view());
  // An earlier release stored it without some of today's defaults. To get them is no change, not even to a fixed field,
  // and it gets them only with a change to its spec.
  const StoredObjectPtr same = make_object(std::move(completed), old.stored_at);
  const bool may_keep_spec = is_apply || JsonView{written}["spec"].value() == old.spec().value();
  auto admitted = admit(std::move(written), old.kind, same.get(), user_, registry_.view());
  if (admitted && may_keep_spec && JsonView{admitted->document}["spec"].value() == same->spec().value())
    admitted->document.as_object()["spec"] = old.spec().value();
  return admitted;
}

ApiResult<Object> Writer::store_admitted(Object object, const ManagedFields& owners, bool dry_run) {
  const StoredObject* old = cluster().find(object.key());
  const bool is_unchanged =
      old != nullptr && old->document == object.document && owners.differs_only_in_times(ManagedFields::of(*old));
  const std::string managed_fields = is_unchanged ? old->managed_fields : owners.text(object.key().traits());
  if (managed_fields.size() > kLargestManagedFields || owners.owners().size() > ManagedFields::kMostOwners)
    return ApiError{413, "the object's managedFields are beyond the limit of 3 MiB and 1000 entries"};
  if (!is_valid_utf8(managed_fields)) return ApiError{400, "the object's managedFields hold text that is not UTF-8"};
  object.document = with_managed_fields(store(std::move(object.document), managed_fields, dry_run), managed_fields);
  return object;
}

ApiResult<Object> Writer::create(json::value written, const Kind& kind, bool dry_run) {
  auto owners = owners_in(written, nullptr, manager_);
  if (!owners) return owners.error();
  const json::value meant = tracks_new_objects_ ? written : json::value{};
  auto admitted = admit_new(std::move(written), kind);
  if (!admitted) return admitted;
  if (tracks_new_objects_) {
    const json::value nothing = manifests::skeleton_of(admitted->document, kind.name);
    owners->record_update(manager_, changes_by_client(nothing, meant, kind), now().wall);
  }
  return store_admitted(std::move(*admitted), *owners, dry_run);
}

ApiResult<std::string> Writer::add(json::value written) {
  const Kind& kind = ObjectKey::of(written).traits();
  auto admitted = admit_new(std::move(written), kind);
  if (!admitted) return admitted.error();
  std::string name = admitted->key().name;
  put(std::move(admitted->document));
  return name;
}

ApiResult<Object> Writer::update(const StoredObject& old, json::value written, bool dry_run) {
  auto owners = owners_in(written, &old, manager_);
  auto admitted = owners ? admit_next(old, written, false) : owners.error();
  if (!admitted) return admitted;
  if (!owners->empty()) owners->record_update(manager_, changes_by_client(old.document, written, old.kind), now().wall);
  return store_admitted(std::move(*admitted), *owners, dry_run);
}

ApiResult<Object> Writer::update_status(const StoredObject& old, JsonView written, bool dry_run) {
  if (const auto met = check_preconditions(old, written); !met) return met.error();
  auto admitted = admit_status(written, old);
  if (!admitted) return admitted.error();
  const std::string managed_fields = owners_after(&old, *admitted);
  return Object{with_managed_fields(store(std::move(*admitted), managed_fields, dry_run), managed_fields)};
}

ApiResult<Object> Writer::apply(json::value configuration, ApplyMode mode, bool dry_run) {
  const ObjectKey key = ObjectKey::of(configuration);
  const StoredObject* old = cluster().find(key);
  if (old == nullptr && !manager_.subresource.empty()) return not_found(key);
  if (old == nullptr && !JsonView{configuration}["metadata"]["uid"].text().empty())
    return conflict(key, "it has been deleted, and what is applied names its uid");
  auto merged = merge_applied(old, std::move(configuration), manager_, mode, now().wall);
  if (!merged) return merged.error();
  if (manager_.subresource == "status") {
    const auto met = check_preconditions(*old, merged->document);
    auto admitted = met ? admit_status(merged->document, *old) : met.error();
    return admitted ? store_admitted({std::move(*admitted)}, merged->owners, dry_run) : admitted.error();
  }
  auto admitted = old == nullptr ? admit_new(std::move(merged->document), key.traits())
                                 : admit_next(*old, std::move(merged->document), true);
  return admitted ? store_admitted(std::move(*admitted), merged->owners, dry_run) : admitted;
}

ApiResult<json::value> Writer::remove(const StoredObject& object, const Deletion& deletion) {
  if (const auto allowed = check_privileged_deletion(user_, object, cluster()); !allowed) return allowed.error();
  if (const auto allowed = admit_deletion(object, cluster()); !allowed) return allowed.error();
  json::value document = object.document;
  const auto begin_deletion = handler_for(object.key.kind).begin_deletion;
  const std::int64_t grace = begin_deletion != nullptr ? begin_deletion(document, object, deletion.grace) : 0;
  json::object& metadata = object_at(document, "metadata");
  // A later deletion can still spare the dependents.
  if (!deletion.finalizer.empty() && (!object.is_deleting() || deletion.finalizer == kOrphanFinalizer) &&
      !object.has_finalizer(deletion.finalizer))
    array_at(metadata, "finalizers").emplace_back(deletion.finalizer);
  // A later deletion can only shorten the grace, which still counts from the first.
  if (const auto earlier = object.deletion_grace(); !earlier || grace < *earlier) {
    const WallTime began =
        parse_rfc3339(object.metadata()["deletionTimestamp"].text()).value_or(now().wall) - earlier.value_or(0) * 1s;
    metadata["deletionTimestamp"] = format_rfc3339(began + grace * 1s);
    metadata["deletionGracePeriodSeconds"] = grace;
  }
  const std::string managed_fields = object.managed_fields;
  return with_managed_fields(store(std::move(document), managed_fields, deletion.dry_run), managed_fields);
}

std::string Writer::owners_after(const StoredObject* old, JsonView document) const {
  if (old == nullptr || old->managed_fields.empty()) return "";
  if (old->document == document.value()) return old->managed_fields;
  ManagedFields owners = ManagedFields::of(*old);
  const FieldChanges changes = manifests::changes_between(old->document, document, old->key.kind);
  owners.record_update({manager_.name}, ownable(changes, false), now().wall);
  owners.record_update({manager_.name, "status"}, ownable(changes, true), now().wall);
  return owners.text(old->kind);
}

void Writer::put(json::value document) {
  const std::string managed_fields = owners_after(cluster().find(ObjectKey::of(document)), document);
  if (stamp(document, managed_fields, false)) commit(std::move(document), managed_fields);
}

void Writer::put_with_owners(Merged object) {
  const std::string managed_fields = object.owners.text(ObjectKey::of(object.document).traits());
  store(std::move(object.document), managed_fields, false);
}

json::value Writer::store(json::value document, const std::string& managed_fields, bool dry_run) {
  if (stamp(document, managed_fields, dry_run)) commit(document, managed_fields);
  return document;
}

bool Writer::stamp(json::value& document, const std::string& managed_fields, bool dry_run) {
  const StoredObject* old = cluster().find(ObjectKey::of(document));
  if (old != nullptr && old->document == document && old->managed_fields == managed_fields) return false;
  const JsonView view = document;
  const bool is_new_generation = old == nullptr || old->spec().value() != view["spec"].value() ||
                                 old->is_deleting() != bool{view["metadata"]["deletionTimestamp"]};
  const std::int64_t generation = number_in(view["metadata"]["generation"]) + (is_new_generation ? 1 : 0);
  const bool has_spec = static_cast<bool>(view["spec"]);
  json::object& metadata = object_at(document, "metadata");
  if (!metadata.contains("uid")) metadata["uid"] = registry_.new_uid();
  if (old == nullptr) metadata["creationTimestamp"] = format_rfc3339(now().wall);
  if (has_spec) metadata["generation"] = generation;
  for (const char* list : {"finalizers", "ownerReferences"}) {
    if (JsonView{metadata[list]}.items().empty()) metadata.erase(list);
  }
  if (!dry_run) metadata["resourceVersion"] = std::to_string(revision() + 1);
  return !dry_run;
}

void Writer::commit(json::value document, const std::string& managed_fields) {
  const ObjectKey key = ObjectKey::of(document);
  const StoredObjectPtr object =
      is_released(document) ? nullptr
                            : make_object(with_managed_fields(std::move(document), managed_fields), now().monotonic);
  registry_.commit(key, object, user_.name);
}

void Writer::patch(const StoredObject& object, const json::value& merge) {
  put(manifests::merge_patch(object.document, merge));
}

void Writer::annotate(const StoredObject& object, std::string_view name, const json::value& value) {
  patch(object, {{"metadata", {{"annotations", {{name, value}}}}}});
}

void Writer::erase(const ObjectKey& key) { registry_.commit(key, nullptr, user_.name); }

void Writer::record(const ObjectKey& about, const std::string& uid, const api::Event& event, const std::string& source,
                    std::optional<int> total) {
  const ObjectKey key = event_key(about, uid, event, source);
  const StoredObject* ns = cluster().find_namespace(key.ns);
  if (ns == nullptr || ns->is_deleting() || now().wall - event.time > kEventLifetime) return;
  const StoredObject* old = cluster().find(key);
  const std::string time = format_rfc3339(std::min(event.time, now().wall));
  json::value document = old != nullptr ? old->document : new_document(key);
  if (old == nullptr) {
    document.as_object().insert({{"involvedObject", reference_to_object(about, uid)},
                                 {"type", event.warning ? "Warning" : "Normal"},
                                 {"reason", printable(event.reason)},
                                 {"message", kept_message(event)},
                                 {"source", {{"component", source}}},
                                 {"firstTimestamp", time}});
  }
  const std::int64_t earlier = number_in(JsonView{document}["count"]);
  if (total == earlier) return;
  document.as_object()["count"] = total.value_or(earlier + 1);
  document.as_object()["lastTimestamp"] = time;
  put(std::move(document));
  if (++registry_.events_since_count_ > kMostEvents / 10) limit_events();
}

void Writer::note(const StoredObject& about, const Plan::Note& note) {
  const api::Event event{now().wall, note.warning, note.reason, note.message};
  const StoredObject* old = note.is_lasting ? cluster().find(event_key(about.key, about.uid, event, kSource)) : nullptr;
  if (old == nullptr || now().monotonic - old->stored_at >= 10s) record(about.key, about.uid, event, kSource);
}

void Writer::limit_events() {
  registry_.events_since_count_ = 0;
  StoredObjects events = cluster().list("Event");
  std::ranges::stable_sort(events, std::greater{}, &StoredObject::stored_at);
  for (; events.size() > kMostEvents; events.pop_back()) erase(ObjectKey{events.back()->key});
}

void Writer::add_built_ins() {
  for (const json::value& object : built_in_objects()) {
    const ObjectKey key = ObjectKey::of(object);
    if (cluster().find(key) != nullptr) continue;
    if (const auto made = add(object); !made)
      record(key, "", {now().wall, true, "FailedCreate", made.error().message}, kSource);
  }
}

}  // namespace podkeeper::coordinator
