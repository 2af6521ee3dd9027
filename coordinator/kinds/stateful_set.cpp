// A pod's name is used again only once the old object is gone, which is once its node has seen its last process end.
#include <ranges>

#include "coordinator/model/kind_handler.h"
#include "coordinator/rules/host_paths.h"
#include "coordinator/rules/node_health.h"
#include "coordinator/rules/pod_sets.h"
#include "coordinator/rules/revisions.h"
#include "coordinator/rules/stateful_failover.h"
#include "manifests/objects/failover.h"

namespace podkeeper::coordinator {
namespace {

// More would only push other objects' events out.
constexpr std::size_t kMostWaitsExplained = 20;
// On a revision: that a pod has been available with it.
constexpr std::string_view kProvenAnnotation = "podkeeper/proven";

std::string exact_duration(Duration duration) {
  const std::string usual = format_duration(duration);
  return parse_duration(usual) == duration ? usual : std::to_string(duration.count()) + "ns";
}

std::string_view revision_of(const Pod& pod) { return pod.labels()[kRevisionLabel].text(); }

// The pod is between crashes or cannot start, so replacing it interrupts nothing.
bool is_failing(const Pod& pod) {
  const auto fails = [](const ContainerStatus& container) {
    const std::string_view reason = container.waiting.reason;
    return !reason.empty() && reason != "ContainerCreating" && reason != "PodInitializing";
  };
  return std::ranges::any_of(pod.app_statuses(), fails) || std::ranges::any_of(pod.init_statuses(), fails);
}

class Pass {
 public:
  Pass(const StatefulSet& set, const ClusterView& view) : set_{set}, view_{view} {}

  Plan run() {
    if (set_.is_deleting()) return {};
    const Pods own = gather<Pod>(set_, view_.cluster, plan_,
                                 [this](const Pod& pod) { return pod.ordinal_in(set_.key.name).has_value(); });
    for (const Pod* pod : own) pods_[pod->ordinal_in(set_.key.name).value()] = pod;
    refusals_ = Refusals::among(own, view_);
    keep_history();
    keep_claims();
    keep_stop_order();
    explain_waits();
    explain_leases(set_, own, view_, plan_);
    is_held_by_restore_ = explain_restore(view_.cluster, plan_);
    if (fill_ordinals() && delete_surplus() && set_.rolls && !is_held_by_restore_) roll();
    report();
    return std::move(plan_);
  }

 private:
  bool available(const Pod& pod) { return is_available(pod, set_, view_, plan_); }
  std::string pod_name(std::int64_t ordinal) const { return set_.key.name + "-" + std::to_string(ordinal); }
  ObjectKey claim_key(const ClaimTemplate& claim, std::int64_t ordinal) const {
    return {Claim::kKind, set_.key.ns, std::string{claim.name} + "-" + pod_name(ordinal)};
  }

  void keep_history() {
    std::set<std::string_view> in_use{set_.current_revision};
    for (const auto& [ordinal, pod] : pods_) in_use.insert(revision_of(*pod));
    const auto history = gather<ControllerRevision>(set_, view_.cluster, plan_);
    current_ = update_ = keep_revisions(set_, history, in_use, view_.cluster, plan_);
    for (const ControllerRevision* revision : history) {
      if (revision->key.name == set_.current_revision) current_ = {revision->key.name, revision->pod_template};
    }
  }

  // A claim goes with its owner, so it has one only if the retention policy says so.
  void keep_claims() {
    const StoredObject* usual_owner = set_.deletes_claims_with_set ? &set_ : nullptr;
    std::map<ObjectKey, std::pair<const StoredObject*, std::string_view>> wanted;
    for (const Claim* claim : view_.cluster.dependents<Claim>(set_.uid)) wanted[claim->key] = {usual_owner, ""};
    for (const auto& [ordinal, pod] : pods_) {
      const bool goes_with_pod = !set_.wants(ordinal) && set_.deletes_claims_on_scale_down;
      for (const ClaimTemplate& claim : set_.claim_templates)
        wanted[claim_key(claim, ordinal)] = {goes_with_pod ? pod : usual_owner, pod->uid};
    }
    for (const auto& [key, choice] : wanted) {
      const Claim* claim = view_.cluster.find<Claim>(key);
      if (claim == nullptr) continue;
      json::array owners = owners_but(*claim, {set_.uid, choice.second});
      if (choice.first != nullptr) owners.push_back(reference_to(*choice.first, false));
      if (owners != owners_but(*claim, {})) plan_.set_metadata(*claim, "ownerReferences", std::move(owners));
    }
  }

  // Each pod carries the set's policy, since nodes know nothing of sets. An adopted pod may carry another set's.
  void keep_stop_order() {
    for (const auto& [ordinal, pod] : pods_) {
      if (set_.is_ordered == static_cast<bool>(pod->annotation(manifests::kParallelAnnotation)))
        plan_.annotate(*pod, manifests::kParallelAnnotation, set_.is_ordered ? json::value{} : "true");
    }
  }

