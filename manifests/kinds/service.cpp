#include "base/ipv4.h"
#include "manifests/validation/validate.h"

namespace podkeeper::manifests {
namespace {

constexpr std::size_t kMostEndpoints = 1000;
constexpr std::int64_t kLongestAffinitySeconds = 86400;

void check_service_ports(const Field& list, bool has_node_ports) {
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

void warn_of_limits(const Field& spec) {
  constexpr const char* kOnlyIpv4 = "has no effect: the cluster's network is IPv4 alone";
  if (spec["type"].text() == "LoadBalancer")
    spec["type"].warn("is served as a NodePort; no load balancer is set up, and no external address is given");
  if (spec["ipFamilyPolicy"].text() == "RequireDualStack") spec["ipFamilyPolicy"].warn(kOnlyIpv4);
  for (const Field& family : spec["ipFamilies"].items()) {
    if (family.text() == "IPv6") family.warn(kOnlyIpv4);
  }
  for (const Field& external : spec["externalIPs"].items()) {
    if (!Ipv4::parse(external.text())) external.warn(kOnlyIpv4);
  }
}

}  // namespace

void validate_endpoint_slice(const Field& slice) {
  const bool is_ipv4 = slice["addressType"].text() == "IPv4";
  if (!is_ipv4) slice["addressType"].warn("is not IPv4, so the slice has no effect");
  if (slice["endpoints"].items().size() > kMostEndpoints) return slice["endpoints"].error("must not be more than 1000");
  for (const Field& endpoint : slice["endpoints"].items()) {
    endpoint["addresses"].require();
    check_name(endpoint["hostname"], dns_label_fault);
    for (const Field& address : is_ipv4 ? endpoint["addresses"].items() : std::vector<Field>{}) {
      const auto parsed = Ipv4::parse(address.text());
      if (!parsed) address.error(quote(address.text()) + " must be an IPv4 address");
      if (parsed && (parsed == Ipv4{} || parsed->is_loopback() || address.text().starts_with("169.254.")))
        address.error("must not be unspecified, loopback or link-local");
    }
  }
  std::set<std::string> names;
  for (const Field& port : slice["ports"].items()) {
    check_name(port["name"], dns_label_fault);
    if (!names.insert(port["name"].string()).second) port["name"].error(quote(port["name"].text()) + " is used twice");
    port["port"].require_range(1, kHighestPort);
  }
}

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
  check_service_ports(spec["ports"], has_node_ports);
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
  warn_of_limits(spec);
}

}  // namespace podkeeper::manifests
