// Ingress and IngressClass.
#include "manifests/kinds/kind.h"
#include "manifests/validation/validate.h"

namespace podkeeper::manifests {
namespace {

std::string_view ingress_host_problem(std::string_view host) {
  if (ip_address_problem(host).empty()) return "must be a DNS name, not an IP address";
  return dns_subdomain_problem(host.substr(host.starts_with("*.") ? 2 : 0));
}

void check_backend(const Field& backend) {
  check_exactly_one(backend, {"service", "resource"});
  check_name(backend["service"]["name"], service_name_problem);
  const Field port = backend["service"]["port"];
  check_exactly_one(port, {"name", "number"});
  check_name(port["name"], port_name_problem);
  port["number"].require_range(1, kHighestPort);
}

void validate_ingress(const Field& ingress) {
  const Field spec = ingress["spec"];
  if (spec["rules"].items().empty() && !spec["defaultBackend"]) spec.error("needs rules or a defaultBackend");
  check_name(spec["ingressClassName"], dns_subdomain_problem);
  check_backend(spec["defaultBackend"]);
  for (const Field& tls : spec["tls"].items()) check_name(tls["secretName"], dns_subdomain_problem);
  for (const Field& rule : spec["rules"].items()) {
    check_name(rule["host"], ingress_host_problem);
    for (const Field& route : rule["http"]["paths"].items()) {
      const std::string_view path = route["path"].text();
      if (!path.starts_with('/') && (!path.empty() || route["pathType"].text() != "ImplementationSpecific"))
        route["path"].error("must be an absolute path");
      check_backend(route["backend"]);
    }
  }
}

Columns ingress_columns(const Row& row) {
  const std::string hosts = field_of_each(row.spec["rules"], "host");
  return {row.name(),
          {"Class", or_none(row.spec["ingressClassName"].string())},
          {"Hosts", hosts.empty() ? "*" : hosts},
          {"Address", field_of_each(row.status["loadBalancer"]["ingress"], "ip")},
          {"Ports", row.spec["tls"] ? "80, 443" : "80"},
          row.age()};
}

Columns ingress_class_columns(const Row& row) {
  return {row.name(), {"Controller", row.spec["controller"].string()}, row.age()};
}

}  // namespace

extern constinit const Kind kIngress{
    .name = "Ingress",
    .api_version = "networking.k8s.io/v1",
    .plural = "ingresses",
    .short_name = "ing",
    .use = Use::kStored,
    .validate = validate_ingress,
    .complete_stored = [](json::object& ingress) { object_at(object_at(ingress, "status"), "loadBalancer"); },
    .columns = ingress_columns,
};

extern constinit const Kind kIngressClass{
    .name = "IngressClass",
    .api_version = "networking.k8s.io/v1",
    .plural = "ingressclasses",
    .namespaced = false,
    .use = Use::kStored,
    .columns = ingress_class_columns,
};

}  // namespace podkeeper::manifests
