#pragma once

#include <optional>
#include <string_view>

#include "manifests/field.h"
#include "manifests/names.h"

namespace podkeeper::manifests {

struct Kind {
  std::string_view name;
  std::string_view api_version;
  bool namespaced;
  NameRule name_rule;
  void (*validate)(const Field&) = nullptr;
  // The defaults that depend on other fields, which the schema cannot give.
  void (*complete)(json::object&) = nullptr;
  bool acted_on = false;  // If not, it is only checked.
};

const Kind* find_kind(std::string_view name);

// The kind that a document declares. If it is not one that we serve, reports why: as a warning if Kubernetes would
// take the document, and otherwise as an error.
const Kind* identify(const Field& document);

// The value of a built-in PriorityClass.
std::optional<std::int64_t> system_priority(std::string_view class_name);

}  // namespace podkeeper::manifests
