#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

json::value new_document(const ObjectKey& key, const json::object& fields) {
  json::object document{{"apiVersion", key.traits().api_version}, {"kind", key.kind}};
  if (!key.name.empty()) object_at(document, "metadata")["name"] = key.name;
  if (!key.ns.empty()) object_at(document, "metadata")["namespace"] = key.ns;
  for (const auto& field : fields) document[field.key()] = field.value();
  return document;
}

json::value reference_to_object(const ObjectKey& key, const std::string& uid) {
  const std::string_view version = key.traits().api_version;
  return {{"apiVersion", version}, {"kind", key.kind}, {"namespace", key.ns}, {"name", key.name}, {"uid", uid}};
}

json::object& annotations_in(json::value& document) {
  return object_at(object_at(document, "metadata"), "annotations");
}
json::object& labels_in(json::value& document) { return object_at(object_at(document, "metadata"), "labels"); }

json::object& set_condition(json::value& conditions, const Condition& condition, WallTime now) {
  json::array& list = conditions.is_array() ? conditions.get_array() : conditions.emplace_array();
  auto* const found = std::ranges::find(list, condition.type, [](JsonView entry) { return entry["type"].text(); });
  json::value& place = found != list.end() ? *found : list.emplace_back(nullptr);
  const JsonView old = place;
  json::object entry{{"type", condition.type}, {"status", condition.status}};
  const bool is_unchanged = old["status"].text() == condition.status && old["lastTransitionTime"];
  entry["lastTransitionTime"] = is_unchanged ? old["lastTransitionTime"].string() : format_rfc3339(now);
  if (!condition.reason.empty()) entry["reason"] = condition.reason;
  if (!condition.message.empty()) entry["message"] = condition.message;
  return place.emplace_object() = std::move(entry);
}

json::array with_condition(JsonView conditions, const Condition& condition, WallTime now) {
  json::value list = conditions.value();
  set_condition(list, condition, now);
  return std::move(list.get_array());
}

json::array without_condition(JsonView conditions, std::string_view type) {
  json::array list;
  for (const JsonView other : conditions.items()) {
    if (other["type"].text() != type) list.push_back(other.value());
  }
  return list;
}

void Plan::set_metadata(const StoredObject& object, std::string_view field, json::value value) {
  json::value merge;
  object_at(merge, "metadata")[field] = std::move(value);
  patch(object, std::move(merge));
}

void Plan::annotate(const StoredObject& object, std::string_view name, const json::value& value) {
  set_metadata(object, "annotations", {{name, value}});
}

void Plan::set_condition(const StoredObject& object, const Condition& condition, WallTime now) {
  patch(object, {{"status", {{"conditions", with_condition(object.conditions(), condition, now)}}}});
}

void Plan::set_status(const StoredObject& object, json::value status) {
  if (status != object.status().value()) steps.emplace_back(SetStatus{object.key, std::move(status)});
}

void Plan::add_finalizer(const StoredObject& object, std::string_view name) {
  if (object.has_finalizer(name)) return;
  auto all = object.finalizers();
  all.emplace_back(name);
  set_metadata(object, "finalizers", json::array(all.begin(), all.end()));
}

void Plan::drop_finalizer(const StoredObject& object, std::string_view name) {
  auto kept = object.finalizers();
  if (std::erase(kept, name) > 0) set_metadata(object, "finalizers", json::array(kept.begin(), kept.end()));
}

void Plan::explain(std::string reason, std::string message, bool is_warning) {
  steps.emplace_back(Note{is_warning, std::move(reason), std::move(message), true});
  // Before the event expires.
  look_again_in(20min);
}

void Plan::note_on(const StoredObject* object, Note note) {
  if (object == nullptr) return;
  note.about = object->uid;
  steps.emplace_back(std::move(note));
}

void Plan::note_on_set(const Pod& pod, Note note) {
  note.about = pod.stateful_set().uid;
  if (!note.about.empty()) steps.emplace_back(std::move(note));
}

void Plan::disrupt(const Pod& pod, const std::string& reason, const std::string& message, WallTime now) {
  set_condition(pod, {"DisruptionTarget", "True", reason, message}, now);
  remove(pod);
}

}  // namespace podkeeper::coordinator
