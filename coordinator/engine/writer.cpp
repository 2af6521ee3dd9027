#include <fmt/core.h>

#include "coordinator/engine/admission.h"
#include "coordinator/engine/registry.h"

namespace podkeeper::coordinator {
namespace {

using manifests::Object;

constexpr std::size_t kRandomLetters = 5;
constexpr std::size_t kMostEvents = 5000;
constexpr std::size_t kLongestEventMessage = 2048;

bool is_released(JsonView document) {
  const JsonView metadata = document["metadata"];
  return metadata["deletionTimestamp"] && metadata["deletionGracePeriodSeconds"].integer() == 0 &&
         metadata["finalizers"].items().empty() && document["spec"]["finalizers"].items().empty();
}

ApiResult<void> check_preconditions(const StoredObject& old, JsonView written) {
  const JsonView metadata = written["metadata"];
  if (!metadata["uid"].text().empty() && metadata["uid"].text() != old.uid)
    return conflict(old.key, "it has been deleted and made again since");
  if (const auto version = metadata["resourceVersion"].text();
      !version.empty() && version != old.metadata()["resourceVersion"].text())
    return conflict(old.key,
                    "the object has been modified; please apply your changes to the latest version and try again");
  return {};
}

std::int64_t grace_for(const StoredObject& item, std::optional<std::int64_t> wanted) {
  if (!item.is_placed || item.is_finished() || wanted == 0) return 0;
  // Only a forced deletion may forget a pod before its node has stopped it.
  const auto grace = wanted.value_or(item.spec()["terminationGracePeriodSeconds"].integer().value_or(0));
  return std::clamp<std::int64_t>(grace, 1, kLongestPeriod.count());
}

// The time and count in a uid that new_uid() made; otherwise zero.
std::uint64_t stamp_in(std::string_view uid) {
  const auto parts = split(uid, '-');
  if (parts.size() != 5 || !parts[2].starts_with('7')) return 0;
  const std::string digits = fmt::format("{}{}{}", parts[0], parts[1], parts[2].substr(1));
  return std::strtoull(digits.c_str(), nullptr, 16);
}

std::string kept_message(const api::Event& event) { return repair_utf8(event.message.substr(0, kLongestEventMessage)); }

ObjectKey event_key(const ObjectKey& about, const std::string& uid, const api::Event& event,
                    const std::string& source) {
  return {"Event", about.ns.empty() ? "default" : about.ns,
          about.name.substr(0, 200) + "." + short_hash(uid + source + event.reason + kept_message(event))};
}

}  // namespace

// UUID version 7: the time and a count come first.
std::string Registry::new_uid() {
  last_stamp_ = std::max(last_stamp_ + 1, static_cast<std::uint64_t>(now().wall.time_since_epoch() / 1ms) << 12U);
  const std::uint64_t rest = random_();
  return fmt::format("{:08x}-{:04x}-7{:03x}-{:04x}-{:012x}", last_stamp_ >> 28U, (last_stamp_ >> 12U) & 0xffffU,
                     last_stamp_ & 0xfffU, 0x8000U | (rest >> 50U), rest & 0xffff'ffff'ffffU);
}

std::string Registry::new_name(const ObjectKey& prefix) {
  // No vowels, so that it spells no word.
  constexpr std::string_view kLetters = "bcdfghjklmnpqrstvwxz2456789";
  ObjectKey key = prefix;
  do {
    key.name = prefix.name.substr(0, 58);
    for (std::size_t count = 0; count < kRandomLetters; ++count) key.name += kLetters[random_() % kLetters.size()];
  } while (cluster_.find(key) != nullptr);
  return key.name;
}

ApiResult<Object> Registry::create(json::value written, const manifests::Kind& kind, bool dry_run) {
  ObjectKey key = ObjectKey::of(written);
  if (const auto prefix = JsonView{written}["metadata"]["generateName"].string(); key.name.empty() && !prefix.empty())
    object_at(written, "metadata")["name"] = new_name({key.kind, key.ns, prefix});
  const std::string name = ObjectKey::of(written).name;
  auto admitted = admit(std::move(written), kind, nullptr, {cluster_, now(), settings_});
  if (!admitted) {
    // Without the random part, every attempt fails in the same words.
    ApiError refusal = admitted.error();
    const auto place = name != key.name ? refusal.message.find(name) : std::string::npos;
    if (place != std::string::npos) refusal.message.erase(place + name.size() - kRandomLetters, kRandomLetters);
    return refusal;
  }
  if (key = admitted->key(); cluster_.find(key) != nullptr) return already_exists(key);
  admitted->document = put(std::move(admitted->document), dry_run);
  return admitted;
}

ApiResult<Object> Registry::update(const StoredObject& old, json::value written, bool dry_run) {
  if (const auto met = check_preconditions(old, written); !met) return met.error();
  if (ObjectKey::of(written) != old.key)
    return ApiError{400, "the kind, namespace and name of an object cannot be changed"};
  auto admitted = admit(std::move(written), *manifests::find_kind(old.key.kind), &old, {cluster_, now(), settings_});
  if (admitted) admitted->document = put(std::move(admitted->document), dry_run);
  return admitted;
}

ApiResult<Object> Registry::update_status(const StoredObject& old, JsonView written, bool dry_run) {
  if (const auto met = check_preconditions(old, written); !met) return met.error();
  auto admitted = admit_status(written, old);
  if (!admitted) return admitted.error();
  return Object{put(std::move(*admitted), dry_run)};
}

ApiResult<json::value> Registry::remove(const StoredObject& item, const Deletion& deletion) {
  if (const auto allowed = admit_deletion(item, cluster_); !allowed) return allowed.error();
  json::value document = item.document;
  if (item.key.kind == "Namespace") object_at(document, "status")["phase"] = "Terminating";
  json::object& metadata = object_at(document, "metadata");
  // A later deletion can still spare the dependents.
  if (!deletion.finalizer.empty() && (!item.is_deleting() || deletion.finalizer == kOrphanFinalizer) &&
      !item.has_finalizer(deletion.finalizer))
    array_at(metadata, "finalizers").emplace_back(deletion.finalizer);
  // A later deletion can only shorten the grace, which still counts from the first.
  const std::int64_t grace = grace_for(item, deletion.grace);
  if (const auto earlier = item.metadata()["deletionGracePeriodSeconds"].integer(); !earlier || grace < *earlier) {
    const WallTime began =
        parse_rfc3339(item.metadata()["deletionTimestamp"].text()).value_or(now().wall) - earlier.value_or(0) * 1s;
    metadata["deletionTimestamp"] = format_rfc3339(began + grace * 1s);
    metadata["deletionGracePeriodSeconds"] = grace;
  }
  return put(std::move(document), deletion.dry_run);
}

json::value Registry::put(json::value document, bool dry_run) {
  const ObjectKey key = ObjectKey::of(document);
  const StoredObject* old = cluster_.find(key);
  if (old != nullptr && old->document == document) return document;
  const JsonView view = document;
  const bool is_new_generation = old == nullptr || old->spec().value() != view["spec"].value() ||
                                 old->is_deleting() != bool{view["metadata"]["deletionTimestamp"]};
  const std::int64_t generation = view["metadata"]["generation"].integer().value_or(0) + (is_new_generation ? 1 : 0);
  const bool has_spec = static_cast<bool>(view["spec"]);
  json::object& metadata = object_at(document, "metadata");
  if (!metadata.contains("uid")) metadata["uid"] = new_uid();
  if (old == nullptr) metadata["creationTimestamp"] = format_rfc3339(now().wall);
  if (has_spec) metadata["generation"] = generation;
  for (const char* list : {"finalizers", "ownerReferences"}) {
    if (JsonView{metadata[list]}.items().empty()) metadata.erase(list);
  }
  if (dry_run) return document;
  metadata["resourceVersion"] = std::to_string(revision_ + 1);
  commit(key, is_released(document) ? nullptr : std::make_shared<const StoredObject>(document, now().monotonic));
  return document;
}

void Registry::erase(const ObjectKey& key) { commit(key, nullptr); }

void Registry::commit(const ObjectKey& key, const StoredObjectPtr& item) {
  Change change{cluster_.share(key), item};
  if (!change.before && !change.after) return;
  change.revision = ++revision_;
  cluster_.set(key, item);
  on_change_(change);
}

void Registry::restore(const ObjectKey& key, const StoredObjectPtr& item, std::int64_t revision) {
  cluster_.set(key, item);
  revision_ = revision;
  // So that later uids sort later even if the clock has been set back since.
  if (item) last_stamp_ = std::max(last_stamp_, stamp_in(item->uid));
}

void Registry::record(const ObjectKey& about, const std::string& uid, const api::Event& event,
                      const std::string& source, std::optional<int> total) {
  const ObjectKey key = event_key(about, uid, event, source);
  const StoredObject* ns = cluster_.find({"Namespace", "", key.ns});
  if (ns == nullptr || ns->is_deleting() || now().wall - event.time > kEventLifetime) return;
  const StoredObject* old = cluster_.find(key);
  const std::string time = format_rfc3339(std::min(event.time, now().wall));
  json::value document = old != nullptr ? old->document
                                        : json::value{{"apiVersion", "v1"},
                                                      {"kind", "Event"},
                                                      {"metadata", {{"name", key.name}, {"namespace", key.ns}}},
                                                      {"involvedObject",
                                                       {{"apiVersion", manifests::find_kind(about.kind)->api_version},
                                                        {"kind", about.kind},
                                                        {"namespace", about.ns},
                                                        {"name", about.name},
                                                        {"uid", uid}}},
                                                      {"type", event.warning ? "Warning" : "Normal"},
                                                      {"reason", printable(event.reason)},
                                                      {"message", kept_message(event)},
                                                      {"source", {{"component", source}}},
                                                      {"firstTimestamp", time}};
  const std::int64_t earlier = JsonView{document}["count"].integer().value_or(0);
  if (total == earlier) return;
  document.as_object()["count"] = total.value_or(earlier + 1);
  document.as_object()["lastTimestamp"] = time;
  put(std::move(document));
  if (++events_since_count_ > kMostEvents / 10) limit_events();
}

bool Registry::has_recorded_lately(const ObjectKey& about, const std::string& uid, const api::Event& event,
                                   const std::string& source) const {
  const StoredObject* old = cluster_.find(event_key(about, uid, event, source));
  return old != nullptr && now().monotonic - old->stored_at < 10s;
}

void Registry::limit_events() {
  events_since_count_ = 0;
  StoredObjects events = cluster_.list("Event");
  std::ranges::stable_sort(events, std::greater{}, &StoredObject::stored_at);
  for (; events.size() > kMostEvents; events.pop_back()) erase(ObjectKey{events.back()->key});
}

void Registry::add_built_ins() {
  for (const json::value& object : built_in_objects()) {
    if (const ObjectKey key = ObjectKey::of(object); cluster_.find(key) == nullptr)
      std::ignore = create(object, *manifests::find_kind(key.kind));
  }
}

}  // namespace podkeeper::coordinator
