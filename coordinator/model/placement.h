// Views of what decides where a pod may go.
#pragma once

#include "coordinator/model/stored_object.h"
#include "manifests/values/selector.h"

namespace podkeeper::coordinator {

struct Taint {
  JsonView source;
  std::string_view key = source["key"].text();
  std::string_view value = source["value"].text();
  std::string_view effect = source["effect"].text();

  WallTime added() const { return time_in(source["timeAdded"]); }
  // "key=value:Effect"
  std::string describe() const {
    return std::string{key}.append(value.empty() ? "" : "=").append(value).append(":").append(effect);
  }
};

struct Toleration {
  JsonView source;
  Taint taint{source};  // An empty key or effect stands for any.
  bool takes_any_value = source["operator"].text() == "Exists";
  std::optional<std::int64_t> seconds = source["tolerationSeconds"].integer();
};

struct NodeRequirement {
  JsonView source;
  std::string_view key = source["key"].text();
  std::string_view verb = source["operator"].text();
  std::vector<std::string> values = source["values"].strings();
};

struct NodeTerm {
  JsonView source;
  std::int64_t weight = 0;  // Zero if it is required.
  std::vector<NodeRequirement> on_labels = views_of<NodeRequirement>(source["matchExpressions"]);
  std::vector<NodeRequirement> on_name = views_of<NodeRequirement>(source["matchFields"]);
};

// An absent one selects every node.
struct NodeSelector {
  JsonView source;
  std::vector<NodeTerm> terms = views_of<NodeTerm>(source["nodeSelectorTerms"]);
};

// Which other pods an affinity, an anti-affinity or a spread constraint is about.
struct PodTerm {
  JsonView source;
  std::int64_t weight = 0;  // Zero if it is required.
  std::string topology_key = source["topologyKey"].string();
  std::optional<manifests::Selector> pods = selector_in(source["labelSelector"]);
  std::optional<manifests::Selector> namespaces = selector_in(source["namespaceSelector"]);
  std::vector<std::string> named_namespaces = source["namespaces"].strings();
  bool is_for_own_namespace = !namespaces && !source["namespaces"];
  std::vector<std::string> same_labels = source["matchLabelKeys"].strings();
  std::vector<std::string> different_labels = source["mismatchLabelKeys"].strings();

  static std::optional<manifests::Selector> selector_in(JsonView field) {
    return field ? std::optional{manifests::Selector::of(field)} : std::nullopt;
  }
};

struct SpreadConstraint {
  JsonView source;
  PodTerm term{source, source["whenUnsatisfiable"].text() == "ScheduleAnyway" ? 10 : 0};
  std::int64_t largest_skew = source["maxSkew"].integer().value_or(1);
  std::int64_t fewest_domains = number_in(source["minDomains"]);
  bool honours_node_affinity = source["nodeAffinityPolicy"].text() != "Ignore";
  bool honours_taints = source["nodeTaintsPolicy"].text() == "Honor";
};

// A pod's podAffinity, its podAntiAffinity or its nodeAffinity.
struct Affinity {
  JsonView source;
  JsonView required = source["requiredDuringSchedulingIgnoredDuringExecution"];
  JsonView preferred = source["preferredDuringSchedulingIgnoredDuringExecution"];

  std::vector<PodTerm> pod_terms() const {
    std::vector<PodTerm> terms = views_of<PodTerm>(required);
    for (const JsonView each : preferred.items())
      terms.push_back({each["podAffinityTerm"], each["weight"].integer().value_or(1)});
    return terms;
  }
  std::vector<NodeTerm> preferred_node_terms() const {
    std::vector<NodeTerm> terms;
    for (const JsonView each : preferred.items()) terms.push_back({each["preference"], number_in(each["weight"])});
    return terms;
  }
};

struct PriorityClass final : StoredObject {
  using StoredObject::StoredObject;
  static constexpr const char* kKind = "PriorityClass";

  std::int64_t value = number_in((*this)["value"]);
  bool is_default = (*this)["globalDefault"].is_true();
  std::string_view preemption_policy = (*this)["preemptionPolicy"].text();
};

}  // namespace podkeeper::coordinator
