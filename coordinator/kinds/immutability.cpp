#include "coordinator/kinds/immutability.h"

#include "manifests/objects/failover.h"

namespace podkeeper::coordinator {
namespace {

// The first field that differs, of those that `is_fixed` picks.
template <class Test>
std::string first_change(JsonView before, JsonView after, Test is_fixed) {
  for (const JsonView side : {before, after}) {
    for (const auto& [field, value] : side.entries()) {
      if (is_fixed(field) && before[field].value() != after[field].value()) return std::string{field};
    }
  }
  return "";
}

bool is_fixed_in_spec(const StoredObject& old, std::string_view field) {
  const std::string& kind = old.key.kind;
  if (kind == "Pod") return !has_word("tolerations schedulingGates", field);
  if (kind == "ReplicaSet" || kind == "Deployment") return field == "selector";
  if (kind == "Node") return has_word("podCIDR podCIDRs", field);
  if (kind == "StatefulSet") return has_word("selector serviceName podManagementPolicy volumeClaimTemplates", field);
  if (kind == "PersistentVolumeClaim") return field != "volumeName" || old.spec()[field];
  return kind == "PersistentVolume" && has_word("hostPath local volumeMode nodeAffinity", field);
}

bool is_fixed_at_top(const StoredObject& old, std::string_view field) {
  if (old.key.kind == "PriorityClass") return has_word("value preemptionPolicy", field);
  if (old.key.kind == "StorageClass") return has_word("provisioner parameters reclaimPolicy volumeBindingMode", field);
  if (old.key.kind == "EndpointSlice") return field == "addressType";
  if (old.key.kind == "ControllerRevision") return field == "data";
  return (old.key.kind == "Secret" && field == "type") ||
         (old["immutable"].is_true() && has_word("data binaryData immutable", field));
}

}  // namespace

ApiResult<void> check_update(JsonView updated, const StoredObject& old) {
  if (old.is_mirror() && updated.value() != old.document)
    return forbidden(old.key, "it comes from a file on the node " + old.node + "; edit that");
  std::string field = first_change(old.document, updated, [&](auto name) { return is_fixed_at_top(old, name); });
  if (const auto inner =
          first_change(old.spec(), updated["spec"], [&](auto name) { return is_fixed_in_spec(old, name); });
      !inner.empty())
    field = "spec." + inner;
  if (field == "spec.resources")
    return invalid(old.key, field, "a claim cannot be resized, and need not be: its size is not enforced");
  if (!field.empty())
    return invalid(old.key, field, "field is immutable; delete the " + old.key.kind + " and create it again");
  // Its node may not hear of a change, and both sides must count on the same.
  for (const std::string_view name :
       {manifests::kFailoverAnnotation, manifests::kPinnedAnnotation, manifests::kNetworkAnnotation}) {
    if (old.key.kind == "Pod" && old.annotation(name).value() != updated["metadata"]["annotations"][name].value())
      return invalid(old.key, "metadata.annotations", std::string{name} + " is fixed for the life of a pod");
  }
  for (const JsonView gate : updated["spec"]["schedulingGates"].items()) {
    if (!old.spec()["schedulingGates"].item_with("name", gate["name"].text()))
      return invalid(old.key, "spec.schedulingGates", "can only be removed");
  }
  return {};
}

}  // namespace podkeeper::coordinator
