#include "coordinator/model/kind_handler.h"

namespace podkeeper::coordinator {
namespace {

std::vector<json::value> built_in_priority_classes() {
  std::vector<json::value> classes;
  for (const char* name : {"system-cluster-critical", "system-node-critical"})
    classes.push_back(new_document({"PriorityClass", "", name}, {{"value", *manifests::system_priority(name)}}));
  return classes;
}

ApiResult<void> admit_priority_class(const Admission& written) {
  const PriorityClass* other = written.view.cluster.default_priority_class();
  if (other == nullptr || other == written.old || !PriorityClass{written.document, {}}.is_default) return {};
  return forbidden(written.key, "the PriorityClass " + other->key.name + " is the default already");
}

ApiResult<void> may_delete_priority_class(const StoredObject& object, const Cluster& /*cluster*/) {
  if (manifests::system_priority(object.key.name)) return forbidden(object.key, "it is built in");
  return {};
}

}  // namespace

extern constinit const KindHandler kPriorityClassHandler{
    .kind = "PriorityClass",
    .make = make_as<PriorityClass>,
    .built_ins = built_in_priority_classes,
    .admit = admit_priority_class,
    .fixed_fields = "value preemptionPolicy",
    .may_delete = may_delete_priority_class,
};

}  // namespace podkeeper::coordinator
