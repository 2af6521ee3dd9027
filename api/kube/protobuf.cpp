#include "api/kube/protobuf.h"

#include <algorithm>
#include <array>
#include <protozero/pbf_reader.hpp>

#include "base/base64.h"
#include "base/text.h"

namespace podkeeper::api {
namespace {

constexpr std::string_view kMagic{"k8s\0", 4};

// A message, then NUMBER:NAME:TYPE for each field. A type of int is left out when zero, as text is when empty; int! is
// not. *T is repeated, =T is a map, and - is dropped.
constexpr std::string_view kMessages = R"(
Envelope 1:type:Type 2:raw:text 3:encoding:- 4:contentType:-
Type 1:apiVersion:text 2:kind:text
Meta 1:name:text 2:generateName:text 3:namespace:text 5:uid:text 6:resourceVersion:text 7:generation:- 8:created:- 11:labels:=text 12:annotations:=text 14:finalizers:*text
ConfigMap 1:metadata:Meta 2:data:=text 3:binaryData:=bytes 4:immutable:bool
Secret 1:metadata:Meta 2:data:=bytes 3:type:text 4:stringData:=text 5:immutable:bool
Namespace 1:metadata:Meta 2:spec:- 3:status:-
ServiceAccount 1:metadata:Meta
PriorityClass 1:metadata:Meta 2:value:int 3:globalDefault:bool 4:description:text 5:preemptionPolicy:text
Deployment 1:metadata:Meta 2:spec:DeploymentSpec 3:status:-
DeploymentSpec 1:replicas:int! 2:selector:Selector 3:template:Template 4:strategy:Strategy
Strategy 1:type:text
Selector 1:matchLabels:=text
Template 1:metadata:Meta 2:spec:PodSpec
PodSpec 2:containers:*Container
Container 1:name:text 2:image:text 3:command:*text 6:ports:*ContainerPort
ContainerPort 3:containerPort:int
Service 1:metadata:Meta 2:spec:ServiceSpec 3:status:-
ServiceSpec 1:ports:*ServicePort 2:selector:=text 3:clusterIP:text 4:type:text 10:externalName:text
ServicePort 1:name:text 2:protocol:text 3:port:int 4:targetPort:IntOrString 5:nodePort:int
IntOrString 1:type:- 2:value:int 3:value:text
DeleteOptions 1:gracePeriodSeconds:int! 2:preconditions:Preconditions 3:orphanDependents:bool 4:propagationPolicy:text 5:dryRun:*text
Preconditions 1:uid:text 2:resourceVersion:text
)";

std::optional<std::vector<std::string_view>> fields_of(std::string_view message) {
  for (const std::string_view line : split(kMessages, '\n')) {
    if (auto row = words(line); !row.empty() && row.front() == message) return row;
  }
  return std::nullopt;
}

Result<json::value> decode_message(std::string_view bytes, std::string_view type);

Result<void> add_entry(json::object& map, std::string_view bytes, std::string_view type) {
  protozero::pbf_reader reader{bytes.data(), bytes.size()};
  std::array<std::string, 2> parts;
  while (reader.next()) {
    if (reader.tag() > 2 || reader.wire_type() != protozero::pbf_wire_type::length_delimited)
      return Error{"a map is malformed"};
    std::string& part = parts.at(reader.tag() - 1);
    part = reader.get_string();
  }
  map[parts[0]] = *decode_message(parts[1], type);
  return {};
}

Result<void> add_field(json::object& object, protozero::pbf_reader& reader, std::string_view name,
                       std::string_view type) {
  const bool is_number = type == "bool" || type.starts_with("int");
  if (reader.wire_type() != (is_number ? protozero::pbf_wire_type::varint : protozero::pbf_wire_type::length_delimited))
    return Error{"the field " + std::string{name} + " has the wrong type"};
  if (is_number) {
    const std::int64_t number = reader.get_int64();
    if (number != 0 || type == "int!") object[name] = type == "bool" ? json::value(true) : json::value(number);
    return {};
  }
  const std::string bytes = reader.get_string();
  if (type.starts_with('=')) return add_entry(object_at(object, name), bytes, type.substr(1));
  auto value = decode_message(bytes, type.substr(type.starts_with('*') ? 1 : 0));
  if (!value) return value.error();
  if (type.starts_with('*')) {
    array_at(object, name).push_back(std::move(*value));
  } else if (!bytes.empty()) {
    object[name] = std::move(*value);
  }
  return {};
}

Result<json::value> decode_message(std::string_view bytes, std::string_view type) {
  if (type == "text") return json::value(bytes);
  if (type == "bytes") return json::value(encode_base64(bytes));
  const auto fields = fields_of(type);
  if (!fields) return Error{quote(type) + " is not read as protobuf; send it as JSON, as `kubectl apply` does"};
  json::object object;
  protozero::pbf_reader reader{bytes.data(), bytes.size()};
  while (reader.next()) {
    const std::string number = std::to_string(reader.tag());
    const auto field =
        std::ranges::find_if(*fields, [&](std::string_view entry) { return entry.starts_with(number + ":"); });
    if (field != fields->end() && !field->ends_with(":-")) {
      const auto parts = split(*field, ':');
      if (const auto added = add_field(object, reader, parts[1], parts[2]); !added) return added.error();
      continue;
    }
    const char* const start = reader.data().data();
    reader.skip();
    // What is unset is sent all the same, as a zero or with a length of zero: one zero byte either way.
    if (field == fields->end() && *start != 0)
      return Error{"field " + number + " of " + std::string{type} +
                   " is not read as protobuf; send the object as JSON"};
  }
  return type == "IntOrString" ? object["value"] : json::value(std::move(object));
}

}  // namespace

Result<json::value> decode_protobuf(std::string_view body) {
  if (!body.starts_with(kMagic)) return Error{"the body is not Kubernetes' protobuf"};
  try {
    const auto envelope = decode_message(body.substr(kMagic.size()), "Envelope");
    if (!envelope) return envelope.error();
    const JsonView type = JsonView{*envelope}["type"];
    auto object = decode_message(JsonView{*envelope}["raw"].text(), type["kind"].text());
    if (!object) return object;
    if (!object->is_object()) return Error{"the body names no kind"};
    for (const auto& [key, value] : type.entries()) object->get_object()[key] = value.value();
    return object;
  } catch (const protozero::exception& error) {
    return Error{std::string{"the protobuf body is malformed: "} + error.what()};
  }
}

}  // namespace podkeeper::api
