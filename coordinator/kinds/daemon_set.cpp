// A DaemonSet chooses the nodes, and binds each pod to its node by an affinity, so that the scheduler checks the fit.
#include "coordinator/model/kind_handler.h"
#include "coordinator/rules/affinity.h"
#include "coordinator/rules/node_health.h"
#include "coordinator/rules/pod_sets.h"
#include "coordinator/rules/revisions.h"

namespace podkeeper::coordinator {
namespace {

constexpr const char* kRequiredAffinity = "requiredDuringSchedulingIgnoredDuringExecution";

// A daemon belongs on a node that is cordoned, and stays on one that is in trouble.
json::value daemon_pod(const DaemonSet& set) {
  json::value pod = pod_from(set, set.key.name + "-");
  json::array& tolerations = array_at(object_at(pod, "spec"), "tolerations");
  for (const std::string_view name :
       words("not-ready unreachable disk-pressure memory-pressure pid-pressure unschedulable")) {
    const json::value usual{{"key", "node.kubernetes.io/" + std::string{name}},
                            {"operator", "Exists"},
                            {"effect", has_word("not-ready unreachable", name) ? "NoExecute" : "NoSchedule"}};
    if (std::ranges::count(tolerations, usual) == 0) tolerations.push_back(usual);
  }
  return pod;
}

void bind_to(const Node& node, json::value& pod) {
  const json::value name{
      {"key", "metadata.name"}, {"operator", "In"}, {"values", json::array(1, json::value(node.key.name))}};
  const json::value term{{"matchFields", json::array(1, name)}};
  json::object& spec = object_at(pod, "spec");
  spec.erase("nodeName");
  object_at(object_at(spec, "affinity"),
            "nodeAffinity")[kRequiredAffinity] = {{"nodeSelectorTerms", json::array(1, term)}};
}

// Where the pod is, or is bound to go. Empty for an adopted one that could go anywhere.
std::string target_of(const Pod& pod) {
  if (!pod.node.empty()) return pod.node;
  const NodeSelector selector{pod.node_affinity().required};
  const bool is_bound = selector.terms.size() == 1 && selector.terms.front().on_name.size() == 1;
  return is_bound ? join(selector.terms.front().on_name.front().values, ",") : "";
}

class DaemonPass {
 public:
  DaemonPass(const DaemonSet& set, const ClusterView& view) : set_{set}, view_{view} {}

  Plan run() {
    const Pods pods = gather<Pod>(set_, view_.cluster, plan_);
    keep_history(pods);
    std::map<std::string, Pods> by_node;
    for (const Pod* pod : pods) by_node[target_of(*pod)].push_back(pod);
    for (const Node* node : view_.cluster.nodes()) look_at(*node, std::exchange(by_node[node->key.name], {}));
    for (const auto& [missing_node, strays] : by_node) delete_all(strays);
    for (Place& place : places_) fill(place);
    if (set_.rolls) surge() > 0 ? roll_with_surge() : roll();
    report(pods);
    return std::move(plan_);
  }

 private:
  // A node that is Ready, and is to have a pod.
  struct Place {
    const Node* node;
    Pods pods;
    const Pod* old = nullptr;      // The active pod of another revision,
    const Pod* current = nullptr;  // and that of the latest.
    bool has_stopping_pod = false;
  };

  std::int64_t surge() const { return set_.rolls ? share_of(set_.max_surge, std::ssize(places_), true) : 0; }
  bool available(const Pod* pod) { return pod != nullptr && is_available(*pod, set_, view_, plan_); }
  void delete_all(const Pods& pods) {
    for (const Pod* pod : pods) delete_pod(*pod, plan_);
  }

  void keep_history(const Pods& pods) {
    std::set<std::string> names;
    for (const Pod* pod : pods) names.insert(set_.key.name + "-" + pod->labels()[kRevisionLabel].string());
    const auto history = gather<ControllerRevision>(set_, view_.cluster, plan_);
    const Revision latest = keep_revisions(set_, history, {names.begin(), names.end()}, view_.cluster, plan_);
    hash_ = split(latest.name, '-').back();
  }

  void look_at(const Node& node, Pods pods) {
    if ((!model_.node.empty() && model_.node != node.key.name) || !label_mismatch(model_, node).empty())
      return delete_all(pods);
    // No pod is made for a node that is going down or is silent, and such a node holds up no rollout.
    if (!node.is_ready()) return;
    // A taint that has come later leaves the pod, unless its effect is NoExecute.
    if (!taint_mismatch(model_, node).empty()) {
      misscheduled_ += std::ranges::any_of(pods, &Pod::is_active) ? 1 : 0;
      std::erase_if(pods, [](const Pod* pod) { return pod->is_placed && !pod->is_finished(); });
      return delete_all(pods);
    }
    std::ranges::sort(pods, {}, [](const Pod* pod) { return std::pair{!pod->is_ready(), std::string_view{pod->uid}}; });
    Place& place = places_.emplace_back(Place{&node, std::move(pods)});
    for (const Pod* pod : place.pods) {
      if (pod->is_deleting() && pod->may_have_processes()) place.has_stopping_pod = true;
      if (!pod->is_active()) continue;
      const Pod*& slot = pod->labels()[kRevisionLabel].text() == hash_ ? place.current : place.old;
      slot == nullptr ? void(slot = pod) : stop(pod, place);
    }
  }

