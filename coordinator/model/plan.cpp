#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

std::string micro_time(WallTime time) {
  const std::string text = format_rfc3339_nano(time);
  return text.substr(0, text.size() - 4) + "Z";
}

void set_condition(json::value& conditions, const Condition& condition, WallTime now) {
  json::array& list = conditions.is_array() ? conditions.get_array() : conditions.emplace_array();
  auto* const found = std::ranges::find(list, condition.type, [](JsonView entry) { return entry["type"].text(); });
  json::value& place = found != list.end() ? *found : list.emplace_back(nullptr);
  const JsonView old = place;
  json::object entry;
  entry["type"] = condition.type;
  entry["status"] = condition.status;
  entry["lastTransitionTime"] = old["status"].text() == condition.status && old["lastTransitionTime"]
                                    ? old["lastTransitionTime"].string()
                                    : format_rfc3339(now);
  if (!condition.reason.empty()) entry["reason"] = condition.reason;
  if (!condition.message.empty()) entry["message"] = condition.message;
  place = std::move(entry);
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

void Plan::set_status(const StoredObject& object, json::value status) {
  if (status != object.status().value()) steps.emplace_back(SetStatus{object.key, std::move(status)});
}

void Plan::drop_finalizer(const StoredObject& object, std::string_view name) {
  auto kept = object.finalizers();
  if (std::erase(kept, name) > 0) set_metadata(object, "finalizers", json::array(kept.begin(), kept.end()));
}

void Plan::explain(std::string reason, std::string message, bool is_warning) {
  steps.emplace_back(
      Note{.warning = is_warning, .reason = std::move(reason), .message = std::move(message), .is_lasting = true});
  // Before the event expires.
  look_again_in(20min);
}

void Plan::note_on_set(const Pod& pod, Note note) {
  note.about = pod.stateful_set().uid;
  if (!note.about.empty()) steps.emplace_back(std::move(note));
}

void Plan::disrupt(const Pod& pod, const std::string& reason, const std::string& message, WallTime now) {
  json::value merge;
  object_at(merge, "status")["conditions"] =
      with_condition(pod.conditions(), {"DisruptionTarget", "True", reason, message}, now);
  patch(pod, std::move(merge));
  remove(pod);
}

}  // namespace podkeeper::coordinator
