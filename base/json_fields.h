// Records (see fields.h) as JSON. Times are nanoseconds; an enum is stored by the name that `names_of` gives it.
#pragma once

#include <algorithm>
#include <type_traits>

#include "base/fields.h"
#include "base/json.h"
#include "base/time.h"

namespace podkeeper {

template <class T>
json::value to_json(const T& value) {
  if constexpr (kIsOptional<T>) {
    return value ? to_json(*value) : json::value{};
  } else if constexpr (kIsVector<T>) {
    json::array items;
    for (const auto& item : value) items.push_back(to_json(item));
    return items;
  } else if constexpr (IsTimePoint<T>) {
    return to_json(value.time_since_epoch());
  } else if constexpr (std::is_same_v<T, Duration>) {
    return value.count();
  } else if constexpr (std::is_enum_v<T>) {
    return json::string{names_of(value).at(static_cast<std::size_t>(value))};
  } else if constexpr (std::is_same_v<T, std::string>) {
    return json::string{value};
  } else if constexpr (std::is_integral_v<T> || std::is_same_v<T, json::value>) {
    return value;
  } else {
    json::object object;
    T::fields(value, [&](std::string_view name, const auto& field) {
      if (json::value encoded = to_json(field); !encoded.is_null()) object.emplace(name, std::move(encoded));
    });
    return object;
  }
}

template <class T>
void from_json(JsonView view, T& value) {
  if (!view) return;
  if constexpr (kIsOptional<T>) {
    value = typename T::value_type{};
    from_json(view, *value);
  } else if constexpr (kIsVector<T>) {
    value.clear();
    for (const JsonView item : view.items()) from_json(item, value.emplace_back());
  } else if constexpr (IsTimePoint<T> || std::is_same_v<T, Duration>) {
    value = T{Duration{view.integer().value_or(0)}};
  } else if constexpr (std::is_enum_v<T>) {
    const auto names = names_of(value);
    const auto found = std::ranges::find(names, view.text());
    if (found != names.end()) value = static_cast<T>(found - names.begin());
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = view.text();
  } else if constexpr (std::is_same_v<T, bool>) {
    value = view.is_true();
  } else if constexpr (std::is_integral_v<T>) {
    value = static_cast<T>(view.integer().value_or(0));
  } else if constexpr (std::is_same_v<T, json::value>) {
    value = view.value();
  } else {
    T::fields(value, [&](std::string_view name, auto& field) { from_json(view[name], field); });
  }
}

template <class T>
T from_json(JsonView view) {
  T value{};
  from_json(view, value);
  return value;
}

}  // namespace podkeeper
