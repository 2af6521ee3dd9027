#pragma once

#include "coordinator/model/names.h"
#include "coordinator/model/placement.h"
#include "manifests/values/ephemeral_volumes.h"
#include "manifests/values/quantity.h"

namespace podkeeper::coordinator {

// What a claim and a volume have in common.
struct Storage : StoredObject {
  using StoredObject::StoredObject;

  JsonView access_modes = spec()["accessModes"];
  JsonView storage_class = spec()["storageClassName"];  // Absent is not the same as empty.
  bool is_block = spec()["volumeMode"].text() == "Block";
  std::string_view phase = status()["phase"].text();

  bool has_mode(std::string_view mode) const { return std::ranges::count(access_modes.strings(), mode) > 0; }
};

struct Claim final : Storage {
  using Storage::Storage;
  static constexpr const char* kKind = "PersistentVolumeClaim";

  JsonView volume_name = spec()["volumeName"];
  JsonView size = spec()["resources"]["requests"]["storage"];
  JsonView selector = spec()["selector"];
};

struct ClaimReference {
  JsonView source;
  std::string_view ns = source["namespace"].text();
  std::string_view name = source["name"].text();
  std::string_view uid = source["uid"].text();  // Empty while the volume is only reserved.

  explicit operator bool() const { return static_cast<bool>(source); }
};

struct Volume final : Storage {
  using Storage::Storage;
  static constexpr const char* kKind = "PersistentVolume";

  ClaimReference claim{spec()["claimRef"]};
  JsonView capacity = spec()["capacity"];
  bool is_host_folder = spec()["hostPath"] || spec()["local"];
  bool is_of_shared_class = annotation(api::kProvisionerAnnotation).text() == api::kSharedProvisioner;
  bool is_of_local_class = annotation(api::kProvisionerAnnotation).text() == api::kLocalProvisioner;
  std::string_view path = spec()[spec()["local"] ? "local" : "hostPath"]["path"].text();
  std::string_view deleted_with_pod = annotation(manifests::kDeletedWithAnnotation).text();  // Its uid, or nothing.

  manifests::Quantity size() const { return manifests::amount_of(capacity["storage"]); }
  NodeSelector nodes() const { return {spec()["nodeAffinity"]["required"]}; }

  void add_tags(std::set<std::string>& tags) const override {
    tags.insert("volume of " + std::string{claim.uid});
    if (is_of_shared_class && annotation(api::kFolderMadeAnnotation)) tags.insert("used shared volume");
  }
  std::int64_t moves() const { return parse_integer(annotation(kMovesAnnotation).text()).value_or(0); }
};

struct StorageClass final : StoredObject {
  using StoredObject::StoredObject;
  static constexpr const char* kKind = "StorageClass";

  std::string_view provisioner = (*this)["provisioner"].text();
  bool waits_for_first_consumer = (*this)["volumeBindingMode"].text() == "WaitForFirstConsumer";
  bool is_built_in = provisioner == "podkeeper/" + key.name && (key.name == "local" || key.name == "shared");
  // The built-in ones that an earlier release stored do not say so.
  bool allows_expansion = (*this)["allowVolumeExpansion"] ? (*this)["allowVolumeExpansion"].is_true() : is_built_in;
  // Only ephemeral volumes are ever deleted, so the built-in classes say Retain.
  bool deletes_ephemeral_volumes =
      provisioner == api::kLocalProvisioner && (is_built_in || (*this)["reclaimPolicy"].text() == "Delete");
};

struct ConfigMap final : StoredObject {
  using StoredObject::StoredObject;
  static constexpr const char* kKind = "ConfigMap";

  std::string_view value_of(std::string_view name) const { return (*this)["data"][name].text(); }
};

}  // namespace podkeeper::coordinator
