#include "coordinator/plan.h"

#include "manifests/failover.h"

namespace podkeeper::coordinator {

WallTime time_in(JsonView stamp) { return parse_rfc3339(stamp.text()).value_or(WallTime{}); }

json::array with_condition(JsonView conditions, const Condition& condition, WallTime now) {
  const JsonView old = conditions.item_with("type", condition.type);
  json::object entry{{"type", condition.type}, {"status", condition.status}};
  entry["lastTransitionTime"] = old["status"].text() == condition.status && old["lastTransitionTime"]
                                    ? old["lastTransitionTime"].string()
                                    : format_rfc3339(now);
  if (!condition.reason.empty()) entry["reason"] = condition.reason;
  if (!condition.message.empty()) entry["message"] = condition.message;
  json::array list;
  for (const JsonView other : conditions.items())
    list.push_back(other["type"].text() == condition.type ? entry : other.value());
  if (!old) list.push_back(std::move(entry));
  return list;
}

json::array without_condition(JsonView conditions, std::string_view type) {
  json::array list;
  for (const JsonView other : conditions.items()) {
    if (other["type"].text() != type) list.push_back(other.value());
  }
  return list;
}

void Plan::set_metadata(const Item& item, std::string_view field, json::value value) {
  json::value merge;
  object_at(merge, "metadata")[field] = std::move(value);
  patch(item, std::move(merge));
}

void Plan::set_status(const Item& item, json::value status) {
  if (status != item.status().value()) steps.emplace_back(SetStatus{item.key, std::move(status)});
}

void Plan::drop_finalizer(const Item& item, std::string_view name) {
  auto kept = item.metadata()["finalizers"].strings();
  if (std::erase(kept, name) > 0) set_metadata(item, "finalizers", json::array(kept.begin(), kept.end()));
}

void Plan::explain(std::string reason, std::string message) {
  steps.emplace_back(
      Note{.warning = true, .reason = std::move(reason), .message = std::move(message), .is_standing = true});
  // Before the event expires.
  look_again_in(20min);
}

void Plan::tell_set(const Item& pod, Note note) {
  note.about = manifests::stateful_set_of(pod.document)["uid"].text();
  if (!note.about.empty()) steps.emplace_back(std::move(note));
}

void Plan::disrupt(const Item& pod, const std::string& reason, const std::string& message, WallTime now) {
  json::value merge;
  object_at(merge, "status")["conditions"] =
      with_condition(pod.status()["conditions"], {"DisruptionTarget", "True", reason, message}, now);
  patch(pod, std::move(merge));
  remove(pod);
}

}  // namespace podkeeper::coordinator
