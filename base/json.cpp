#include "base/json.h"

#include <array>
#include <charconv>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "base/text.h"

namespace podkeeper {
namespace {

void append_pretty(std::string& out, JsonView view, const std::string& indent) {
  const std::string inner = indent + "    ";
  const char* separator = "\n";
  if (const auto entries = view.entries(); !entries.empty()) {
    out += '{';
    for (const auto& [key, child] : entries) {
      out += std::exchange(separator, ",\n") + inner + to_text(json::string{key}) + ": ";
      append_pretty(out, child, inner);
    }
    out += "\n" + indent + "}";
  } else if (const auto items = view.items(); !items.empty()) {
    out += '[';
    for (const JsonView child : items) {
      out += std::exchange(separator, ",\n") + inner;
      append_pretty(out, child, inner);
    }
    out += "\n" + indent + "]";
  } else {
    out += to_text(view.value());
  }
}

}  // namespace

const json::value& JsonView::value() const {
  static const json::value kNull;
  return value_ != nullptr ? *value_ : kNull;
}

JsonView JsonView::operator[](std::string_view key) const {
  const json::object* object = value().if_object();
  const json::value* child = object != nullptr ? object->if_contains(key) : nullptr;
  return child != nullptr ? JsonView{*child} : JsonView{};
}

std::string_view JsonView::text() const {
  const json::string* string = value().if_string();
  return string != nullptr ? std::string_view{string->data(), string->size()} : std::string_view{};
}

std::optional<std::int64_t> JsonView::integer() const {
  if (const auto* number = value().if_int64()) return *number;
  return std::nullopt;
}

JsonView JsonView::item_with(std::string_view key, std::string_view text) const {
  if (const json::array* list = value().if_array()) {
    for (const JsonView item : *list) {
      if (item[key].text() == text) return item;
    }
  }
  return {};
}

std::string JsonView::spelling() const { return !*this || value().is_string() ? string() : to_text(value()); }

bool JsonView::is_true() const { return value().is_bool() && value().get_bool(); }

std::vector<JsonView> JsonView::items() const {
  const json::array* array = value().if_array();
  return array != nullptr ? std::vector<JsonView>(array->begin(), array->end()) : std::vector<JsonView>{};
}

std::vector<std::string> JsonView::strings() const {
  std::vector<std::string> found;
  for (const JsonView item : items()) found.push_back(item.string());
  return found;
}

std::vector<std::pair<std::string_view, JsonView>> JsonView::entries() const {
  std::vector<std::pair<std::string_view, JsonView>> found;
  if (const json::object* object = value().if_object()) {
    found.reserve(object->size());
    for (const auto& entry : *object) found.emplace_back(entry.key(), entry.value());
  }
  return found;
}

Result<json::value> parse_json(std::string_view text) {
  json::parse_options options;
  options.max_depth = 128;
  options.allow_invalid_utf8 = true;
  json::error_code error;
  json::value value = json::parse(text, error, {}, options);
  if (error) return Error{error.message()};
  return value;
}

std::string to_text(const json::value& value) {
  if (!value.is_double()) return json::serialize(value);
  // Boost would write 1.5 as 1.5E0.
  std::array<char, 400> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value.get_double(), std::chars_format::fixed).ptr};
}

std::string to_pretty_text(const json::value& value) {
  std::string out;
  append_pretty(out, value, "");
  return repair_utf8(out) + "\n";
}

json::object& object_at(json::object& parent, std::string_view key) {
  json::value& child = parent[key];
  return child.is_object() ? child.get_object() : child.emplace_object();
}

json::object& object_at(json::value& parent, std::string_view key) {
  return object_at(parent.is_object() ? parent.get_object() : parent.emplace_object(), key);
}

json::array& array_at(json::object& parent, std::string_view key) {
  json::value& child = parent[key];
  return child.is_array() ? child.get_array() : child.emplace_array();
}

}  // namespace podkeeper
