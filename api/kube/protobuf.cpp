#include "api/kube/protobuf.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>

#include "base/base64.h"
#include "base/text.h"
#include "base/time.h"

namespace podkeeper::api {
namespace {

using manifests::FieldRule;
using manifests::Schema;
using protozero::pbf_wire_type;

constexpr std::string_view kMagic{"k8s\0", 4};

Result<json::value> decode(const Schema& schema, std::string_view bytes, std::string_view type);

// A map is sent as a list of messages, each with a key as field 1 and a value as field 2.
Result<void> add_entry(const Schema& schema, json::object& map, std::string_view bytes, std::string_view type) {
  std::array<std::string, 2> parts;
  for (protozero::pbf_reader reader{bytes.data(), bytes.size()}; reader.next();) {
    if (reader.tag() > 2 || reader.wire_type() != pbf_wire_type::length_delimited) return Error{"a map is malformed"};
    std::string& part = parts.at(reader.tag() - 1);
    part = reader.get_string();
  }
  auto value = decode(schema, parts[1], type);
  if (!value) return value.error();
  map[parts[0]] = std::move(*value);
  return {};
}

Result<void> add_field(const Schema& schema, json::object& object, protozero::pbf_reader& reader,
                       const FieldRule& rule) {
  const std::string_view type = manifests::item_type(rule.type).value_or(rule.type);
  const bool is_number = has_word("boolean int32 int64", type);
  if (reader.wire_type() != (is_number ? pbf_wire_type::varint : pbf_wire_type::length_delimited))
    return Error{"the field " + std::string{rule.name} + " has the wrong type"};
  const std::int64_t number = is_number ? reader.get_int64() : 0;
  const std::string bytes = is_number ? "" : reader.get_string();
  if (const auto mapped = manifests::value_type(type))
    return add_entry(schema, object_at(object, rule.name), bytes, *mapped);
  auto value =
      is_number ? (type == "boolean" ? json::value(number != 0) : json::value(number)) : decode(schema, bytes, type);
  if (!value) return value.error();
  if (type != rule.type) {
    array_at(object, rule.name).push_back(std::move(*value));
  } else if (number != 0 || !bytes.empty() || rule.proto_keeps_zero) {
    object[rule.name] = std::move(*value);
  }
  return {};
}

// `prefix` is "N." within the inlined message N, and otherwise empty.
Result<void> add_fields(const Schema& schema, json::object& object, std::string_view bytes, std::string_view type,
                        const std::string& prefix = "") {
  const std::vector<FieldRule>& rules = schema.at(type);
  for (protozero::pbf_reader reader{bytes.data(), bytes.size()}; reader.next();) {
    const std::string number = prefix + std::to_string(reader.tag());
    const auto rule = std::ranges::find(rules, number, &FieldRule::proto_number);
    const auto is_inside = [&](const FieldRule& each) { return each.proto_number.starts_with(number + "."); };
    Result<void> added;
    if (rule != rules.end() && !rule->proto_skipped) {
      added = add_field(schema, object, reader, *rule);
    } else if (reader.wire_type() == pbf_wire_type::length_delimited && std::ranges::any_of(rules, is_inside)) {
      added = add_fields(schema, object, reader.get_string(), type, number + ".");
    } else {
      const char* const start = reader.data().data();
      reader.skip();
      // An unset field is sent all the same, as a zero or with a length of zero: one zero byte either way.
      if (rule == rules.end() && *start != 0)
        return Error{"field " + number + " of " + std::string{type} +
                     " is not read as protobuf; send the object as JSON"};
    }
    if (!added) return added;
  }
  return {};
}

Error not_protobuf(std::string_view type) {
  return {quote(type) + " is not read as protobuf; send it as JSON, as `kubectl apply` does"};
}

Result<json::value> time_from(JsonView message, bool has_fraction) {
  // The clock's type ends in 2262.
  constexpr std::int64_t kFarthestSecond = 9'000'000'000;
  const std::int64_t seconds = message["seconds"].integer().value_or(0);
  const std::int64_t nanos = message["nanos"].integer().value_or(0);
  if (seconds < 0 || seconds > kFarthestSecond || nanos < 0 || nanos >= 1s / 1ns)
    return Error{"a time is out of range"};
  const WallTime time = WallTime{} + seconds * 1s + nanos * 1ns;
  return json::value(has_fraction ? format_rfc3339_micro(time) : format_rfc3339(time));
}

// What JSON has in the place of a message.
Result<json::value> plain_value(JsonView message, std::string_view type) {
  if (type == "Quantity") return message["string"].value();
  if (type == "Any") return message["raw"] ? parse_json(message["raw"].text()) : json::value{};
  if (type != "IntOrString") return time_from(message, type == "MicroTime");
  return message["type"] ? json::value(message["strVal"].text()) : message["intVal"].value();
}

Result<json::value> decode(const Schema& schema, std::string_view bytes, std::string_view type) {
  if (has_word("string SecretText Signal", type)) return json::value(bytes);
  if (type == "Base64") return json::value(encode_base64(bytes));
  const auto record = schema.contains(type) ? schema.find(type)
                                            : schema.find(std::string{type == "MicroTime" ? "Time" : type} + "Message");
  if (record == schema.end()) return not_protobuf(type);
  json::object object;
  if (const auto added = add_fields(schema, object, bytes, record->first); !added) return added.error();
  if (record->first == type) return json::value(std::move(object));
  return plain_value(json::value(std::move(object)), type);
}

}  // namespace

Result<json::value> decode_protobuf(std::string_view body, const Schema& schema) {
  if (!body.starts_with(kMagic)) return Error{"the body is not Kubernetes' protobuf"};
  try {
    json::object envelope;
    if (const auto read = add_fields(schema, envelope, body.substr(kMagic.size()), "ProtobufEnvelope"); !read)
      return read.error();
    const std::string kind = JsonView{envelope["kind"]}.string();
    const auto is_numbered = [](const FieldRule& rule) { return !rule.proto_number.empty(); };
    if (!schema.contains(kind) || std::ranges::none_of(schema.at(kind), is_numbered)) return not_protobuf(kind);
    const std::string raw = JsonView{envelope["raw"]}.string();
    envelope.erase("raw");
    // What is left of the envelope, the kind and the apiVersion, belongs in the object.
    if (const auto read = add_fields(schema, envelope, raw, kind); !read) return read.error();
    return json::value(std::move(envelope));
  } catch (const protozero::exception& error) {
    return Error{std::string{"the protobuf body is malformed: "} + error.what()};
  }
}

}  // namespace podkeeper::api
