#include "tests/support/pod_builder.h"

#include <cassert>

#include "base/text.h"
#include "manifests/schema/patch.h"
#include "manifests/yaml/yaml_reader.h"
#include "manifests/yaml/yaml_writer.h"

namespace podkeeper::testing {

json::value from_yaml(const std::string& text) {
  manifests::Diagnostics diagnostics;
  const auto documents = manifests::read_yaml(text, diagnostics);
  assert(diagnostics.empty());
  return documents.at(0).value;
}

PodBuilder::PodBuilder(std::string name, const Argv& command)
    : name_{std::move(name)}, pod_{{"apiVersion", "v1"}, {"kind", "Pod"}} {
  object_at(pod_, "metadata")["name"] = name_;
  container("main", command);
}

PodBuilder& PodBuilder::add(const std::string& list, const std::string& name, const Argv& command) {
  json::value& items = object_at(pod_, "spec")[last_list_ = list];
  if (items.is_null()) items.emplace_array();
  items.as_array().push_back(
      {{"name", name}, {"image", "host"}, {"command", json::array(command.begin(), command.end())}});
  return *this;
}

PodBuilder& PodBuilder::container(const std::string& name, const Argv& command) {
  return add("containers", name, command);
}

PodBuilder& PodBuilder::init(const std::string& name, const Argv& command) {
  return add("initContainers", name, command);
}

PodBuilder& PodBuilder::with(const std::string& field, const std::string& value) {
  object_at(pod_, "spec")[last_list_].as_array().back().as_object()[field] = from_yaml(value);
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
  return with("lifecycle", "{preStop: {" + exec_handler(command) + "}}");
}

PodBuilder& PodBuilder::pre_stop_sleep(Duration period) {
  return with("lifecycle", "{preStop: {sleep: {seconds: " + std::to_string(period / 1s) + "}}}");
}

std::string PodBuilder::program() const {
  return JsonView{pod_.at("spec")}["containers"].items().at(0)["command"].strings().at(0);
}

std::string PodBuilder::yaml() const { return manifests::to_yaml(json::value(pod_)); }

std::string PodBuilder::in_set(const std::string& kind, int replicas, const std::string& more) const {
  json::value pod_template{{"metadata", pod_.at("metadata")}, {"spec", pod_.at("spec")}};
  object_at(pod_template, "metadata").erase("name");
  object_at(object_at(pod_template, "metadata"), "labels")["app"] = name_;
  const json::value spec{
      {"replicas", replicas}, {"selector", {{"matchLabels", {{"app", name_}}}}}, {"template", pod_template}};
  return manifests::to_yaml(json::value{{"apiVersion", "apps/v1"},
                                        {"kind", kind},
                                        {"metadata", {{"name", name_}}},
                                        {"spec", manifests::merge_patch(spec, from_yaml(more))}});
}

std::string PodBuilder::in_daemon_set(const std::string& more) const {
  json::value set = from_yaml(in_set("DaemonSet", 0, more));
  object_at(set, "spec").erase("replicas");
  return manifests::to_yaml(set);
}

std::string PodBuilder::in_job(const std::string& more) const {
  json::value job = from_yaml(in_set("Job", 0, more));
  job.at("apiVersion") = "batch/v1";
  for (const char* field : {"replicas", "selector"}) object_at(job, "spec").erase(field);
  job.at_pointer("/spec/template/spec").as_object().emplace("restartPolicy", "Never");
  return manifests::to_yaml(job);
}

std::string PodBuilder::in_cron_job(const std::string& schedule, const std::string& more) const {
  json::value cron_job = from_yaml(in_job());
  const json::value spec{{"schedule", schedule}, {"jobTemplate", {{"spec", cron_job.at("spec")}}}};
  cron_job.at("kind") = "CronJob";
  cron_job.at("spec") = manifests::merge_patch(spec, from_yaml(more));
  return manifests::to_yaml(cron_job);
}

std::string disruption_budget(const std::string& name, const std::string& limit) {
  return "apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: " + name +
         "}\nspec: {selector: {matchLabels: {app: " + name + "}}, " + limit + "}\n";
}

std::string priority_class(const std::string& name, std::int64_t value, bool is_default) {
  return "apiVersion: scheduling.k8s.io/v1\nkind: PriorityClass\nmetadata: {name: " + name +
         "}\nvalue: " + std::to_string(value) + (is_default ? "\nglobalDefault: true\n" : "\n");
}

std::string config_map(const std::string& name, const std::string& data) {
  return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\ndata: " + data + "\n";
}

std::string secret(const std::string& name, const std::string& data) {
  return "apiVersion: v1\nkind: Secret\nmetadata: {name: " + name + "}\nstringData: " + data + "\n";
}

std::string exec_handler(const Argv& command) {
  return "exec: {command: " + to_text(json::array(command.begin(), command.end())) + "}";
}

std::string with_claim(const std::string& storage_class, const std::string& more) {
  return "{volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: " + storage_class +
         ", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}], " + more + "}";
}

std::string with_failover(const std::string& set, const std::string& lease) {
  json::value document = from_yaml(set);
  object_at(object_at(document, "metadata"), "annotations")["podkeeper/failover-after"] = lease;
  return to_text(document);
}

JsonView at_path(JsonView root, const std::string& path) {
  for (const std::string_view step : split(path, '.')) {
    const auto index = parse_integer(step);
    const auto items = root.items();
    root = index && *index < std::ssize(items) ? items[*index] : root[step];
  }
  return root;
}

}  // namespace podkeeper::testing