  void stop(const Pod*& pod, Place& place) {
    delete_pod(*std::exchange(pod, nullptr), plan_);
    place.has_stopping_pod = true;
  }

  // Returns whether it was made. A failed pod stays until its successor exists, since the back-off is counted from it.
  bool create(Place& place) {
    const Refusals refusals = Refusals::among(place.pods, view_);
    if (refusals.wait > 0s) plan_.look_again_in(refusals.wait);
    if (refusals.wait > 0s || place.has_stopping_pod) return false;
    json::value pod = model_.document;
    labels_in(pod)[kRevisionLabel] = hash_;
    bind_to(*place.node, pod);
    create_pod(std::move(pod), refusals, plan_);
    return true;
  }

  void fill(Place& place) {
    if (place.old != nullptr && place.current != nullptr && (surge() == 0 || available(place.current)))
      stop(place.old, place);
    if (place.old == nullptr && place.current == nullptr) create(place);
    const Pod* newest = place.current != nullptr ? place.current : place.old;
    for (const Pod* pod : place.pods) {
      if (!pod->is_finished() || pod->is_deleting() || newest == nullptr || newest->uid < pod->uid) continue;
      if (!pod->was_stopped_or_refused_by_shutdown())
        plan_.warn("FailedDaemonPod",
                   pod->key.name + " has failed on " + pod->node + ": " + std::string{pod->message()});
      plan_.remove(*pod);
    }
  }

  // An old pod that is not available goes at once, since that makes nothing worse.
  void roll() {
    std::int64_t spare = std::max<std::int64_t>(share_of(set_.max_unavailable, std::ssize(places_), true), 1);
    for (const Place& place : places_) spare -= available(place.old) || available(place.current) ? 0 : 1;
    for (Place& place : places_) {
      if (place.old != nullptr && (!available(place.old) || spare-- > 0)) stop(place.old, place);
    }
  }

  void roll_with_surge() {
    std::int64_t spare = surge();
    for (const Place& place : places_)
      spare -= place.current != nullptr && (place.old != nullptr || place.has_stopping_pod) ? 1 : 0;
    for (Place& place : places_) {
      if (place.old != nullptr && place.current == nullptr && (spare > 0 || !available(place.old)) && create(place))
        --spare;
    }
  }

  void report(const Pods& pods) {
    const auto count = [this](const auto& holds) {
      return std::ranges::count_if(places_,
                                   [&](const Place& place) { return holds(place.old) || holds(place.current); });
    };
    const std::int64_t serving = count([this](const Pod* pod) { return available(pod); });
    const auto is_updated = [](const Place& place) { return place.current != nullptr && place.old == nullptr; };
    json::object status{{"desiredNumberScheduled", std::ssize(places_)},
                        {"currentNumberScheduled", count([](const Pod* pod) { return pod != nullptr; })},
                        {"numberReady", count([](const Pod* pod) { return pod != nullptr && pod->is_ready(); })},
                        {"updatedNumberScheduled", std::ranges::count_if(places_, is_updated)},
                        {"numberAvailable", serving},
                        {"numberUnavailable", std::ssize(places_) - serving},
                        {"numberMisscheduled", misscheduled_}};
    Refusals::among(pods, view_).report(set_, std::move(status), view_.now.wall, plan_);
  }

  const DaemonSet& set_;
  const ClusterView& view_;
  Plan plan_;
  const Pod model_{daemon_pod(set_), {}};
  std::string hash_;
  std::vector<Place> places_;
  std::int64_t misscheduled_ = 0;
};

Plan control_daemon_set(const StoredObject& object, const ClusterView& view) {
  return object.is_deleting() ? Plan{} : DaemonPass{as<DaemonSet>(object), view}.run();
}

void wake_daemon_sets(const Change& change, const ClusterView& view, Wakes& wakes) {
  if (is_node_change(change)) wakes.add(view.cluster.list<DaemonSet>());
}

}  // namespace

extern constinit const KindHandler kDaemonSetHandler{
    .kind = DaemonSet::kKind,
    .make = make_as<DaemonSet>,
    .prepare_update = [](json::value& written,
                         const StoredObject& old) { drop_stale_strategy(written, old, "updateStrategy"); },
    .fixed_fields = "spec.selector",
    .control = control_daemon_set,
    .triggers = {{"Node", wake_daemon_sets}, {"PriorityClass", wake_all<DaemonSet>}},
};

}  // namespace podkeeper::coordinator
