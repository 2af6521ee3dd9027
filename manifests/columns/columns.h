// The parts from which each kind makes the row that `get` prints.
#pragma once

#include "base/json.h"
#include "base/time.h"

namespace podkeeper::manifests {

struct Column {
  std::string_view name;
  std::string text;
  bool is_wide = false;  // Shown only with -o wide.
};
using Columns = std::vector<Column>;

// What a row is made from. The object may be absent, if only the columns' names are wanted.
struct Row {
  JsonView object;
  WallTime now;
  JsonView spec = object["spec"];
  JsonView status = object["status"];

  Column name() const { return {"Name", object["metadata"]["name"].string()}; }
  Column age() const;
  // Of a claim or a volume.
  Column phase() const;
  // Of a kind that has a pod template.
  Column of_containers(std::string_view title, std::string_view field) const;
  Column selector() const;
  Column endpoints() const;
};

Columns name_and_age(const Row& row);

std::string or_none(const std::string& text);
// An absent number is 0.
std::string count_of(JsonView number);
// That field of every item, joined by commas.
std::string field_of_each(JsonView list, std::string_view field);
// "RWO,RWX"
std::string access_modes(JsonView modes);
std::string age_of(JsonView time, WallTime now);
// Of an Endpoints object or an EndpointSlice.
std::vector<std::string> endpoint_places(JsonView object);

// The reason in the status of a pod whose node is silent. The rest of that status is what the node last reported.
inline constexpr const char* kNodeLostReason = "NodeLost";

struct PodSummary {
  std::string ready;
  std::string status;
  std::string restarts;
};
PodSummary summarize_pod(JsonView pod);

}  // namespace podkeeper::manifests
