#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <boost/json/value.hpp>

#include "base/result.h"

namespace podkeeper {

namespace json = boost::json;

// Reads a document without a check at every step: whatever is absent, or of another type, reads as empty.
class JsonView {
 public:
  JsonView() = default;
  JsonView(const json::value& value) : value_{&value} {}

  explicit operator bool() const { return value_ != nullptr && !value_->is_null(); }
  const json::value& value() const;

  JsonView operator[](std::string_view key) const;
  std::string_view text() const;
  std::string string() const { return std::string{text()}; }
  // Text as it is, and any other value as JSON.
  std::string spelling() const;
  std::optional<std::int64_t> integer() const;
  bool is_true() const;
  std::vector<JsonView> items() const;
  // The first item whose `key` has this text.
  JsonView item_with(std::string_view key, std::string_view text) const;
  std::vector<std::string> strings() const;
  std::vector<std::pair<std::string_view, JsonView>> entries() const;

 private:
  const json::value* value_ = nullptr;
};

// Strings keep their bytes both ways, UTF-8 or not: they may hold file names and the output of programs.
Result<json::value> parse_json(std::string_view text);
std::string to_text(const json::value& value);
// Indented, and always valid UTF-8.
std::string to_pretty_text(const json::value& value);

// The object under `key`, made if need be.
json::object& object_at(json::object& parent, std::string_view key);
json::object& object_at(json::value& parent, std::string_view key);
json::array& array_at(json::object& parent, std::string_view key);

}  // namespace podkeeper
