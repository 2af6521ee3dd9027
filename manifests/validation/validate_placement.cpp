// Selectors, and the fields that say where a pod may run.
#include "manifests/validation/validate.h"

namespace podkeeper::manifests {
namespace {

void check_expression(const Field& expression) {
  check_name(expression["key"], qualified_name_problem);
  const std::string verb = expression["operator"].string();
  const Field values = expression["values"];
  if (verb == "In" || verb == "NotIn") values.require();
  if (verb == "Exists" || verb == "DoesNotExist") forbid(values, "with the operator " + verb);
  if ((verb == "Gt" || verb == "Lt") && values.items().size() != 1)
    values.error("must be one value with the operator " + verb);
}

void check_node_term(const Field& term) {
  for (const Field& expression : term["matchExpressions"].items()) check_expression(expression);
  for (const Field& expression : term["matchFields"].items()) {
    check_choice(expression["key"], {"metadata.name"});
    check_choice(expression["operator"], {"In", "NotIn"});
    if (expression["values"].items().size() != 1) expression["values"].error("must be one node's name");
  }
}

void check_pod_term(const Field& term) {
  check_label_selector(term["labelSelector"]);
  check_label_selector(term["namespaceSelector"]);
  check_name(term["topologyKey"], qualified_name_problem);
  for (const Field& ns : term["namespaces"].items()) check_name(ns, dns_label_problem);
}

void check_affinity(const Field& affinity) {
  for (const Field& rules : affinity.children()) {
    const Field required = rules["requiredDuringSchedulingIgnoredDuringExecution"];
    check_node_selector(required);
    for (const Field& term : required.items()) check_pod_term(term);
    for (const Field& preference : rules["preferredDuringSchedulingIgnoredDuringExecution"].items()) {
      preference["weight"].require_range(1, 100);
      check_node_term(preference["preference"]);
      check_pod_term(preference["podAffinityTerm"]);
    }
  }
}

void check_toleration(const Field& toleration) {
  const bool any_value = toleration["operator"].text() == "Exists";
  check_name(toleration["key"], qualified_name_problem);
  check_name(toleration["value"], label_value_problem);
  if (toleration["key"].text().empty() && !any_value)
    toleration["operator"].error("must be Exists when there is no key");
  if (any_value) forbid(toleration["value"], "with the operator Exists");
  if (toleration["effect"].text() != "NoExecute")
    forbid(toleration["tolerationSeconds"], "unless the effect is NoExecute");
}

}  // namespace

void check_label_selector(const Field& selector) {
  check_labels(selector["matchLabels"]);
  for (const Field& expression : selector["matchExpressions"].items()) {
    check_choice(expression["operator"], {"In", "NotIn", "Exists", "DoesNotExist"});
    check_expression(expression);
    for (const Field& value : expression["values"].items()) check_name(value, label_value_problem);
  }
}

void check_node_selector(const Field& selector) {
  for (const Field& term : selector["nodeSelectorTerms"].items()) {
    check_node_term(term);
    for (const Field& expression : term["matchExpressions"].items()) {
      for (const Field& value : expression["values"].items()) check_name(value, label_value_problem);
    }
  }
}

void validate_placement(const Field& pod_spec) {
  check_name(pod_spec["nodeName"], dns_subdomain_problem);
  check_labels(pod_spec["nodeSelector"]);
  check_affinity(pod_spec["affinity"]);
  for (const Field& toleration : pod_spec["tolerations"].items()) check_toleration(toleration);
  std::set<std::string> spreads;
  for (const Field& spread : pod_spec["topologySpreadConstraints"].items()) {
    spread["maxSkew"].require_range(1, INT64_MAX);
    spread["minDomains"].require_range(1, INT64_MAX);
    check_label_selector(spread["labelSelector"]);
    const std::string action = spread["whenUnsatisfiable"].string();
    if (action != "DoNotSchedule") forbid(spread["minDomains"], "unless whenUnsatisfiable is DoNotSchedule");
    if (!spreads.insert(action + spread["topologyKey"].string()).second)
      spread["topologyKey"].error("is used twice with " + action);
  }
  if (pod_spec["schedulingGates"]) forbid(pod_spec["nodeName"], "while there are schedulingGates");
  std::set<std::string> gates;
  for (const Field& gate : pod_spec["schedulingGates"].items()) {
    check_name(gate["name"], qualified_name_problem);
    check_unique(gate["name"], gates);
  }
}

}  // namespace podkeeper::manifests
