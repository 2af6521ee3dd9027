#include "coordinator/model/kind_handler.h"
#include "coordinator/rules/api_access.h"
#include "coordinator/rules/pod_sets.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::array kSystemNamespaces{"default", "kube-system", kLeaseNamespace};

std::vector<json::value> built_in_namespaces() {
  std::vector<json::value> namespaces;
  namespaces.reserve(kSystemNamespaces.size());
  for (const char* name : kSystemNamespaces) namespaces.push_back(new_document({"Namespace", "", name}));
  return namespaces;
}

ApiResult<void> admit_namespace(const Admission& ns) {
  if (ns.old != nullptr) {
    ns.document.as_object()["spec"] = ns.old->spec().value();
  } else {
    ns.status()["phase"] = "Active";
    ns.spec()["finalizers"] = json::array{"kubernetes"};
  }
  return {};
}

ApiResult<void> may_delete_namespace(const StoredObject& ns, const Cluster& /*cluster*/) {
  if (std::ranges::count(kSystemNamespaces, ns.key.name) > 0) return forbidden(ns.key, "it is built in");
  return {};
}

std::int64_t mark_terminating(json::value& document, const StoredObject& /*ns*/, std::optional<std::int64_t>) {
  object_at(document, "status")["phase"] = "Terminating";
  return 0;
}

Plan empty_namespace(const StoredObject& ns, const ClusterView& view) {
  Plan plan;
  bool is_empty = true;
  for (const Kind& kind : manifests::all_kinds()) {
    for (const StoredObject* object : view.cluster.list(std::string{kind.name}, ns.key.name)) {
      if (object->is_mirror()) continue;
      is_empty = false;
      if (!object->is_deleting() && !waits_for_higher_ordinal(*object, view.cluster)) plan.remove(*object);
    }
  }
  if (is_empty) plan.patch(ns, {{"spec", {{"finalizers", nullptr}}}});
  return plan;
}

Plan control_namespace(const StoredObject& ns, const ClusterView& view) {
  if (ns.is_deleting()) return empty_namespace(ns, view);
  Plan plan;
  provide_api_access(ns, view.cluster, plan);
  return plan;
}

void wake_for_root_certificate(const Change& change, const ClusterView& view, Wakes& wakes) {
  const ObjectKey& key = change.object().key;
  if (is_provided_for_api_access(key)) wakes.add(view.cluster.find_namespace(key.ns));
}

}  // namespace

extern constinit const KindHandler kNamespaceHandler{
    .kind = "Namespace",
    .built_ins = built_in_namespaces,
    .admit = admit_namespace,
    .may_delete = may_delete_namespace,
    .begin_deletion = mark_terminating,
    .control = control_namespace,
    .triggers = {{"ConfigMap", wake_for_root_certificate}},
};

}  // namespace podkeeper::coordinator
