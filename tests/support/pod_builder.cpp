#include "tests/support/pod_builder.h"

#include <cassert>

#include "manifests/yaml_reader.h"
#include "manifests/yaml_writer.h"

namespace podkeeper::testing {
namespace {

json::value from_yaml(const std::string& text) {
  manifests::Diagnostics diagnostics;
  const auto documents = manifests::read_yaml(text, diagnostics);
  assert(diagnostics.empty());
  return documents.at(0).value;
}

}  // namespace

PodBuilder::PodBuilder(std::string name, const Argv& command)
    : name_{std::move(name)}, pod_{{"apiVersion", "v1"}, {"kind", "Pod"}} {
  object_at(pod_, "metadata")["name"] = name_;
  object_at(pod_, "spec")["containers"].emplace_array();
  container("main", command);
}

PodBuilder& PodBuilder::container(const std::string& name, const Argv& command) {
  object_at(pod_, "spec")["containers"].as_array().push_back(
      {{"name", name}, {"image", "host"}, {"command", json::array(command.begin(), command.end())}});
  return *this;
}

PodBuilder& PodBuilder::with(const std::string& field, const std::string& value) {
  object_at(pod_, "spec")["containers"].as_array().back().as_object()[field] = from_yaml(value);
  return *this;
}

PodBuilder& PodBuilder::spec(const std::string& field, const std::string& value) {
  object_at(pod_, "spec")[field] = from_yaml(value);
  return *this;
}

PodBuilder& PodBuilder::metadata(const std::string& field, const std::string& value) {
  object_at(pod_, "metadata")[field] = from_yaml(value);
  return *this;
}

PodBuilder& PodBuilder::pre_stop(const Argv& command) {
  return with("lifecycle",
              "{preStop: {exec: {command: " + to_text(json::array(command.begin(), command.end())) + "}}}");
}

PodBuilder& PodBuilder::pre_stop_sleep(Duration period) {
  return with("lifecycle", "{preStop: {sleep: {seconds: " + std::to_string(period / 1s) + "}}}");
}

std::string PodBuilder::program() const {
  return JsonView{pod_.at("spec")}["containers"].items().at(0)["command"].strings().at(0);
}

std::string PodBuilder::yaml() const { return manifests::to_yaml(json::value(pod_)); }

std::string priority_class(const std::string& name, std::int64_t value, bool is_default) {
  return "apiVersion: scheduling.k8s.io/v1\nkind: PriorityClass\nmetadata: {name: " + name +
         "}\nvalue: " + std::to_string(value) + (is_default ? "\nglobalDefault: true\n" : "\n");
}

}  // namespace podkeeper::testing
