#include "coordinator/rules/affinity.h"

namespace podkeeper::coordinator {
namespace {

bool meets(const NodeRequirement& requirement, JsonView value) {
  const auto& [source, key, verb, values] = requirement;
  if (verb == "Exists" || verb == "DoesNotExist") return static_cast<bool>(value) == (verb == "Exists");
  if (verb == "In" || verb == "NotIn") return (value && std::ranges::count(values, value.text()) > 0) == (verb == "In");
  const auto number = parse_integer(value.text());
  const auto bound = values.empty() ? std::nullopt : parse_integer(values.front());
  return number && bound && (verb == "Gt" ? *number > *bound : *number < *bound);
}

bool meets_term(const NodeTerm& term, const Node& node) {
  return (!term.on_labels.empty() || !term.on_name.empty()) &&
         std::ranges::all_of(term.on_labels, [&](const auto& each) { return meets(each, node.labels()[each.key]); }) &&
         std::ranges::all_of(term.on_name, [&](const auto& each) { return meets(each, json::value(node.key.name)); });
}

bool shares_labels(const std::vector<std::string>& keys, const Pod& owner, const Pod& other, bool wanted) {
  return std::ranges::all_of(keys, [&](const std::string& key) {
    return !owner.labels()[key] || (owner.labels()[key].value() == other.labels()[key].value()) == wanted;
  });
}

}  // namespace

bool selects_node(const NodeSelector& selector, const Node& node) {
  return !selector.source ||
         std::ranges::any_of(selector.terms, [&](const NodeTerm& term) { return meets_term(term, node); });
}

std::optional<Toleration> toleration_of(const Pod& pod, const Taint& taint) {
  const auto agrees = [](std::string_view own, std::string_view given) { return own.empty() || own == given; };
  std::optional<Toleration> longest;
  for (const Toleration& each : pod.tolerations()) {
    const bool covers = agrees(each.taint.key, taint.key) && agrees(each.taint.effect, taint.effect) &&
                        (each.takes_any_value || each.taint.value == taint.value);
    if (covers && (!longest || each.seconds.value_or(INT64_MAX) > longest->seconds.value_or(INT64_MAX))) longest = each;
  }
  return longest;
}

bool tolerates(const Pod& pod, const Taint& taint) {
  const auto toleration = toleration_of(pod, taint);
  return toleration && (taint.effect != "NoExecute" || toleration->seconds.value_or(1) > 0);
}

std::string label_mismatch(const Pod& pod, const Node& node) {
  for (const auto& [label, value] : pod.node_labels().entries()) {
    if (node.labels()[label].value() != value.value())
      return "lacks the label " + std::string{label} + "=" + value.string();
  }
  return selects_node({pod.node_affinity().required}, node) ? "" : "does not match the pod's node affinity";
}

std::string taint_mismatch(const Pod& pod, const Node& node) {
  for (const Taint& taint : node.taints) {
    if (taint.effect != "PreferNoSchedule" && !tolerates(pod, taint)) return "has the taint " + taint.describe();
  }
  return "";
}

std::string node_mismatch(const Pod& pod, const Node& node) {
  if (std::string why = taint_mismatch(pod, node); !why.empty()) return why;
  // Whatever the pod tolerates, such a node would not start it.
  if (!node.is_ready()) return "is not Ready";
  if (node.condition("DiskPressure").is_true()) return "is short of disk";
  if (node.condition("MemoryPressure").is_true() && pod.requests.cpu == 0 && pod.requests.memory == 0)
    return "is short of memory";
  return label_mismatch(pod, node);
}

Neighbours::Neighbours(const Pod& pod, const Cluster& cluster)
    : pod_{pod}, cluster_{cluster}, preferred_nodes_{pod.node_affinity().preferred_node_terms()} {
  for (const PodTerm& term : pod.pod_affinity().pod_terms()) add_term(Demand::kNear, term);
  for (const PodTerm& term : pod.pod_anti_affinity().pod_terms()) add_term(Demand::kApart, term);
  for (const SpreadConstraint& constraint : pod.spread()) add_spread(constraint);
  for (const Pod* other : cluster.pods_with_anti_affinity()) {
    for (const PodTerm& term : views_of<PodTerm>(other->pod_anti_affinity().required)) {
      if (concerns(term, *other, pod))
        add_to_domain(rules_.emplace_back(Rule{Demand::kApart, term.topology_key}), *other);
    }
  }
}

bool Neighbours::concerns(const PodTerm& term, const Pod& owner, const Pod& other) const {
  const StoredObject* ns = term.namespaces ? cluster_.find_namespace(other.key.ns) : nullptr;
  const bool in_reach = std::ranges::count(term.named_namespaces, other.key.ns) > 0 ||
                        (ns != nullptr && term.namespaces->matches(ns->labels())) ||
                        (term.is_for_own_namespace && owner.key.ns == other.key.ns);
  return in_reach && term.pods && term.pods->matches(other.labels()) &&
         shares_labels(term.same_labels, owner, other, true) &&
         shares_labels(term.different_labels, owner, other, false);
}

void Neighbours::add_to_domain(Rule& rule, const Pod& pod) const {
  const Node* node = cluster_.find_node(pod.node);
  if (node != nullptr && node->labels()[rule.topology_key])
    rule.by_domain[node->labels()[rule.topology_key].string()].push_back(&pod);
}

void Neighbours::add_term(Demand demand, const PodTerm& term) {
  Rule rule{demand, term.topology_key, term.weight};
  rule.concerns_itself = concerns(term, pod_, pod_);
  for (const Pod* other : cluster_.list<Pod>(term.is_for_own_namespace ? pod_.key.ns : "")) {
    if (other->is_placed && !other->is_finished() && concerns(term, pod_, *other)) add_to_domain(rule, *other);
  }
  rules_.push_back(std::move(rule));
}

void Neighbours::add_spread(const SpreadConstraint& constraint) {
  Rule rule{.demand = Demand::kSpread,
            .topology_key = constraint.term.topology_key,
            .weight = constraint.term.weight,
            .largest_skew = constraint.largest_skew,
            .fewest_domains = constraint.fewest_domains,
            .concerns_itself = concerns(constraint.term, pod_, pod_)};
  for (const Node* node : cluster_.nodes()) {
    if (!node->labels()[rule.topology_key] ||
        (constraint.honours_node_affinity && !label_mismatch(pod_, *node).empty()) ||
        (constraint.honours_taints && !taint_mismatch(pod_, *node).empty()))
      continue;
    Pods& members = rule.by_domain[node->labels()[rule.topology_key].string()];
    std::ranges::copy_if(cluster_.pods_on(node->key.name), std::back_inserter(members), [&](const Pod* other) {
      return other->is_active() && concerns(constraint.term, pod_, *other);
    });
  }
  rules_.push_back(std::move(rule));
}

std::string Neighbours::mismatch(const Node& node, const std::set<const Pod*>& absent) const {
  for (const Rule& rule : rules_) {
    if (rule.weight != 0) continue;
    const JsonView domain = node.labels()[rule.topology_key];
    if (!domain && rule.demand != Demand::kApart) return "lacks the label " + rule.topology_key;
    std::int64_t here = 0;
    std::int64_t fewest = std::ssize(rule.by_domain) < std::max<std::int64_t>(rule.fewest_domains, 1) ? 0 : INT64_MAX;
    for (const auto& [name, pods] : rule.by_domain) {
      const std::int64_t count = std::ranges::count_if(pods, [&](const Pod* pod) { return !absent.contains(pod); });
      if (domain && name == domain.text()) here = count;
      fewest = std::min(fewest, count);
    }
    // The first of a group that is to keep together may go anywhere.
    if (rule.demand == Demand::kNear && here == 0 && !(rule.by_domain.empty() && rule.concerns_itself))
      return "is not near the pods that its affinity names";
    if (rule.demand == Demand::kApart && here > 0) return "is too near a pod, by anti-affinity";
    if (rule.demand == Demand::kSpread && here + (rule.concerns_itself ? 1 : 0) - fewest > rule.largest_skew)
      return "would break the spread over " + rule.topology_key;
  }
  return "";
}

std::int64_t Neighbours::preference(const Node& node) const {
  std::int64_t sum = 0;
  for (const NodeTerm& term : preferred_nodes_) sum += meets_term(term, node) ? term.weight : 0;
  for (const Rule& rule : rules_) {
    const auto found = rule.by_domain.find(node.labels()[rule.topology_key].string());
    if (found != rule.by_domain.end())
      sum += (rule.demand == Demand::kNear ? 1 : -1) * rule.weight * std::ssize(found->second);
  }
  return sum;
}

}  // namespace podkeeper::coordinator
