#include "manifests/yaml/yaml_writer.h"

#include <yaml-cpp/emitter.h>

#include "base/text.h"
#include "manifests/yaml/yaml_scalar.h"

namespace podkeeper::manifests {
namespace {

void emit_string(YAML::Emitter& out, std::string_view text) {
  if (!resolve_plain_scalar(text).is_string() || text == "<<" || printable(text) != text) out << YAML::DoubleQuoted;
  out << repair_utf8(text);
}

void emit(YAML::Emitter& out, JsonView view) {
  const json::value& value = view.value();
  if (value.is_object()) {
    out << (value.get_object().empty() ? YAML::Flow : YAML::Block) << YAML::BeginMap;
    for (const auto& [key, child] : view.entries()) {
      emit_string(out, key);
      emit(out, child);
    }
    out << YAML::EndMap;
  } else if (value.is_array()) {
    out << (value.get_array().empty() ? YAML::Flow : YAML::Block) << YAML::BeginSeq;
    for (const JsonView child : view.items()) emit(out, child);
    out << YAML::EndSeq;
  } else if (value.is_string()) {
    emit_string(out, view.text());
  } else if (value.is_null()) {
    out << YAML::Null;
  } else {
    out << to_text(value);
  }
}

}  // namespace

std::string to_yaml(JsonView value) {
  YAML::Emitter out;
  emit(out, value);
  return std::string{out.c_str()} + "\n";
}

}  // namespace podkeeper::manifests
