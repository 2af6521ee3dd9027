#include "coordinator/rules/affinity.h"

#include "manifests/values/selector.h"

namespace podkeeper::coordinator {
namespace {

using manifests::Selector;

constexpr const char* kRequired = "requiredDuringSchedulingIgnoredDuringExecution";
constexpr const char* kPreferred = "preferredDuringSchedulingIgnoredDuringExecution";

bool meets(JsonView requirement, JsonView value) {
  const std::string_view verb = requirement["operator"].text();
  const auto values = requirement["values"].strings();
  if (verb == "Exists" || verb == "DoesNotExist") return static_cast<bool>(value) == (verb == "Exists");
  if (verb == "In" || verb == "NotIn") return (value && std::ranges::count(values, value.text()) > 0) == (verb == "In");
  const auto number = parse_integer(value.text());
  const auto bound = values.empty() ? std::nullopt : parse_integer(values.front());
  return number && bound && (verb == "Gt" ? *number > *bound : *number < *bound);
}

bool meets_term(JsonView term, const StoredObject& node) {
  const auto by_label = term["matchExpressions"].items();
  const auto by_name = term["matchFields"].items();
  return (!by_label.empty() || !by_name.empty()) &&
         std::ranges::all_of(by_label, [&](JsonView each) { return meets(each, node.labels()[each["key"].text()]); }) &&
         std::ranges::all_of(by_name, [&](JsonView each) { return meets(each, node.metadata()["name"]); });
}

std::string label_mismatch(const StoredObject& pod, const StoredObject& node) {
  for (const auto& [label, value] : pod.spec()["nodeSelector"].entries()) {
    if (node.labels()[label].value() != value.value())
      return "lacks the label " + std::string{label} + "=" + value.string();
  }
  return selects_node(pod.spec()["affinity"]["nodeAffinity"][kRequired], node)
             ? ""
             : "does not match the pod's node affinity";
}

std::string taint_mismatch(const StoredObject& pod, const StoredObject& node) {
  for (const JsonView taint : node.spec()["taints"].items()) {
    if (taint["effect"].text() != "PreferNoSchedule" && !tolerates(pod, taint))
      return "has the taint " + describe_taint(taint);
  }
  return "";
}

bool shares_labels(JsonView keys, const StoredObject& owner, const StoredObject& other, bool wanted) {
  return std::ranges::all_of(keys.strings(), [&](const std::string& key) {
    return !owner.labels()[key] || (owner.labels()[key].value() == other.labels()[key].value()) == wanted;
  });
}

}  // namespace

bool selects_node(JsonView selector, const StoredObject& node) {
  return !selector || std::ranges::any_of(selector["nodeSelectorTerms"].items(),
                                          [&](JsonView term) { return meets_term(term, node); });
}

JsonView toleration_of(const StoredObject& pod, JsonView taint) {
  const auto length = [](JsonView toleration) { return toleration["tolerationSeconds"].integer().value_or(INT64_MAX); };
  JsonView longest;
  for (const JsonView each : pod.spec()["tolerations"].items()) {
    const auto agrees = [&](const char* field) {
      return each[field].text().empty() || each[field].text() == taint[field].text();
    };
    const bool covers = agrees("key") && agrees("effect") &&
                        (each["operator"].text() == "Exists" || each["value"].text() == taint["value"].text());
    if (covers && (!longest || length(each) > length(longest))) longest = each;
  }
  return longest;
}

bool tolerates(const StoredObject& pod, JsonView taint) {
  const JsonView toleration = toleration_of(pod, taint);
  return toleration &&
         (taint["effect"].text() != "NoExecute" || toleration["tolerationSeconds"].integer().value_or(1) > 0);
}

std::string describe_taint(JsonView taint) {
  return taint["key"].string() + (taint["value"].text().empty() ? "" : "=" + taint["value"].string()) + ":" +
         taint["effect"].string();
}

std::string node_mismatch(const StoredObject& pod, const StoredObject& node) {
  if (std::string why = taint_mismatch(pod, node); !why.empty()) return why;
  // Whatever the pod tolerates, such a node would not start it.
  if (!node.is_ready()) return "is not Ready";
  if (node.condition("DiskPressure")["status"].text() == "True") return "is short of disk";
  if (node.condition("MemoryPressure")["status"].text() == "True" && pod.requests.cpu == 0 && pod.requests.memory == 0)
    return "is short of memory";
  return label_mismatch(pod, node);
}

Neighbours::Neighbours(const StoredObject& pod, const Cluster& cluster)
    : pod_{pod}, cluster_{cluster}, liked_nodes_{pod.spec()["affinity"]["nodeAffinity"][kPreferred].items()} {
  for (const auto& [field, demand] :
       {std::pair{"podAffinity", Demand::kNear}, std::pair{"podAntiAffinity", Demand::kApart}}) {
    const JsonView affinity = pod.spec()["affinity"][field];
    for (const JsonView term : affinity[kRequired].items()) add_term(demand, term, 0);
    for (const JsonView term : affinity[kPreferred].items())
      add_term(demand, term["podAffinityTerm"], term["weight"].integer().value_or(1));
  }
  for (const JsonView constraint : pod.spec()["topologySpreadConstraints"].items()) add_spread(constraint);
  for (const StoredObject* other : cluster.repellent_pods()) {
    for (const JsonView term : other->spec()["affinity"]["podAntiAffinity"][kRequired].items()) {
      if (concerns(term, *other, pod))
        add_to_domain(rules_.emplace_back(Rule{Demand::kApart, term["topologyKey"].string()}), *other);
    }
  }
}

bool Neighbours::concerns(JsonView term, const StoredObject& owner, const StoredObject& other) const {
  const StoredObject* ns = cluster_.find({"Namespace", "", other.key.ns});
  const bool in_reach =
      std::ranges::count(term["namespaces"].strings(), other.key.ns) > 0 ||
      (term["namespaceSelector"] ? ns != nullptr && Selector::of(term["namespaceSelector"]).matches(ns->labels())
                                 : !term["namespaces"] && owner.key.ns == other.key.ns);
  return in_reach && term["labelSelector"] && Selector::of(term["labelSelector"]).matches(other.labels()) &&
         shares_labels(term["matchLabelKeys"], owner, other, true) &&
         shares_labels(term["mismatchLabelKeys"], owner, other, false);
}

void Neighbours::add_to_domain(Rule& rule, const StoredObject& pod) const {
  const StoredObject* node = cluster_.find_node(pod.node);
  if (node != nullptr && node->labels()[rule.topology_key])
    rule.by_domain[node->labels()[rule.topology_key].string()].push_back(&pod);
}

void Neighbours::add_term(Demand demand, JsonView term, std::int64_t weight) {
  Rule rule{demand, term["topologyKey"].string(), weight};
  rule.concerns_itself = concerns(term, pod_, pod_);
  for (const StoredObject* other :
       cluster_.list("Pod", term["namespaces"] || term["namespaceSelector"] ? "" : pod_.key.ns)) {
    if (other->is_placed && !other->is_finished() && concerns(term, pod_, *other)) add_to_domain(rule, *other);
  }
  rules_.push_back(std::move(rule));
}

void Neighbours::add_spread(JsonView constraint) {
  Rule rule{.demand = Demand::kSpread,
            .topology_key = constraint["topologyKey"].string(),
            .weight = constraint["whenUnsatisfiable"].text() == "ScheduleAnyway" ? 10 : 0,
            .largest_skew = constraint["maxSkew"].integer().value_or(1),
            .fewest_domains = constraint["minDomains"].integer().value_or(0),
            .concerns_itself = concerns(constraint, pod_, pod_)};
  for (const StoredObject* node : cluster_.nodes()) {
    if (!node->labels()[rule.topology_key] ||
        (constraint["nodeAffinityPolicy"].text() != "Ignore" && !label_mismatch(pod_, *node).empty()) ||
        (constraint["nodeTaintsPolicy"].text() == "Honor" && !taint_mismatch(pod_, *node).empty()))
      continue;
    StoredObjects& members = rule.by_domain[node->labels()[rule.topology_key].string()];
    std::ranges::copy_if(cluster_.pods_on(node->key.name), std::back_inserter(members), [&](const StoredObject* other) {
      return other->is_active() && concerns(constraint, pod_, *other);
    });
  }
  rules_.push_back(std::move(rule));
}

std::string Neighbours::mismatch(const StoredObject& node, const std::set<const StoredObject*>& absent) const {
  for (const Rule& rule : rules_) {
    if (rule.weight != 0) continue;
    const JsonView domain = node.labels()[rule.topology_key];
    if (!domain && rule.demand != Demand::kApart) return "lacks the label " + rule.topology_key;
    std::int64_t here = 0;
    std::int64_t fewest = std::ssize(rule.by_domain) < std::max<std::int64_t>(rule.fewest_domains, 1) ? 0 : INT64_MAX;
    for (const auto& [name, pods] : rule.by_domain) {
      const std::int64_t count =
          std::ranges::count_if(pods, [&](const StoredObject* pod) { return !absent.contains(pod); });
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

std::int64_t Neighbours::preference(const StoredObject& node) const {
  std::int64_t sum = 0;
  for (const JsonView term : liked_nodes_)
    sum += meets_term(term["preference"], node) ? term["weight"].integer().value_or(0) : 0;
  for (const Rule& rule : rules_) {
    const auto found = rule.by_domain.find(node.labels()[rule.topology_key].string());
    if (found != rule.by_domain.end())
      sum += (rule.demand == Demand::kNear ? 1 : -1) * rule.weight * std::ssize(found->second);
  }
  return sum;
}

}  // namespace podkeeper::coordinator
