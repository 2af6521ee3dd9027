#include "manifests/kinds.h"

#include "manifests/validate.h"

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
constexpr std::array kKinds{
    Kind{"Pod", "v1", true, dns_subdomain_fault, validate_pod, complete_pod, true},
    Kind{"PriorityClass", "scheduling.k8s.io/v1", false, dns_subdomain_fault, validate_priority_class, nullptr, true},
    Kind{"ConfigMap", "v1", true, dns_subdomain_fault, validate_config_map, nullptr, true},
    Kind{"Secret", "v1", true, dns_subdomain_fault, validate_secret, nullptr, true},
    Kind{"ReplicaSet", kApps, true, dns_subdomain_fault, validate_replica_set},
    Kind{"Deployment", kApps, true, dns_subdomain_fault, validate_deployment},
    Kind{"StatefulSet", kApps, true, dns_label_fault, validate_stateful_set},
    Kind{"Service", "v1", true, service_name_fault, validate_service, complete_service},
    Kind{"PersistentVolumeClaim", "v1", true, dns_subdomain_fault, validate_claim},
    Kind{"PersistentVolume", "v1", false, dns_subdomain_fault, validate_persistent_volume},
    Kind{"StorageClass", "storage.k8s.io/v1", false, dns_subdomain_fault, validate_storage_class},
    Kind{"Namespace", "v1", false, dns_label_fault},
    Kind{"ServiceAccount", "v1", true, dns_subdomain_fault},
};

// The other kinds of the API groups that hold ours, so that a misspelt kind can be told from an unserved one.
constexpr std::string_view kUnservedKinds =
    "Binding ComponentStatus ControllerRevision CronJob DaemonSet Endpoints Event Ingress Job LimitRange List Node "
    "PodTemplate ReplicationController ResourceQuota";

bool is_our_group(std::string_view api_version) {
  const auto slash = api_version.find('/');
  const std::string_view group = slash == std::string_view::npos ? "" : api_version.substr(0, slash);
  return group.empty() || group == "apps" || group == "scheduling.k8s.io";
}

}  // namespace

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
  if (const Kind* kind = custom ? nullptr : find_kind(name.text())) {
    if (kind->api_version == version.text()) return kind;
    version.error(quote(version.text()) + " does not serve " + name.string() + "; use " +
                  std::string{kind->api_version});
    return nullptr;
  }
  std::vector<std::string_view> known = words(kUnservedKinds);
  if (!is_our_group(version.text()) || std::ranges::count(known, name.text()) > 0) {
    name.warn(printable(name.text()) + " is not supported, and is skipped");
    return nullptr;
  }
  for (const Kind& kind : kKinds) known.insert(known.begin(), kind.name);
  name.error("unknown kind " + quote(name.text()) + suggestion(name.text(), known));
  return nullptr;
}

std::optional<std::int64_t> system_priority(std::string_view class_name) {
  if (class_name == "system-cluster-critical") return 2'000'000'000;
  if (class_name == "system-node-critical") return 2'000'001'000;
  return std::nullopt;
}

}  // namespace podkeeper::manifests
