#include "manifests/kinds/kind.h"
#include "manifests/validation/validate.h"

namespace podkeeper::manifests {
namespace {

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

void complete_service(json::object& service) {
  for_each_record(object_at(service, "spec"), "ports", [](json::object& port) {
    const json::value number = port["port"];
    json::value& target = port["targetPort"];
    if (target.is_null() || target == 0 || target == "") target = number;
  });
}

constexpr std::string_view kApps = "apps/v1";
// In an order in which they can be created: nothing needs a later one to exist.
constexpr std::array kKinds{
    Kind{"Namespace", "v1", "namespaces", "ns", false, Use::kInCluster, nullptr, nullptr, dns_label_fault},
    Kind{"PriorityClass", "scheduling.k8s.io/v1", "priorityclasses", "pc", false, Use::kOnNode,
         validate_priority_class},
    Kind{"StorageClass", "storage.k8s.io/v1", "storageclasses", "sc", false, Use::kInCluster, validate_storage_class},
    Kind{"ConfigMap", "v1", "configmaps", "cm", true, Use::kOnNode, validate_config_map},
    Kind{"Secret", "v1", "secrets", "", true, Use::kOnNode, validate_secret},
    Kind{"ServiceAccount", "v1", "serviceaccounts", "sa", true, Use::kStored},
    Kind{"PersistentVolume", "v1", "persistentvolumes", "pv", false, Use::kInCluster, validate_persistent_volume},
    Kind{"PersistentVolumeClaim", "v1", "persistentvolumeclaims", "pvc", true, Use::kInCluster, validate_claim},
    Kind{"Pod", "v1", "pods", "po", true, Use::kOnNode, validate_pod, complete_pod},
    Kind{"Service", "v1", "services", "svc", true, Use::kInCluster, validate_service, complete_service,
         service_name_fault},
    Kind{"EndpointSlice", "discovery.k8s.io/v1", "endpointslices", "", true, Use::kInCluster, validate_endpoint_slice},
    Kind{"Endpoints", "v1", "endpoints", "ep", true, Use::kServerMade},
    Kind{"Deployment", kApps, "deployments", "deploy", true, Use::kInCluster, validate_deployment},
    Kind{"ReplicaSet", kApps, "replicasets", "rs", true, Use::kInCluster, validate_replica_set},
    Kind{"StatefulSet", kApps, "statefulsets", "sts", true, Use::kInCluster, validate_stateful_set, nullptr,
         dns_label_fault},
    Kind{"ControllerRevision", kApps, "controllerrevisions", "", true, Use::kServerMade},
    Kind{"Node", "v1", "nodes", "no", false, Use::kServerMade, validate_node},
    Kind{"Lease", "coordination.k8s.io/v1", "leases", "", true, Use::kServerMade},
    Kind{"Event", "v1", "events", "ev", true, Use::kServerMade},
};

// The other kinds of the API groups that hold ours, so that a misspelt kind can be told from an unserved one.
constexpr std::string_view kUnservedKinds =
    "Binding ComponentStatus CronJob DaemonSet Ingress Job LimitRange List PodTemplate ReplicationController "
    "ResourceQuota";

bool is_our_group(std::string_view api_version) {
  const auto slash = api_version.find('/');
  const std::string_view group = slash == std::string_view::npos ? "" : api_version.substr(0, slash);
  return group.empty() || group == "apps" || group == "scheduling.k8s.io";
}

// What follows a space is the next line of the file, indented too far.
std::string first_word_of(const Field& field) {
  const auto space = field.text().find_first_of(" \n");
  return std::string{field.text().substr(0, space)} + (space == std::string_view::npos ? "" : " ...");
}

}  // namespace

std::span<const Kind> all_kinds() { return kKinds; }

const Kind* kind_called(std::string_view word) {
  const std::string name = lower_case(word.substr(0, word.find('.')));
  const auto* found = std::ranges::find_if(kKinds, [&](const Kind& kind) {
    return name == kind.plural || name == kind.short_name || name == lower_case(kind.name);
  });
  return found == kKinds.end() || name.empty() ? nullptr : found;
}

const Kind* find_kind(std::string_view name) {
  const auto* found = std::ranges::find(kKinds, name, &Kind::name);
  return found == kKinds.end() ? nullptr : found;
}

const Kind* identify(const Field& document) {
  const Field name = document["kind"];
  const Field version = document["apiVersion"];
  for (const Field& field : {version, name}) {
    if (!field.text().empty()) continue;
    std::vector<std::string_view> keys;
    for (const auto& [key, value] : document.entries()) keys.push_back(key);
    const auto near = field ? std::nullopt : nearest(field.key(), keys);
    if (near && *near != field.key()) {
      document[*near].error("unknown field" + suggestion(*near, {field.key()}));
    } else {
      field.error(field ? "must be text" : "is required");
    }
  }
  if (name.text().empty() || version.text().empty()) return nullptr;

  // A custom resource may share its kind's name with one of ours.
  const std::string_view group = version.text().substr(0, version.text().find('/'));
  const bool custom = group.find('.') != std::string_view::npos && !group.ends_with(".k8s.io");
  const Kind* kind = custom ? nullptr : find_kind(name.text());
  if (kind != nullptr && kind->use != Use::kServerMade) {
    if (kind->api_version == version.text()) return kind;
    version.error(quote(first_word_of(version)) + " does not serve " + name.string() + "; use " +
                  std::string{kind->api_version});
    return nullptr;
  }
  std::vector<std::string_view> known = words(kUnservedKinds);
  if (kind != nullptr || !is_our_group(version.text()) || std::ranges::count(known, name.text()) > 0) {
    name.warn(printable(first_word_of(name)) + " is not supported, and is skipped" +
              (name.text() == "Endpoints" ? "; write an EndpointSlice" : ""));
    return nullptr;
  }
  for (const Kind& served : kKinds) known.insert(known.begin(), served.name);
  name.error("unknown kind " + quote(first_word_of(name)) + suggestion(name.text(), known));
  return nullptr;
}

std::optional<std::int64_t> system_priority(std::string_view class_name) {
  if (class_name == "system-cluster-critical") return 2'000'000'000;
  if (class_name == "system-node-critical") return 2'000'001'000;
  return std::nullopt;
}

}  // namespace podkeeper::manifests
