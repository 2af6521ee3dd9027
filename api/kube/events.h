// events.k8s.io/v1 shows the same Events as v1 does, with other names for some fields.
#pragma once

#include "base/json.h"

namespace podkeeper::api {

inline constexpr std::string_view kEventsGroup = "events.k8s.io";
inline constexpr const char* kEventsApiVersion = "events.k8s.io/v1";

json::value in_events_group(JsonView core_event);
// A field selector of that group, in the names of v1.
std::string core_event_selector(std::string_view selector);

}  // namespace podkeeper::api
