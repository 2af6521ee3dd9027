#include "manifests/kinds/kind.h"
#include "manifests/validation/pod_defaults.h"
#include "manifests/validation/validate.h"

namespace podkeeper::manifests {
namespace {

void validate_pod(const Field& pod) {
  validate_pod_spec(pod["spec"], {});
  // Kubernetes checks this in a Pod, and not in a template.
  for (const Field& list : {pod["spec"]["containers"], pod["spec"]["initContainers"]}) {
    for (const Field& container : list.items()) {
      const Field image = container["image"];
      if (trim(image.text()) != image.text()) image.error("must not start or end with a space");
    }
  }
  check_network(pod);
}

void for_each_record(json::object& parent, const char* list, void (*complete)(json::object&)) {
  json::value* items = parent.if_contains(list);
  if (items == nullptr) return;
  for (json::value& item : items->as_array()) {
    if (item.is_object()) complete(item.get_object());
  }
}

void complete_container(json::object& container) {
  const auto limits = JsonView{container["resources"]}["limits"].entries();
  json::object resources = object_at(container, "resources");
  for (const auto& [resource, limit] : limits) object_at(resources, "requests").emplace(resource, limit.value());
  container["resources"] = std::move(resources);
}

void complete_pod(json::object& pod) {
  json::value* spec = pod.if_contains("spec");
  if (spec == nullptr) return;
  for (const char* list : {"initContainers", "containers"})
    for_each_record(spec->as_object(), list, complete_container);
  for_each_record(spec->as_object(), "volumes", [](json::object& volume) {
    if (volume.size() == 1) volume["emptyDir"].emplace_object();
  });
}

void complete_stored_pod(json::object& pod) {
  object_at(pod, "spec").emplace("enableServiceLinks", true);
  add_pod_defaults(pod["spec"]);
}

Columns pod_columns(const Row& row) {
  const PodSummary pod = summarize_pod(row.object);
  return {row.name(),
          {"Ready", pod.ready},
          {"Status", pod.status},
          {"Restarts", pod.restarts},
          row.age(),
          {"IP", or_none(row.status["podIP"].string()), true},
          {"Node", or_none(row.spec["nodeName"].string()), true},
          {"Nominated Node", or_none(row.status["nominatedNodeName"].string()), true}};
}

}  // namespace

extern constinit const Kind kPod{
    .name = "Pod",
    .api_version = "v1",
    .plural = "pods",
    .short_name = "po",
    .use = Use::kOnNode,
    .validate = validate_pod,
    .complete = complete_pod,
    .complete_stored = complete_stored_pod,
    .columns = pod_columns,
    .selectable_fields =
        "spec.hostNetwork spec.nodeName spec.restartPolicy spec.schedulerName spec.serviceAccountName "
        "status.nominatedNodeName status.phase status.podIP",
    .on_node = OnNode::kRun,
    .is_shown_when_deleted = true,
};

}  // namespace podkeeper::manifests
