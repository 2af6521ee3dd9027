// Objects as the rows that `get` prints.
#pragma once

#include "base/json.h"
#include "base/time.h"

namespace podkeeper::api {

struct Column {
  std::string_view name;
  std::string text;
  bool is_wide = false;
};

// Of an absent object too, for the names.
std::vector<Column> columns_of(std::string_view kind, JsonView object, WallTime now);

// In the status of a pod whose node is silent. The rest of that status is only the node's last word.
inline constexpr const char* kNodeLostReason = "NodeLost";

struct PodSummary {
  std::string ready;
  std::string status;
  std::string restarts;
};
PodSummary summarize_pod(JsonView pod);

// Of an Endpoints object or an EndpointSlice.
std::vector<std::string> endpoint_places(JsonView object);
std::string age_of(JsonView time, WallTime now);

}  // namespace podkeeper::api
