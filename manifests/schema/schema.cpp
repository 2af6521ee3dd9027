#include "manifests/schema/schema.h"

#include <cassert>
#include <span>

#include "base/text.h"

namespace podkeeper::manifests {
namespace {

FieldRule parse_rule(std::span<const std::string_view> columns) {
  FieldRule rule{.name = columns[0], .type = columns[1]};
  for (const std::string_view column : columns.subspan(2)) {
    const std::string_view name = column.substr(0, column.find('='));
    const std::string_view value = column.substr(column.find('=') + 1);
    if (name == "required") {
      rule.required = true;
    } else if (name == "zero-is-unset") {
      rule.zero_is_unset = true;
    } else if (name == "one-of") {
      rule.one_of = value;
    } else if (name == "default") {
      rule.default_value = value;
    } else if (name.starts_with("merged")) {
      rule.merged = true;
      if (name == "merged-by") rule.merge_key = value;
    } else if (name == "on-a-node") {
      rule.honoured_by_coordinator = true;
    } else if (name == "unless") {
      rule.harmless_value = value;
    } else {
      assert(name == "ignored" || name == "refused");
      rule.support = name == "ignored" ? Support::kIgnored : Support::kRefused;
    }
  }
  return rule;
}

std::optional<std::string_view> after(std::string_view prefix, std::string_view type) {
  return type.starts_with(prefix) ? std::optional{type.substr(prefix.size())} : std::nullopt;
}

}  // namespace

std::optional<std::string_view> item_type(std::string_view type) { return after("[]", type); }

std::optional<std::string_view> value_type(std::string_view type) { return after("map:", type); }

Schema parse_schema(std::string_view table) {
  Schema schema;
  std::string_view type;
  for (const std::string_view line : split(table, '\n')) {
    if (line.empty() || line.starts_with('#')) continue;
    if (line.starts_with(' ')) {
      schema[type].push_back(parse_rule(words(line)));
    } else {
      type = line;
    }
  }
  return schema;
}

const Schema& kubernetes_schema() {
  // Never destroyed: a worker may still be reading a manifest when the process exits.
  static const Schema& schema = *new Schema{parse_schema(kubernetes_schema_text())};
  return schema;
}

}  // namespace podkeeper::manifests
