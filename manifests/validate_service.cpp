#include "manifests/validate.h"

namespace podkeeper::manifests {
namespace {

constexpr std::int64_t kLowestNodePort = 30000;
constexpr std::int64_t kHighestNodePort = 32767;
constexpr std::int64_t kLongestAffinitySeconds = 86400;

void check_ports(const Field& list, bool has_node_ports) {
  const auto ports = list.items();
  std::set<std::string> names;
  std::set<std::string> numbers;
  for (const Field& port : ports) {
    if (ports.size() > 1 && port["name"].text().empty()) port["name"].error("is required when there are several ports");
    check_name(port["name"], dns_label_fault);
    check_unique(port["name"], names);
    check_name(port["appProtocol"], qualified_name_fault);
    port["port"].require_range(1, kHighestPort);
    if (port["targetPort"].value() != port["port"].value()) check_port_reference(port["targetPort"]);
    for (const Field& number : {port["port"], port["nodePort"]}) {
      if (number.integer().value_or(0) == 0) continue;
      const std::string name = to_text(number.value()) + "/" + port["protocol"].string();
      if (!numbers.insert(std::string{number.key()} + name).second) number.error(name + " is used twice");
    }
    if (port["nodePort"].integer().value_or(0) == 0) continue;
    if (!has_node_ports) forbid(port["nodePort"], "unless the type is NodePort or LoadBalancer");
    port["nodePort"].require_range(kLowestNodePort, kHighestNodePort);
  }
}

}  // namespace

void validate_service(const Field& service) {
  const Field spec = service["spec"];
  const std::string_view type = spec["type"].text();
  const bool has_node_ports = type == "NodePort" || type == "LoadBalancer";
  const Field address = spec["clusterIP"];
  const bool headless = address.text() == "None";

  if (type == "ExternalName") {
    const Field name = spec["externalName"];
    name.require();
    name.check(name.text(),
               dns_subdomain_fault(name.text().substr(0, name.text().size() - (name.text().ends_with('.') ? 1 : 0))));
    forbid(address, "with the type ExternalName");
  } else if (!headless) {
    spec["ports"].require();
    check_name(address, ip_address_fault);
  }
  if (headless && has_node_ports) address.error("cannot be None with the type " + std::string{type});
  check_ports(spec["ports"], has_node_ports);
  check_labels(spec["selector"]);
  for (const Field& external : spec["externalIPs"].items()) {
    check_name(external, ip_address_fault);
    if (external.text().starts_with("127.") || external.text() == "::1")
      external.error("must not be a loopback address");
  }
  for (const Field& range : spec["loadBalancerSourceRanges"].items()) check_name(range, address_range_fault);
  std::set<std::string> families;
  for (const Field& family : spec["ipFamilies"].items()) check_unique(family, families);
  if (spec["healthCheckNodePort"].integer() > 0 &&
      (type != "LoadBalancer" || spec["externalTrafficPolicy"].text() != "Local")) {
    forbid(spec["healthCheckNodePort"], "unless the type is LoadBalancer and externalTrafficPolicy is Local");
  }
  if (!has_node_ports && !spec["externalIPs"])
    forbid(spec["externalTrafficPolicy"], "on a Service that is not reached from outside");
  if (type != "LoadBalancer") {
    for (const char* field : {"loadBalancerSourceRanges", "loadBalancerClass", "allocateLoadBalancerNodePorts"}) {
      forbid(spec[field], "unless the type is LoadBalancer");
    }
  }
  if (spec["sessionAffinity"].text() == "ClientIP") {
    spec["sessionAffinityConfig"]["clientIP"]["timeoutSeconds"].require_range(1, kLongestAffinitySeconds);
  }
}

}  // namespace podkeeper::manifests
