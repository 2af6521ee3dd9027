#include "coordinator/model/kind_handler.h"

namespace podkeeper::coordinator {
namespace {

json::value built_in_class(std::string_view provisioner) {
  return new_document({"StorageClass", "", std::string{split(provisioner, '/').back()}},
                      {{"provisioner", provisioner},
                       {"reclaimPolicy", "Retain"},
                       {"allowVolumeExpansion", true},
                       {"volumeBindingMode", "WaitForFirstConsumer"}});
}

std::vector<json::value> built_in_storage_classes() {
  json::value local = built_in_class(api::kLocalProvisioner);
  annotations_in(local)[kDefaultClassAnnotation] = "true";
  return {local, built_in_class(api::kSharedProvisioner)};
}

}  // namespace

extern constinit const KindHandler kStorageClassHandler{
    .kind = "StorageClass",
    .make = make_as<StorageClass>,
    .built_ins = built_in_storage_classes,
    .fixed_fields = "provisioner parameters reclaimPolicy volumeBindingMode",
};

}  // namespace podkeeper::coordinator
