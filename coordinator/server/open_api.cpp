#include "coordinator/server/open_api.h"

#include <fmt/core.h>

#include "api/http/http.h"
#include "api/kube/paths.h"

namespace podkeeper::coordinator {
namespace {

using manifests::FieldRule;
using manifests::Kind;

constexpr const char* kIdentity = "x-kubernetes-group-version-kind";

// Says how podkeeper treats a field. Kubernetes' own reference says what the field means.
std::string description_of(const FieldRule& rule) {
  std::vector<std::string> sentences;
  if (!rule.default_value.empty()) sentences.push_back(fmt::format("The default is {}.", rule.default_value));
  if (rule.support != manifests::Support::kHonoured) {
    const char* where = rule.honoured_by_coordinator ? " in a node's own manifests" : "";
    const char* effect = rule.support == manifests::Support::kIgnored ? "it has no effect" : "the pod will not start";
    sentences.push_back(fmt::format("podkeeper does not support it{}: {}.", where, effect));
  }
  if (!rule.harmless_value.empty()) sentences.push_back(fmt::format("The value {} is fine.", rule.harmless_value));
  return join(sentences, " ");
}

json::object shape_of_scalar(std::string_view type) {
  if (type == "boolean") return {{"type", "boolean"}};
  if (type == "int32" || type == "int64") return {{"type", "integer"}, {"format", type}};
  return {{"type", type == "Any" ? "object" : "string"}};
}

// The reference is wrapped in allOf, since kubectl ignores a description beside a bare one.
json::object reference_to(std::string_view type) {
  return {{"allOf", json::array(1, json::object{{"$ref", "#/components/schemas/" + std::string{type}}})}};
}

// The records that a page's kinds are made of.
class Components {
 public:
  json::object& add(std::string_view type);
  json::object take() { return std::move(records_); }

 private:
  json::object shape_of(std::string_view type, const FieldRule& rule);

  json::object records_;
};

json::object Components::shape_of(std::string_view type, const FieldRule& rule) {
  if (const auto item = manifests::item_type(type)) return {{"type", "array"}, {"items", shape_of(*item, rule)}};
  if (const auto value = manifests::value_type(type))
    return {{"type", "object"}, {"additionalProperties", shape_of(*value, rule)}};
  if (manifests::kubernetes_schema().contains(type)) {
    add(type);
    return reference_to(type);
  }
  // kubectl shows these by their names.
  if (type == "IntOrString" || type == "Quantity") {
    object_at(records_, type)["oneOf"] =
        json::array{shape_of_scalar("string"), json::object{{"type", type == "Quantity" ? "number" : "integer"}}};
    return reference_to(type);
  }
  json::object shape = shape_of_scalar(type);
  for (const std::string_view choice : split(rule.one_of, '|')) {
    if (!choice.empty()) array_at(shape, "enum").emplace_back(choice);
  }
  return shape;
}

json::object& Components::add(std::string_view type) {
  if (!records_.emplace(type, nullptr).second) return object_at(records_, type);
  json::object record{{"type", "object"}};
  for (const FieldRule& rule : manifests::kubernetes_schema().at(type)) {
    json::object shape = shape_of(rule.type, rule);
    if (const std::string description = description_of(rule); !description.empty()) shape["description"] = description;
    object_at(record, "properties")[rule.name] = std::move(shape);
    if (rule.required) array_at(record, "required").emplace_back(rule.name);
  }
  return object_at(records_, type) = std::move(record);
}

json::value index_page() {
  json::object paths;
  for (const Kind& kind : manifests::all_kinds())
    object_at(paths, api::group_path(kind).substr(1))["serverRelativeURL"] = "/openapi/v3" + api::group_path(kind);
  return {{"paths", std::move(paths)}};
}

}  // namespace

std::optional<json::value> open_api_page(std::string_view path) {
  if (path == "/openapi/v3") return index_page();
  json::object paths;
  Components components;
  for (const Kind& kind : manifests::all_kinds()) {
    if (path != "/openapi/v3" + api::group_path(kind)) continue;
    const json::value identity{{"group", kind.group()}, {"version", "v1"}, {"kind", kind.name}};
    const json::value validation{{"name", "fieldValidation"}, {"in", "query"}};
    // With no body described, kubectl builds its patches from its own types, and needs no merge keys from here.
    paths[api::object_path({std::string{kind.name}, "{namespace}", "{name}"})] = {
        {"get", {{kIdentity, identity}}},
        {"patch", {{kIdentity, identity}, {"parameters", json::array(1, validation)}}}};
    components.add(kind.name)[kIdentity] = json::array(1, identity);
  }
  if (paths.empty()) return std::nullopt;
  return json::value{{"openapi", "3.0.0"},
                     {"info", {{"title", "podkeeper"}, {"version", "v1"}}},
                     {"paths", std::move(paths)},
                     {"components", {{"schemas", components.take()}}}};
}

}  // namespace podkeeper::coordinator
