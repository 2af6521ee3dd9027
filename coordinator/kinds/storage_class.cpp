#include "coordinator/model/kind_handler.h"

namespace podkeeper::coordinator {
namespace {

std::vector<json::value> built_in_storage_classes() {
  std::vector<json::value> classes;
  for (const std::string_view provisioner : {api::kLocalProvisioner, api::kSharedProvisioner}) {
    json::object metadata{{"name", split(provisioner, '/').back()}};
    if (provisioner == api::kLocalProvisioner) object_at(metadata, "annotations")[kDefaultClassAnnotation] = "true";
    classes.push_back({{"metadata", std::move(metadata)},
                       {"provisioner", provisioner},
                       {"reclaimPolicy", "Retain"},
                       {"volumeBindingMode", "WaitForFirstConsumer"}});
  }
  return classes;
}

}  // namespace

extern constinit const KindHandler kStorageClassHandler{
    .kind = "StorageClass",
    .make = make_as<StorageClass>,
    .built_ins = built_in_storage_classes,
    .fixed_fields = "provisioner parameters reclaimPolicy volumeBindingMode",
};

}  // namespace podkeeper::coordinator
