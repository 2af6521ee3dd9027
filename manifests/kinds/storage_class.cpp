#include "manifests/kinds/kind.h"
#include "manifests/validation/validate.h"

namespace podkeeper::manifests {
namespace {

void validate_storage_class(const Field& storage_class) {
  const Field provisioner = storage_class["provisioner"];
  provisioner.check(provisioner.text(), qualified_name_problem(lower_case(provisioner.text())));
  check_choice(storage_class["reclaimPolicy"], {"Delete", "Retain"});
}

Columns storage_class_columns(const Row& row) {
  return {row.name(),
          {"Provisioner", row.object["provisioner"].string()},
          {"ReclaimPolicy", row.object["reclaimPolicy"].string()},
          {"VolumeBindingMode", row.object["volumeBindingMode"].string()},
          row.age()};
}

}  // namespace

extern constinit const Kind kStorageClass{
    .name = "StorageClass",
    .api_version = "storage.k8s.io/v1",
    .plural = "storageclasses",
    .short_name = "sc",
    .namespaced = false,
    .use = Use::kInCluster,
    .validate = validate_storage_class,
    .columns = storage_class_columns,
    .is_shown_when_deleted = true,
};

}  // namespace podkeeper::manifests
