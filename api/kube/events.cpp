#include "api/kube/events.h"

#include "base/text.h"

namespace podkeeper::api {
namespace {

struct RenamedEventField {
  std::string_view in_core;
  std::string_view in_group;
};

constexpr auto kRenamedEventFields = std::to_array<RenamedEventField>({{"involvedObject", "regarding"},
                                                                       {"message", "note"},
                                                                       {"reportingComponent", "reportingController"},
                                                                       {"source", "deprecatedSource"},
                                                                       {"count", "deprecatedCount"},
                                                                       {"firstTimestamp", "deprecatedFirstTimestamp"},
                                                                       {"lastTimestamp", "deprecatedLastTimestamp"}});

}  // namespace

json::value in_events_group(JsonView core_event) {
  json::object event;
  for (const auto& [name, value] : core_event.entries()) {
    const auto* renamed = std::ranges::find(kRenamedEventFields, name, &RenamedEventField::in_core);
    event[renamed != kRenamedEventFields.end() ? renamed->in_group : name] = value.value();
  }
  event["apiVersion"] = kEventsApiVersion;
  // Generated clients insist on it.
  if (!core_event["eventTime"] && core_event["metadata"]["creationTimestamp"]) {
    const std::string_view created = core_event["metadata"]["creationTimestamp"].text();
    event["eventTime"] = std::string{created.substr(0, created.find('Z'))} + ".000000Z";
  }
  return event;
}

std::string core_event_selector(std::string_view selector) {
  std::vector<std::string> tests;
  for (const std::string_view test : split(selector, ',')) {
    const std::string_view name = test.substr(0, test.find_first_of(".!="));
    const auto* renamed = std::ranges::find(kRenamedEventFields, name, &RenamedEventField::in_group);
    tests.emplace_back(renamed != kRenamedEventFields.end() ? renamed->in_core : name).append(test.substr(name.size()));
  }
  return join(tests, ",");
}

}  // namespace podkeeper::api
