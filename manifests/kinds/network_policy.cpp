#include "base/ipv4.h"
#include "manifests/kinds/kind.h"
#include "manifests/validation/validate.h"
#include "manifests/values/selector.h"

namespace podkeeper::manifests {
namespace {

void check_ip_block(const Field& block) {
  check_name(block["cidr"], address_range_problem);
  const auto range = Ipv4Range::parse_loosely(block["cidr"].text());
  for (const Field& exception : block["except"].items()) {
    exception.check(exception.text(), address_range_problem(exception.text()));
    const auto inner = Ipv4Range::parse_loosely(exception.text());
    const bool is_inside = range && inner && inner->prefix > range->prefix && range->contains(inner->base);
    if ((range || inner) && !is_inside) exception.error("must be a smaller range within the cidr");
  }
}

void check_policy_peer(const Field& peer) {
  const bool has_selector = peer["podSelector"] || peer["namespaceSelector"];
  if (!has_selector && !peer["ipBlock"]) peer.error("needs a podSelector, a namespaceSelector or an ipBlock");
  if (has_selector && peer["ipBlock"]) peer.error("cannot have an ipBlock beside a selector");
  check_label_selector(peer["podSelector"]);
  check_label_selector(peer["namespaceSelector"]);
  check_ip_block(peer["ipBlock"]);
}

void check_policy_port(const Field& port) {
  check_port_reference(port["port"]);
  if (port["port"].value() == "") port["port"].error("must not be empty; leave it out to allow every port");
  if (const auto first = port["port"].integer()) {
    port["endPort"].require_range(*first, kHighestPort);
  } else {
    forbid(port["endPort"], "unless the port is a number");
  }
}

void validate_network_policy(const Field& policy) {
  const Field spec = policy["spec"];
  check_label_selector(spec["podSelector"]);
  if (spec["policyTypes"].items().size() > 2) spec["policyTypes"].error("may have at most two items");
  for (const Field& type : spec["policyTypes"].items()) {
    type.require();
    check_choice(type, {"Ingress", "Egress"});
  }
  for (const auto& [type, list, peers] :
       {std::array{"Ingress", "ingress", "from"}, std::array{"Egress", "egress", "to"}}) {
    const auto rules = spec[list].items();
    if (!rules.empty() && std::ranges::count(spec["policyTypes"].strings(), type) == 0)
      spec[list].warn(std::string{"has no effect, since policyTypes lacks "} + type);
    for (const Field& rule : rules) {
      for (const Field& peer : rule[peers].items()) check_policy_peer(peer);
      for (const Field& port : rule["ports"].items()) check_policy_port(port);
    }
  }
}

void complete_network_policy(json::object& policy) {
  json::object& spec = object_at(policy, "spec");
  object_at(spec, "podSelector");
  const JsonView written = policy.at("spec");
  if (!written["policyTypes"].items().empty()) return;
  spec["policyTypes"] = written["egress"].items().empty() ? json::array{"Ingress"} : json::array{"Ingress", "Egress"};
}

Columns network_policy_columns(const Row& row) {
  return {row.name(), {"Pod-Selector", or_none(Selector::of(row.spec["podSelector"]).text())}, row.age()};
}

}  // namespace

extern constinit const Kind kNetworkPolicy{
    .name = "NetworkPolicy",
    .api_version = "networking.k8s.io/v1",
    .plural = "networkpolicies",
    .short_name = "netpol",
    .use = Use::kInCluster,
    .validate = validate_network_policy,
    .complete = complete_network_policy,
    .columns = network_policy_columns,
};

}  // namespace podkeeper::manifests
