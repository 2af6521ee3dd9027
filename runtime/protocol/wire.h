// Records (see base/fields.h) as bytes, for the shim, which has no JSON library. Each field is `name=length:value`;
// a list repeats its name, and a record is the value of the field that holds it.
#pragma once

#include <type_traits>

#include "base/fields.h"
#include "base/text.h"
#include "base/time.h"

namespace podkeeper::runtime {

template <class T>
std::string to_wire(const T& value);

template <class T>
void append_wire_field(std::string& out, std::string_view name, const T& field) {
  if constexpr (kIsOptional<T>) {
    if (field) append_wire_field(out, name, *field);
  } else if constexpr (kIsVector<T>) {
    for (const auto& item : field) append_wire_field(out, name, item);
  } else {
    const std::string value = to_wire(field);
    out.append(name).append("=").append(std::to_string(value.size())).append(":").append(value);
  }
}

template <class T>
std::string to_wire(const T& value) {
  if constexpr (IsTimePoint<T>) {
    return to_wire(value.time_since_epoch());
  } else if constexpr (std::is_same_v<T, Duration>) {
    return to_wire(value.count());
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    return std::to_string(static_cast<std::int64_t>(value));
  } else if constexpr (std::is_same_v<T, std::string>) {
    return value;
  } else {
    std::string out;
    T::fields(value, [&](std::string_view name, const auto& field) { append_wire_field(out, name, field); });
    return out;
  }
}

// False if the bytes are malformed.
template <class T>
[[nodiscard]] bool from_wire(std::string_view bytes, T& value) {
  if constexpr (kIsOptional<T>) {
    value = typename T::value_type{};
    return from_wire(bytes, *value);
  } else if constexpr (kIsVector<T>) {
    return from_wire(bytes, value.emplace_back());
  } else if constexpr (IsTimePoint<T> || std::is_same_v<T, Duration>) {
    const auto count = parse_integer(bytes);
    value = T{Duration{count.value_or(0)}};
    return count.has_value();
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    const auto number = parse_integer(bytes);
    value = static_cast<T>(number.value_or(0));
    return number.has_value();
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = bytes;
    return true;
  } else {
    bool valid = true;
    while (valid && !bytes.empty()) {
      const auto equals = bytes.find('=');
      const auto colon = bytes.find(':', equals);
      if (colon == std::string_view::npos) return false;
      const auto length =
          static_cast<std::size_t>(parse_integer(bytes.substr(equals + 1, colon - equals - 1)).value_or(-1));
      if (length > bytes.size() - colon - 1) return false;
      T::fields(value, [&](std::string_view name, auto& field) {
        if (name == bytes.substr(0, equals)) valid = from_wire(bytes.substr(colon + 1, length), field);
      });
      bytes.remove_prefix(colon + 1 + length);
    }
    return valid;
  }
}

}  // namespace podkeeper::runtime
