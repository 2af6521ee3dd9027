#include "coordinator/engine/writer.h"

#include "coordinator/engine/admission.h"
#include "coordinator/kinds/all.h"
#include "manifests/schema/patch.h"

namespace podkeeper::coordinator {
namespace {

using manifests::Object;

constexpr const char* kSource = "coordinator";
constexpr std::size_t kMostEvents = 5000;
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

}  // namespace

ApiResult<Object> Writer::create(json::value written, const Kind& kind, bool dry_run) {
  ObjectKey key = ObjectKey::of(written);
  if (const auto prefix = JsonView{written}["metadata"]["generateName"].string(); key.name.empty() && !prefix.empty())
    object_at(written, "metadata")["name"] = registry_.new_name({key.kind, key.ns, prefix});
  const std::string name = ObjectKey::of(written).name;
  auto admitted = admit(std::move(written), kind, nullptr, user_, registry_.view());
  if (!admitted) {
    // Without the random part, every attempt fails in the same words.
    ApiError refusal = admitted.error();
    const auto place = name != key.name ? refusal.message.find(name) : std::string::npos;
    if (place != std::string::npos)
      refusal.message.erase(place + name.size() - Registry::kRandomLetters, Registry::kRandomLetters);
    return refusal;
  }
  if (key = admitted->key(); cluster().find(key) != nullptr) return already_exists(key);
  admitted->document = put(std::move(admitted->document), dry_run);
  return admitted;
}

ApiResult<Object> Writer::update(const StoredObject& old, json::value written, bool dry_run) {
  if (const auto met = check_preconditions(old, written); !met) return met.error();
  if (ObjectKey::of(written) != old.key)
    return ApiError{400, "the kind, namespace and name of an object cannot be changed"};
  auto admitted = admit(std::move(written), old.kind, &old, user_, registry_.view());
  if (admitted) admitted->document = put(std::move(admitted->document), dry_run);
  return admitted;
}

ApiResult<Object> Writer::update_status(const StoredObject& old, JsonView written, bool dry_run) {
  if (const auto met = check_preconditions(old, written); !met) return met.error();
  auto admitted = admit_status(written, old);
  if (!admitted) return admitted.error();
  return Object{put(std::move(*admitted), dry_run)};
}

ApiResult<json::value> Writer::remove(const StoredObject& object, const Deletion& deletion) {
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
  return put(std::move(document), deletion.dry_run);
}

json::value Writer::put(json::value document, bool dry_run) {
  const ObjectKey key = ObjectKey::of(document);
  const StoredObject* old = cluster().find(key);
  if (old != nullptr && old->document == document) return document;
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
  if (dry_run) return document;
  metadata["resourceVersion"] = std::to_string(revision() + 1);
  registry_.commit(key, is_released(document) ? nullptr : make_object(document, now().monotonic), user_.name);
  return document;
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
    if (const auto made = create(object, key.traits()); !made)
      record(key, "", {now().wall, true, "FailedCreate", made.error().message}, kSource);
  }
}

}  // namespace podkeeper::coordinator