  void explain_waits() {
    const std::size_t before = plan_.steps.size();
    for (const auto& [ordinal, pod] : pods_) {
      if (!pod->is_ready() && plan_.steps.size() - before < kMostWaitsExplained) explain_wait(*pod, view_, plan_);
    }
  }

  // What the set would do next, were this ordinal available; or nothing.
  std::string step_after(std::int64_t ordinal) const {
    while (++ordinal < end_) {
      if (!pods_.contains(ordinal) || pods_.at(ordinal)->is_finished()) return pod_name(ordinal) + " is started";
    }
    if (const auto& [last, pod] = *pods_.rbegin(); !set_.wants(last)) return pod->key.name + " is removed";
    const auto is_old = [this](const auto& entry) {
      return entry.first >= set_.partition && revision_of(*entry.second) != update_.name;
    };
    return set_.rolls && std::ranges::any_of(pods_, is_old) ? "The rollout goes on" : "";
  }

  void explain_what_waits_for(std::int64_t ordinal) {
    const auto found = pods_.find(ordinal);
    if (found == pods_.end() || !found->second->is_active()) return;
    if (const std::string next = step_after(ordinal); !next.empty()) explain_order(*found->second, next, view_, plan_);
  }

  // False while an old claim is on its way out.
  bool provide_claims(std::int64_t ordinal) {
    for (const ClaimTemplate& claim_template : set_.claim_templates) {
      const ObjectKey key = claim_key(claim_template, ordinal);
      if (const StoredObject* existing = view_.cluster.find(key)) {
        if (existing->is_deleting()) return false;
        continue;
      }
      json::value claim = dependent_of(set_, Claim::kKind, key.name, claim_template.metadata);
      claim.as_object()["spec"] = claim_template.spec.value();
      object_at(claim, "metadata").erase("ownerReferences");
      for (const auto& [label, value] : set_.selector_labels.entries()) labels_in(claim)[label] = value.value();
      if (is_marked_confined(set_)) annotations_in(claim)[api::kConfinedAnnotation] = "true";
      plan_.create(std::move(claim));
    }
    return true;
  }

  void create(std::int64_t ordinal) {
    if (is_held_by_restore_ || creates_ == kLargestBatch || !provide_claims(ordinal)) return;
    ++creates_;
    const Revision& revision = set_.rolls && ordinal < set_.partition ? current_ : update_;
    const std::string name = pod_name(ordinal);
    json::value pod = dependent_of(set_, "Pod", name, revision.pod_template.metadata);
    json::object& labels = labels_in(pod);
    labels[manifests::kPodNameLabel] = name;
    labels["apps.kubernetes.io/pod-index"] = std::to_string(ordinal);
    labels[kRevisionLabel] = revision.name;
    if (const auto lease = lease_for(set_, revision.pod_template, view_.settings).value_or({}))
      annotations_in(pod)[manifests::kFailoverAnnotation] = exact_duration(*lease);
    if (!set_.is_ordered) annotations_in(pod)[manifests::kParallelAnnotation] = "true";

    pod.as_object()["spec"] = revision.pod_template.spec.value();
    json::object& spec = object_at(pod, "spec");
    spec["hostname"] = name;
    if (set_.service_name) spec["subdomain"] = set_.service_name.value();
    json::value volumes = json::array{};
    for (const ClaimTemplate& claim : set_.claim_templates) {
      volumes.as_array().push_back(
          {{"name", claim.name}, {"persistentVolumeClaim", {{"claimName", claim_key(claim, ordinal).name}}}});
    }
    for (const PodVolume& volume : revision.pod_template.volumes()) {
      if (!JsonView{volumes}.item_with("name", volume.name)) volumes.as_array().push_back(volume.source.value());
    }
    spec["volumes"] = std::move(volumes);
    create_pod(std::move(pod), refusals_, plan_);
  }

  const StoredObject* find_revision(std::string_view name) const {
    return view_.cluster.find<ControllerRevision>(set_.key.ns, name);
  }

  // Whether to replace an unready pod of an old revision, since waiting for it would hold up its own repair. One that
  // runs at a revision known to work may be replaying its log, and is left alone unless that revision is being undone.
  bool blocks_its_own_repair(const Pod& pod, std::int64_t ordinal) const {
    if (!set_.rolls || ordinal < set_.partition || pod.is_ready() || revision_of(pod) == update_.name) return false;
    const StoredObject* own = find_revision(revision_of(pod));
    const StoredObject* wanted = find_revision(update_.name);
    return own == nullptr || own->key.name != current_.name || !own->annotation(kProvenAnnotation) || is_failing(pod) ||
           (wanted != nullptr && wanted->uid < own->uid);
  }

