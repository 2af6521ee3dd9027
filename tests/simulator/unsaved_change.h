#pragma once

#include <array>
#include <string_view>

#include "agent/pod/pod_record.h"
#include "base/fields.h"

namespace podkeeper::testing {

// The name of a stored field in which the two differ, or nothing. It allows the changes that Pod makes on purpose
// without a write: see Pod::count_repeated_event() and the methods beside it.
template <class T>
std::string_view unsaved_change(const T& before, const T& after, std::string_view name = "record") {
  if constexpr (kIsOptional<T>) {
    if constexpr (std::is_same_v<T, std::optional<Instant>>) {
      if (name == "restartAt" && !before && after == Instant{}) return "";
    }
    if (before.has_value() != after.has_value()) return name;
    return before ? unsaved_change(*before, *after, name) : "";
  } else if constexpr (kIsVector<T>) {
    if (name == "transitions" || name == "images") return "";
    if (before.size() != after.size()) return name;
    std::string_view found;
    for (std::size_t index = 0; index < before.size() && found.empty() && name != "events"; ++index)
      found = unsaved_change(before[index], after[index], name);
    return found;
  } else if constexpr (std::equality_comparable<T>) {
    if constexpr (std::is_same_v<T, bool>) {
      if (name == "outdated" && after) return "";
    }
    return before == after ? "" : name;
  } else {
    std::array<const void*, 32> fields{};
    std::size_t count = 0;
    T::fields(after, [&](std::string_view, const auto& field) { fields.at(count++) = &field; });
    std::string_view found;
    count = 0;
    T::fields(before, [&]<class Field>(std::string_view field_name, const Field& field) {
      if (found.empty()) found = unsaved_change(field, *static_cast<const Field*>(fields.at(count++)), field_name);
    });
    return found;
  }
}

}  // namespace podkeeper::testing
