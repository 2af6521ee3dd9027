#include "manifests/validation/validate.h"

namespace podkeeper::manifests {
namespace {

void check_field_path(const Field& path, bool in_volume) {
  const std::string_view text = path.text();
  for (const std::string_view prefix : {"metadata.labels['", "metadata.annotations['"}) {
    if (!text.starts_with(prefix) || !text.substr(prefix.size()).ends_with("']")) continue;
    const std::string_view key = text.substr(prefix.size(), text.size() - prefix.size() - 2);
    return path.check(
        key, qualified_name_problem(prefix.starts_with("metadata.labels") ? std::string{key} : lower_case(key)));
  }
  if (in_volume)
    return check_choice(
        path, {"metadata.name", "metadata.namespace", "metadata.uid", "metadata.labels", "metadata.annotations"});
  if (text == "spec.host") return;  // An old name of spec.nodeName.
  check_choice(path, {"metadata.name", "metadata.namespace", "metadata.uid", "spec.nodeName", "spec.serviceAccountName",
                      "status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs"});
}

void check_resource_reference(const Field& reference, bool in_volume) {
  if (!reference) return;
  if (in_volume) reference["containerName"].require();
  const Field resource = reference["resource"];
  if (!resource.text().starts_with("limits.hugepages-") && !resource.text().starts_with("requests.hugepages-")) {
    check_choice(resource, {"limits.cpu", "limits.memory", "limits.ephemeral-storage", "requests.cpu",
                            "requests.memory", "requests.ephemeral-storage"});
  }
  const Field divisor = reference["divisor"];
  if (divisor.text() == "0") return;
  if (resource.text().ends_with(".cpu")) return check_choice(divisor, {"1m", "1"});
  check_choice(divisor, {"1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei"});
}

void check_object_reference(const Field& reference) {
  if (!reference) return;
  reference["name"].require();
  check_name(reference["name"], dns_subdomain_problem);
  check_name(reference["key"], data_key_problem);
}

}  // namespace

void check_downward_reference(const Field& source, bool in_volume) {
  check_choice(source["fieldRef"]["apiVersion"], {"v1"});
  check_field_path(source["fieldRef"]["fieldPath"], in_volume);
  check_resource_reference(source["resourceFieldRef"], in_volume);
}

void validate_environment(const Field& container) {
  std::set<std::string> seen;
  for (const Field& variable : container["env"].items()) {
    const Field name = variable["name"];
    check_name(name, variable_name_problem);
    if (name && !seen.insert(name.string()).second)
      name.warn(quote(name.text()) + " is set twice; the last one counts");

    const Field source = variable["valueFrom"];
    if (!source) continue;
    if (!variable["value"].text().empty()) source.error("cannot be given with value");
    check_exactly_one(source, {"fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef"});
    check_downward_reference(source, false);
    check_object_reference(source["configMapKeyRef"]);
    check_object_reference(source["secretKeyRef"]);
  }
  for (const Field& source : container["envFrom"].items()) {
    check_name(source["prefix"], variable_name_problem);
    check_exactly_one(source, {"configMapRef", "secretRef"});
    check_object_reference(source["configMapRef"]);
    check_object_reference(source["secretRef"]);
  }
}

}  // namespace podkeeper::manifests
