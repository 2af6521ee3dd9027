// Tables of fields. schema.txt describes the notation.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

namespace podkeeper::manifests {

enum class Support : std::uint8_t { kHonoured, kIgnored, kRefused };

struct FieldRule {
  std::string_view name;
  std::string_view type;
  std::string_view one_of;
  std::string_view default_value;
  std::string_view harmless_value;
  std::string_view merge_key;
  std::string_view proto_number;
  std::string_view item_keys;  // For server-side apply, as are the next two.
  bool is_set = false;
  bool atomic = false;
  bool proto_keeps_zero = false;
  bool proto_skipped = false;
  bool merged = false;
  bool required = false;
  bool zero_is_unset = false;
  Support support = Support::kHonoured;
  bool honoured_by_coordinator = false;
};

using Schema = std::map<std::string_view, std::vector<FieldRule>>;

// The T of []T, and of map:T.
std::optional<std::string_view> item_type(std::string_view type);
std::optional<std::string_view> value_type(std::string_view type);

// The schema points into `table`.
Schema parse_schema(std::string_view table);

std::string_view kubernetes_schema_text();
const Schema& kubernetes_schema();
// In Kubernetes' schema. Null if the type is no record, or has no such field.
const FieldRule* find_rule(std::string_view type, std::string_view name);

}  // namespace podkeeper::manifests
