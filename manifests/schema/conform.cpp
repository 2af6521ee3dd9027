#include "manifests/schema/conform.h"

#include "base/base64.h"
#include "base/time.h"
#include "manifests/values/quantity.h"
#include "manifests/values/signals.h"
#include "manifests/yaml/yaml_scalar.h"

namespace podkeeper::manifests {
namespace {

// Text that stands where a map or a list should is often a whole `key:value` that lacks its space.
std::string describe(const Field& field, bool shows_value) {
  const json::value& value = field.value();
  if (value.is_object()) return "a map";
  if (value.is_array()) return "a list";
  if (!shows_value || field.is_secret())
    return value.is_string() ? "text" : (value.is_bool() ? "a boolean" : "a number");
  if (value.is_string()) return "the text " + field.quoted(field.text());
  return (value.is_bool() ? "the boolean " : "the number ") + to_text(value);
}

json::value mismatch(const Field& field, const std::string& wanted, const std::string& advice = "") {
  field.error("must be " + wanted + ", not " + describe(field, wanted != "a map" && wanted != "a list") + advice);
  return nullptr;
}

std::string advice_on_colon(std::string_view text) {
  return text.find(':') == std::string_view::npos ? "" : "; put a space after the colon";
}

json::value conform_integer(const Field& field, bool narrow) {
  if (!field.integer())
    return mismatch(field, "a whole number", parse_integer(field.text()) ? "; remove the quotes" : "");
  if (narrow) field.require_range(INT32_MIN, INT32_MAX);
  return field.value();
}

json::value conform_quantity(const Field& field) {
  if (!field.value().is_string() && !field.value().is_number()) return mismatch(field, "a quantity");
  const std::string text = field.value().is_string() ? std::string{trim(field.text())} : to_text(field.value());
  if (const auto quantity = Quantity::parse(text)) return json::string{quantity->canonical()};
  field.error(field.quoted(text) + " is not a quantity; write it like 250m, 2, 128Mi or 1G");
  return nullptr;
}

json::value conform_text(const Field& field, std::string_view type) {
  if (!field.value().is_string()) {
    if (type == "Duration") return mismatch(field, "a duration with a unit, like 90s or 1m30s");
    return mismatch(field, "text", field.value().is_array() ? "" : "; put it in quotes");
  }
  const std::string_view text = field.text();
  if (type.ends_with("Time") && !parse_rfc3339(text))
    field.error(field.quoted(text) + " is not a time like 2026-01-02T15:04:05Z");
  if (type == "Duration" && !parse_duration(text))
    field.error(field.quoted(text) + " is not a duration like 90s or 1m30s");
  if (type == "Signal" && !text.empty() && !signal_number(text))
    field.error(field.quoted(text) + " is not a signal name like SIGINT" + suggestion(text, signal_names()));
  return field.value();
}

bool is_base64(std::string_view text) {
  std::string compact{text};
  std::erase_if(compact, [](char c) { return c == '\r' || c == '\n'; });
  const std::string_view digits = std::string_view{compact}.substr(0, compact.find_last_not_of('=') + 1);
  return compact.size() % 4 == 0 && compact.size() - digits.size() <= 2 && std::ranges::all_of(digits, is_base64_digit);
}

// Its messages never quote the value.
json::value conform_secret(const Field& field, bool encoded) {
  if (!field.value().is_string()) field.error("must be text; put it in quotes");
  if (encoded && !is_base64(field.text())) field.error("must be base64; plain text goes under a Secret's stringData");
  return json::string{field.text()};
}

json::value conform_scalar(const Field& field, std::string_view type) {
  if (type == "Any") return field.value();
  if (type == "boolean") return field.value().is_bool() ? field.value() : mismatch(field, "true or false");
  if (type == "int32" || type == "int64") return conform_integer(field, type == "int32");
  if (type == "IntOrString") return field.value().is_string() ? field.value() : conform_integer(field, true);
  if (type == "Quantity") return conform_quantity(field);
  if (type == "Base64" || type == "SecretText") return conform_secret(field, type == "Base64");
  return conform_text(field, type);
}

// What a null stands for in a list or a map, where it cannot be left out.
json::value zero_value(std::string_view type) {
  if (type == "Quantity") return "0";
  return type.starts_with("int") ? json::value(0) : json::value("");
}

bool is_empty_collection(const json::value& value, std::string_view type) {
  return (item_type(type) && value.is_array() && value.get_array().empty()) ||
         (value_type(type) && value.is_object() && value.get_object().empty());
}

// The server cannot tell "" from no text, nor in some fields 0 from no number.
bool is_unset(const json::value& value, const FieldRule& rule) {
  return value.is_null() || is_empty_collection(value, rule.type) || (rule.zero_is_unset && value == 0) ||
         (value == "" && (!rule.one_of.empty() || !rule.default_value.empty() || rule.required));
}

std::string unknown_field_message(std::string_view name, const Schema& schema, std::string_view type) {
  std::vector<std::string_view> names;
  for (const FieldRule& rule : schema.at(type)) names.push_back(rule.name);
  if (const std::string meant = suggestion(name, names); !meant.empty()) return "unknown field" + meant;
  for (const auto& [home, place] : {std::pair{"PodSpec", "the pod's spec"}, std::pair{"Container", "a container"}}) {
    const auto rules = schema.find(home);
    if (rules != schema.end() && std::ranges::count(rules->second, name, &FieldRule::name) > 0)
      return std::string{"unknown field here; it belongs to "} + place + ", so check its indentation";
  }
  return "unknown field";
}

void check_choice(const Field& field, const FieldRule& rule) {
  if (field.value().is_array()) {
    for (const Field& item : field.items()) check_choice(item, rule);
    return;
  }
  const auto choices = split(rule.one_of, '|');
  if (std::ranges::count(choices, field.text()) > 0) return;
  field.error(field.quoted(field.text()) + " must be one of " + join(choices, ", ") +
              suggestion(field.text(), choices));
}

json::value conform_record(const Field& field, const Schema& schema, std::string_view type) {
  if (field && !field.value().is_object()) return mismatch(field, "a map", advice_on_colon(field.text()));
  const std::vector<FieldRule>& rules = schema.at(type);
  const std::vector<Field> children = field.children();
  json::object record;
  record.reserve(children.size());
  for (const Field& child : children) {
    const auto rule = std::ranges::find(rules, child.key(), &FieldRule::name);
    if (rule == rules.end()) {
      child.error(unknown_field_message(child.key(), schema, type) + advice_on_colon(child.key()));
      continue;
    }
    json::value value = child ? conform(child, schema, rule->type) : json::value{};
    if (is_unset(value, *rule)) continue;
    if (!rule->one_of.empty()) check_choice(child, *rule);
    record.emplace(rule->name, std::move(value));
  }
  for (const FieldRule& rule : rules) {
    if ((!rule.required && rule.default_value.empty()) || record.contains(rule.name)) continue;
    if (rule.required) field[rule.name].error("is required");
    // A condition's default status is the text "True", which YAML would take for a boolean.
    const json::value usual =
        rule.type == "string" ? json::value(rule.default_value) : resolve_plain_scalar(rule.default_value);
    if (!rule.default_value.empty()) record.emplace(rule.name, usual);
  }
  return record;
}

bool needs_no_action(const Field& field, const FieldRule& rule) {
  const json::value& value = field.value();
  // An empty volume source still says what kind of volume is meant.
  const bool is_empty = value.is_object() && value.get_object().empty() && !rule.type.ends_with("Source");
  return value == "" || is_empty || value == resolve_plain_scalar(rule.default_value) ||
         value == resolve_plain_scalar(rule.harmless_value);
}

// `field` is a view of another copy of `value`.
void remove_unknown(json::value& value, const Field& field, std::string_view type, Severity severity) {
  if (const auto of_items = item_type(type)) {
    for (std::size_t index = 0; const Field& item : field.items())
      remove_unknown(value.at(index++), item, *of_items, severity);
  }
  if (!kubernetes_schema().contains(type)) return;
  for (const Field& child : field.children()) {
    if (const FieldRule* rule = find_rule(type, child.key())) {
      remove_unknown(value.at(child.key()), child, rule->type, severity);
    } else {
      child.report(severity, unknown_field_message(child.key(), kubernetes_schema(), type));
      value.get_object().erase(child.key());
    }
  }
}

}  // namespace

Diagnostics take_unknown_fields(json::value& document, std::string_view type, Severity severity) {
  const json::value written = document;
  const SourceMap nowhere;
  Diagnostics findings;
  remove_unknown(document, Field{written, nowhere, findings}, type, severity);
  return findings;
}

json::value conform(const Field& field, const Schema& schema, std::string_view type) {
  if (const auto of_items = item_type(type)) {
    if (!field.value().is_array()) return mismatch(field, "a list", "; start each item with \"- \"");
    json::array list;
    for (const Field& item : field.items()) list.push_back(conform(item, schema, *of_items));
    return list;
  }
  if (const auto of_values = value_type(type)) {
    if (!field.value().is_object()) field.error("must be a map of keys to values" + advice_on_colon(field.text()));
    json::object map;
    for (const Field& child : field.children()) map.emplace(child.key(), conform(child, schema, *of_values));
    return map;
  }
  if (schema.contains(type)) return conform_record(field, schema, type);
  return field ? conform_scalar(field, type) : zero_value(type);
}

void report_unsupported(const Field& field, const Schema& schema, std::string_view type, Venue venue) {
  if (!field.value().is_structured()) return;
  if (const auto of_items = item_type(type)) {
    if (!schema.contains(*of_items)) return;
    for (const Field& item : field.items()) report_unsupported(item, schema, *of_items, venue);
    return;
  }
  const auto rules = schema.find(type);
  if (rules == schema.end()) return;
  for (const Field& child : field.children()) {
    const auto rule = std::ranges::find(rules->second, child.key(), &FieldRule::name);
    if (rule == rules->second.end()) continue;
    if (rule->support == Support::kHonoured || (rule->honoured_by_coordinator && venue == Venue::kCoordinator)) {
      report_unsupported(child, schema, rule->type, venue);
      continue;
    }
    if (needs_no_action(child, *rule)) continue;
    const std::string unsupported =
        rule->honoured_by_coordinator ? "is not supported in a node's own manifests" : "is not supported";
    if (rule->support == Support::kIgnored) {
      child.warn(unsupported + ", and has no effect");
    } else {
      child.report(Severity::kRefusal, unsupported + ", so the pod will not start");
    }
  }
}

}  // namespace podkeeper::manifests
