#include <fmt/core.h>

#include "base/ipv4.h"
#include "manifests/kinds/kind.h"
#include "manifests/validation/validate.h"
#include "manifests/values/selector.h"

namespace podkeeper::manifests {
namespace {

constexpr std::int64_t kLongestAffinitySeconds = 86400;

void check_service_ports(const Field& list, bool has_node_ports) {
  const auto ports = list.items();
  std::set<std::string> names;
  std::set<std::string> numbers;
  for (const Field& port : ports) {
    if (ports.size() > 1 && port["name"].text().empty()) port["name"].error("is required when there are several ports");
    check_name(port["name"], dns_label_problem);
    check_unique(port["name"], names);
    check_name(port["appProtocol"], qualified_name_problem);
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
  if (!spec["loadBalancerClass"].text().empty())
    spec["loadBalancerClass"].warn("leaves the load balancer to another program, so only node ports are opened");
  if (spec["ipFamilyPolicy"].text() == "RequireDualStack") spec["ipFamilyPolicy"].warn(kOnlyIpv4);
  for (const Field& family : spec["ipFamilies"].items()) {
    if (family.text() == "IPv6") family.warn(kOnlyIpv4);
  }
  for (const Field& external : spec["externalIPs"].items()) {
    if (!Ipv4::parse(external.text())) external.warn(kOnlyIpv4);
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
    const std::string_view text = name.text();
    name.check(text, dns_subdomain_problem(text.substr(0, text.size() - (text.ends_with('.') ? 1 : 0))));
    forbid(address, "with the type ExternalName");
  } else if (!headless) {
    spec["ports"].require();
    check_name(address, ip_address_problem);
  }
  if (headless && has_node_ports) address.error("cannot be None with the type " + std::string{type});
  check_service_ports(spec["ports"], has_node_ports);
  check_labels(spec["selector"]);
  for (const Field& external : spec["externalIPs"].items()) {
    check_name(external, ip_address_problem);
    if (external.text().starts_with("127.") || external.text() == "::1")
      external.error("must not be a loopback address");
  }
  for (const Field& range : spec["loadBalancerSourceRanges"].items()) check_name(range, address_range_problem);
  std::set<std::string> families;
  for (const Field& family : spec["ipFamilies"].items()) check_unique(family, families);
  if (spec["healthCheckNodePort"].integer() > 0 &&
      (type != "LoadBalancer" || spec["externalTrafficPolicy"].text() != "Local")) {
    forbid(spec["healthCheckNodePort"], "unless the type is LoadBalancer and externalTrafficPolicy is Local");
  }
  if (!has_node_ports && !spec["externalIPs"])
    forbid(spec["externalTrafficPolicy"], "on a Service that is not reached from outside");
  if (type != "LoadBalancer") {
    for (const char* field : {"loadBalancerSourceRanges", "loadBalancerClass", "allocateLoadBalancerNodePorts"})
      forbid(spec[field], "unless the type is LoadBalancer");
  }
  if (spec["sessionAffinity"].text() == "ClientIP")
    spec["sessionAffinityConfig"]["clientIP"]["timeoutSeconds"].require_range(1, kLongestAffinitySeconds);
  check_choice(service["metadata"]["annotations"]["podkeeper/load-balancer"], {"true", "false"});
  warn_of_limits(spec);
}

void complete_service(json::object& service) {
  json::value* ports = object_at(service, "spec").if_contains("ports");
  if (ports == nullptr) return;
  for (json::value& item : ports->as_array()) {
    json::object* port = item.if_object();
    if (port == nullptr) continue;
    const json::value number = (*port)["port"];
    json::value& target = (*port)["targetPort"];
    if (target.is_null() || target == 0 || target == "") target = number;
  }
}

void add_traffic_policies(json::object& service) {
  json::object& spec = object_at(service, "spec");
  const json::value type = spec.emplace("type", "ClusterIP").first->value();
  spec.emplace("sessionAffinity", "None");
  if (type != "ExternalName") spec.emplace("internalTrafficPolicy", "Cluster");
  if (type == "NodePort" || type == "LoadBalancer") spec.emplace("externalTrafficPolicy", "Cluster");
}

std::string external_addresses(const Row& row) {
  std::vector<std::string> addresses;
  for (const JsonView ingress : row.status["loadBalancer"]["ingress"].items())
    addresses.push_back(ingress[ingress["ip"] ? "ip" : "hostname"].string());
  std::ranges::copy(row.spec["externalIPs"].strings(), std::back_inserter(addresses));
  if (addresses.empty() && row.spec["type"].text() == "LoadBalancer") return "<pending>";
  return or_none(row.spec["externalName"].string() + join(addresses, ","));
}

Columns service_columns(const Row& row) {
  const JsonView spec = row.spec;
  std::vector<std::string> ports;
  for (const JsonView port : spec["ports"].items()) {
    const std::string outer = port["nodePort"].integer() > 0 ? ":" + count_of(port["nodePort"]) : "";
    ports.push_back(fmt::format("{}{}/{}", count_of(port["port"]), outer, port["protocol"].text()));
  }
  const json::value selector{{"matchLabels", spec["selector"].value()}};
  return {row.name(),
          {"Type", spec["type"].string()},
          {"Cluster-IP", or_none(spec["clusterIP"].string())},
          {"External-IP", external_addresses(row)},
          {"Port(s)", or_none(join(ports, ","))},
          row.age(),
          {"Selector", or_none(Selector::of(selector).text()), true}};
}

}  // namespace

extern constinit const Kind kService{
    .name = "Service",
    .api_version = "v1",
    .plural = "services",
    .short_name = "svc",
    .use = Use::kInCluster,
    .name_rule = service_name_problem,
    .validate = validate_service,
    .complete = complete_service,
    .complete_stored = add_traffic_policies,
    .columns = service_columns,
    .selectable_fields = "spec.clusterIP spec.type",
    .routes_to_pods = true,
    .is_shown_when_deleted = true,
};

}  // namespace podkeeper::manifests
