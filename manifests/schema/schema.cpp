#include "manifests/schema/schema.h"

#include <algorithm>
#include <cassert>
#include <span>

#include "base/text.h"

namespace podkeeper::manifests {
namespace {

FieldRule parse_rule(std::span<const std::string_view> columns) {
  std::map<std::string_view, std::string_view> options;
  for (const std::string_view column : columns.subspan(2))
    options.emplace(column.substr(0, column.find('=')), column.substr(column.find('=') + 1));
  // Empty if the option is absent. One that has no `=` gives its own name.
  const auto take = [&](std::string_view name) {
    const auto option = options.extract(name);
    return option ? option.mapped() : "";
  };
  const auto has = [&](std::string_view name) { return !take(name).empty(); };
  FieldRule rule{columns[0],     columns[1],        take("one-of"), take("default"),
                 take("unless"), take("merged-by"), take("proto")};
  rule.proto_keeps_zero = has("proto-keeps-zero");
  rule.proto_skipped = has("proto-skipped");
  rule.merged = has("merged") || !rule.merge_key.empty();
  rule.item_keys = take("keyed-by");
  if (rule.item_keys.empty()) rule.item_keys = rule.merge_key;
  rule.is_set = has("is-set") || (rule.merged && rule.merge_key.empty());
  rule.atomic = has("atomic");
  rule.required = has("required");
  rule.zero_is_unset = has("zero-is-unset");
  rule.honoured_by_coordinator = has("on-a-node");
  if (has("ignored")) rule.support = Support::kIgnored;
  if (has("refused")) rule.support = Support::kRefused;
  assert(options.empty());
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

const FieldRule* find_rule(std::string_view type, std::string_view name) {
  const auto rules = kubernetes_schema().find(type);
  if (rules == kubernetes_schema().end()) return nullptr;
  const auto rule = std::ranges::find(rules->second, name, &FieldRule::name);
  return rule == rules->second.end() ? nullptr : &*rule;
}

}  // namespace podkeeper::manifests
