// Ingress and IngressClass. An ingress controller, such as Traefik, acts on them.
#include "coordinator/model/kind_handler.h"

namespace podkeeper::coordinator {
namespace {

constexpr const char* kIngressClassKind = "IngressClass";

struct Ingress final : StoredObject {
  using StoredObject::StoredObject;
  static constexpr const char* kKind = "Ingress";

  std::string class_name = spec()["ingressClassName"].string();
  // The annotation is the older way to name one.
  bool has_class = !class_name.empty() || annotation("kubernetes.io/ingress.class");
};

// Of several default classes, the newest counts.
ApiResult<void> admit_ingress(const Admission& ingress) {
  if (Ingress{ingress.document, {}}.has_class) return {};
  ingress.keep_in_spec("ingressClassName");
  StoredObjects classes = ingress.old == nullptr ? ingress.view.cluster.list(kIngressClassKind) : StoredObjects{};
  std::ranges::sort(classes, {}, &StoredObject::uid);
  for (const StoredObject* each : classes) {
    if (each->annotation("ingressclass.kubernetes.io/is-default-class").text() == "true")
      ingress.spec()["ingressClassName"] = each->key.name;
  }
  return {};
}

Plan control_ingress(const StoredObject& object, const ClusterView& view) {
  const std::string& name = as<Ingress>(object).class_name;
  Plan plan;
  if (view.cluster.list(kIngressClassKind).empty()) {
    plan.explain("NoIngressController",
                 "Nothing serves it. Copy addons/traefik.yaml from podkeeper's docs into the manifest directory");
  } else if (!name.empty() && view.cluster.find({kIngressClassKind, "", name}) == nullptr) {
    plan.explain("NoIngressController", "Nothing serves it, since there is no IngressClass " + quote(name));
  }
  return plan;
}

}  // namespace

extern constinit const KindHandler kIngressHandler{
    .kind = Ingress::kKind,
    .make = make_as<Ingress>,
    .admit = admit_ingress,
    .control = control_ingress,
    .triggers = {{kIngressClassKind, wake_all<Ingress>}},
};

extern constinit const KindHandler kIngressClassHandler{.kind = kIngressClassKind, .fixed_fields = "spec.controller"};

}  // namespace podkeeper::coordinator