  // True if the pod is there and available.
  bool fill(std::int64_t ordinal) {
    const auto found = pods_.find(ordinal);
    if (found == pods_.end()) {
      if (const Pod* other = view_.cluster.find<Pod>(set_.key.ns, pod_name(ordinal)); other == nullptr) {
        create(ordinal);
      } else {
        if (!other->is_deleting())
          plan_.warn("NameTaken", "Waiting for the pod " + other->key.name + ", which is not this set's, to be gone");
        explain_wait(*other, view_, plan_);
      }
      return false;
    }
    const Pod& pod = *found->second;
    if (pod.is_finished() && refusals_.wait > 0s) {
      plan_.look_again_in(refusals_.wait);
    } else if (pod.is_finished()) {
      if (pod.was_stopped_by_shutdown() && !pod.is_deleting())
        plan_.note("HandedOver",
                   pod.key.name + " was stopped by the shutdown of the node " + pod.node + ", and is made anew");
      pin_where_it_is(pod, view_.cluster, plan_);
      delete_pod(pod, plan_);
      // Its successor is made in the same pass, while the count of refusals is still known.
      if (pod.finalizers().empty() && !pod.is_deleting()) create(ordinal);
    } else if (set_.is_ordered && blocks_its_own_repair(pod, ordinal)) {
      delete_pod(pod, plan_);
    } else if (!pod.is_placed) {
      provide_claims(ordinal);
    }
    return available(pod);
  }

  // These two return whether the next step may go ahead.
  bool fill_ordinals() {
    for (std::int64_t ordinal = first_; ordinal < end_; ++ordinal) {
      if (fill(ordinal) || !set_.is_ordered) continue;
      explain_what_waits_for(ordinal);
      return false;
    }
    return true;
  }

  bool delete_surplus() {
    for (const auto& [ordinal, pod] : std::views::reverse(pods_)) {
      if (set_.wants(ordinal)) continue;
      delete_pod(*pod, plan_);
      if (set_.is_ordered) return false;
    }
    return true;
  }

  void roll() {
    for (std::int64_t ordinal = end_ - 1; ordinal >= set_.partition; --ordinal) {
      const auto found = pods_.find(ordinal);
      if (found == pods_.end() || found->second->is_finished()) return;
      if (revision_of(*found->second) != update_.name) return delete_pod(*found->second, plan_);
      if (!available(*found->second)) return;
    }
  }

  void report() {
    std::int64_t ready = 0;
    std::int64_t serving = 0;
    std::map<std::string, std::int64_t> active_by_revision;
    std::set<std::string> working_revisions;
    for (const auto& [ordinal, pod] : pods_) {
      if (!pod->is_active()) continue;
      const std::string revision{revision_of(*pod)};
      ++active_by_revision[revision];
      ready += pod->is_ready() ? 1 : 0;
      if (!available(*pod)) continue;
      ++serving;
      working_revisions.insert(revision);
    }
    if (serving == end_ - first_ && active_by_revision[update_.name] == serving && serving == std::ssize(pods_))
      current_ = update_;
    const StoredObject* known = find_revision(current_.name);
    if (known != nullptr && working_revisions.contains(current_.name))
      plan_.annotate(*known, kProvenAnnotation, "true");
    json::object status{{"replicas", std::ssize(pods_)}, {"readyReplicas", ready}, {"availableReplicas", serving}};
    status.insert({{"currentRevision", current_.name}, {"currentReplicas", active_by_revision[current_.name]}});
    status.insert({{"updateRevision", update_.name}, {"updatedReplicas", active_by_revision[update_.name]}});
    refusals_.report(set_, std::move(status), view_.now.wall, plan_);
  }

  const StatefulSet& set_;
  const ClusterView& view_;
  std::int64_t first_ = set_.first_ordinal;
  std::int64_t end_ = first_ + set_.replicas;
  bool is_held_by_restore_ = false;
  std::int64_t creates_ = 0;
  std::map<std::int64_t, const Pod*> pods_;
  Refusals refusals_;
  Revision current_;
  Revision update_;
  Plan plan_;
};

// A pod of one of its names holds a set up, even if the pod is not the set's own.
void wake_set_by_pod_name(const Change& change, const ClusterView& view, Wakes& wakes) {
  const ObjectKey& pod = change.object().key;
  if (change.is_essential()) wakes.add(view.cluster.find<StatefulSet>(pod.ns, pod.name.substr(0, pod.name.rfind('-'))));
}

// Any set may be waiting for the node of another's pod, or of a volume.
void wake_sets_for_node(const Change& change, const ClusterView& view, Wakes& wakes) {
  if (is_node_change(change)) wakes.add(view.cluster.list<StatefulSet>());
}

void wake_sets_for_deleted_claim(const Change& change, const ClusterView& view, Wakes& wakes) {
  if (!change.after) wakes.add(view.cluster.list<StatefulSet>(change.before->key.ns));
}

}  // namespace

extern constinit const KindHandler kStatefulSetHandler{
    .kind = "StatefulSet",
    .make = make_as<StatefulSet>,
    .prepare_update = [](auto& written, const auto& old) { drop_stale_strategy(written, old, "updateStrategy"); },
    .admit = admit_lease,
    .fixed_fields = "spec.selector spec.serviceName spec.podManagementPolicy spec.volumeClaimTemplates",
    .control = [](const auto& set, const auto& view) { return Pass{as<StatefulSet>(set), view}.run(); },
    .triggers = {{"Pod", wake_set_by_pod_name},
                 {"Node", wake_sets_for_node},
                 {"PersistentVolumeClaim", wake_sets_for_deleted_claim},
                 {"PriorityClass", wake_all<StatefulSet>}},
};

}  // namespace podkeeper::coordinator
