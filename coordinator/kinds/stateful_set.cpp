// A pod's name is used again only once the old object is gone, which is once its node has seen its last process end.
#include <ranges>

#include "coordinator/kinds/controllers.h"
#include "coordinator/rules/host_paths.h"
#include "coordinator/rules/pod_sets.h"
#include "coordinator/rules/stateful_failover.h"
#include "manifests/objects/failover.h"

namespace podkeeper::coordinator {
namespace {

// The changes of one pass bring on the next.
constexpr std::size_t kMostCreatesInAPass = 500;
// More would only push other objects' events out.
constexpr std::size_t kMostWaitsExplained = 20;
// On a revision: that a pod has been available with it.
constexpr std::string_view kProvenAnnotation = "podkeeper/proven";

struct Revision {
  std::string name;
  JsonView pod_template;
};

json::value template_in(const StoredObject& revision) {
  json::value pod_template = revision["data"]["spec"]["template"].value();
  if (pod_template.is_object()) pod_template.get_object().erase("$patch");
  return pod_template;
}

std::string exact_duration(Duration duration) {
  const std::string usual = format_duration(duration);
  return parse_duration(usual) == duration ? usual : std::to_string(duration.count()) + "ns";
}

std::string_view revision_of(const StoredObject& pod) { return pod.labels()[kRevisionLabel].text(); }

// It is between crashes, or cannot start, so that to replace it interrupts nothing.
bool is_failing(const StoredObject& pod) {
  const auto fails = [](JsonView container) {
    const std::string_view reason = container["state"]["waiting"]["reason"].text();
    return !reason.empty() && reason != "ContainerCreating" && reason != "PodInitializing";
  };
  return std::ranges::any_of(pod.status()["containerStatuses"].items(), fails) ||
         std::ranges::any_of(pod.status()["initContainerStatuses"].items(), fails);
}

class Pass {
 public:
  Pass(const StoredObject& set, const ClusterView& view)
      : set_{set},
        view_{view},
        first_{number_in(set.spec()["ordinals"]["start"])},
        end_{first_ + number_in(set.spec()["replicas"])},
        in_order_{set.spec()["podManagementPolicy"].text() == "OrderedReady"},
        rolls_{set.spec()["updateStrategy"]["type"].text() == "RollingUpdate"},
        partition_{first_ + number_in(set.spec()["updateStrategy"]["rollingUpdate"]["partition"])} {}

  Plan run() {
    if (set_.is_deleting()) return {};
    const StoredObjects own = gather(set_, "Pod", view_, plan_);
    for (const StoredObject* pod : own) pods_[ordinal_of(*pod, set_.key.name).value()] = pod;
    refusals_ = Refusals::among(own, view_);
    keep_history();
    keep_claims();
    keep_stop_order();
    explain_waits();
    explain_leases(set_, own, view_, plan_);
    is_held_by_restore_ = explain_restore(view_.cluster, plan_);
    if (fill_ordinals() && shed_surplus() && rolls_ && !is_held_by_restore_) roll();
    report();
    return std::move(plan_);
  }

 private:
  bool is_wanted(std::int64_t ordinal) const { return ordinal >= first_ && ordinal < end_; }
  bool available(const StoredObject& pod) { return is_available(pod, set_, view_, plan_); }
  std::string pod_name(std::int64_t ordinal) const { return set_.key.name + "-" + std::to_string(ordinal); }
  ObjectKey claim_key(JsonView claim, std::int64_t ordinal) const {
    return {"PersistentVolumeClaim", set_.key.ns, claim["metadata"]["name"].string() + "-" + pod_name(ordinal)};
  }

  void keep_history() {
    StoredObjects history = gather(set_, "ControllerRevision", view_, plan_);
    std::ranges::sort(history, std::greater{},
                      [](const StoredObject* revision) { return number_in((*revision)["revision"]); });
    const JsonView wanted = set_.spec()["template"];
    const std::int64_t next = history.empty() ? 1 : number_in((*history.front())["revision"]) + 1;
    const auto same = std::ranges::find_if(
        history, [&](const StoredObject* revision) { return same_template(template_in(*revision), wanted); });
    if (same == history.end()) {
      update_ = {set_.key.name + "-" + template_hash(set_, "ControllerRevision", view_.cluster), wanted};
      create_revision(next);
    } else {
      update_ = {(*same)->key.name, wanted};
      if (same != history.begin()) plan_.patch(**same, {{"revision", next}});
    }
    current_ = update_;
    std::set<std::string_view> in_use{update_.name, set_.status()["currentRevision"].text()};
    for (const auto& [ordinal, pod] : pods_) in_use.insert(revision_of(*pod));
    std::int64_t spare = number_in(set_.spec()["revisionHistoryLimit"]);
    for (const StoredObject* revision : history) {
      if (revision->key.name == set_.status()["currentRevision"].text())
        current_ = {revision->key.name, (*revision)["data"]["spec"]["template"]};
      if (!in_use.contains(revision->key.name) && spare-- <= 0) plan_.remove(*revision);
    }
  }

  void create_revision(std::int64_t number) {
    json::value revision = dependent_of(set_, "ControllerRevision",
                                        json::value{{"labels", update_.pod_template["metadata"]["labels"].value()}});
    object_at(revision, "metadata")["name"] = update_.name;
    if (const JsonView cause = set_.annotation(kCauseAnnotation))
      object_at(object_at(revision, "metadata"), "annotations")[kCauseAnnotation] = cause.value();
    revision.as_object()["revision"] = number;
    json::object& stored = object_at(object_at(object_at(revision, "data"), "spec"), "template");
    stored = update_.pod_template.value().as_object();
    stored["$patch"] = "replace";
    plan_.create(std::move(revision));
  }

  // A claim goes with its owner, so it has one only if the retention policy says so.
  void keep_claims() {
    const JsonView policy = set_.spec()["persistentVolumeClaimRetentionPolicy"];
    const StoredObject* usual_owner = policy["whenDeleted"].text() == "Delete" ? &set_ : nullptr;
    std::map<ObjectKey, std::pair<const StoredObject*, std::string_view>> wanted;
    for (const StoredObject* claim : view_.cluster.dependents(set_.uid, "PersistentVolumeClaim"))
      wanted[claim->key] = {usual_owner, ""};
    for (const auto& [ordinal, pod] : pods_) {
      const bool goes_with_pod = !is_wanted(ordinal) && policy["whenScaled"].text() == "Delete";
      for (const JsonView claim : set_.spec()["volumeClaimTemplates"].items())
        wanted[claim_key(claim, ordinal)] = {goes_with_pod ? pod : usual_owner, pod->uid};
    }
    for (const auto& [key, choice] : wanted) {
      const StoredObject* claim = view_.cluster.find(key);
      if (claim == nullptr) continue;
      json::array owners = owners_but(*claim, {set_.uid, choice.second});
      if (choice.first != nullptr) owners.push_back(reference_to(*choice.first, false));
      if (owners != owners_but(*claim, {})) plan_.set_metadata(*claim, "ownerReferences", std::move(owners));
    }
  }

  // Nodes know nothing of sets, and a pod may have been adopted from one with another policy.
  void keep_stop_order() {
    for (const auto& [ordinal, pod] : pods_) {
      if (in_order_ == static_cast<bool>(pod->annotation(manifests::kParallelAnnotation)))
        plan_.set_metadata(*pod, "annotations", {{manifests::kParallelAnnotation, in_order_ ? json::value{} : "true"}});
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
    if (const auto& [last, pod] = *pods_.rbegin(); !is_wanted(last)) return pod->key.name + " is removed";
    const auto is_old = [this](const auto& entry) {
      return entry.first >= partition_ && revision_of(*entry.second) != update_.name;
    };
    return rolls_ && std::ranges::any_of(pods_, is_old) ? "The rollout goes on" : "";
  }

  void explain_hold_up(std::int64_t ordinal) {
    const auto found = pods_.find(ordinal);
    if (found == pods_.end() || !found->second->is_active()) return;
    if (const std::string next = step_after(ordinal); !next.empty()) explain_order(*found->second, next, view_, plan_);
  }

  // False while an old claim is on its way out.
  bool provide_claims(std::int64_t ordinal) {
    for (const JsonView claim_template : set_.spec()["volumeClaimTemplates"].items()) {
      const ObjectKey key = claim_key(claim_template, ordinal);
      if (const StoredObject* existing = view_.cluster.find(key)) {
        if (existing->is_deleting()) return false;
        continue;
      }
      json::value claim = dependent_of(set_, key.kind, claim_template["metadata"]);
      claim.as_object()["spec"] = claim_template["spec"].value();
      json::object& metadata = object_at(claim, "metadata");
      metadata.erase("ownerReferences");
      metadata["name"] = key.name;
      for (const auto& [label, value] : set_.spec()["selector"]["matchLabels"].entries())
        object_at(metadata, "labels")[label] = value.value();
      plan_.create(std::move(claim));
    }
    return true;
  }

  void create(std::int64_t ordinal) {
    if (is_held_by_restore_ || creates_ == kMostCreatesInAPass || !provide_claims(ordinal)) return;
    ++creates_;
    const Revision& revision = rolls_ && ordinal < partition_ ? current_ : update_;
    const std::string name = pod_name(ordinal);
    json::value pod = dependent_of(set_, "Pod", revision.pod_template["metadata"]);
    object_at(pod, "metadata")["name"] = name;
    json::object& labels = object_at(object_at(pod, "metadata"), "labels");
    labels[manifests::kPodNameLabel] = name;
    labels["apps.kubernetes.io/pod-index"] = std::to_string(ordinal);
    labels[kRevisionLabel] = revision.name;
    if (const auto lease = lease_for(set_.document, revision.pod_template["spec"], view_.settings).value_or({}))
      object_at(object_at(pod, "metadata"), "annotations")[manifests::kFailoverAnnotation] = exact_duration(*lease);
    if (!in_order_) object_at(object_at(pod, "metadata"), "annotations")[manifests::kParallelAnnotation] = "true";

    pod.as_object()["spec"] = revision.pod_template["spec"].value();
    json::object& spec = object_at(pod, "spec");
    spec["hostname"] = name;
    if (const JsonView service = set_.spec()["serviceName"]) spec["subdomain"] = service.value();
    const JsonView claims = set_.spec()["volumeClaimTemplates"];
    json::value volumes = json::array{};
    for (const JsonView claim : claims.items()) {
      volumes.as_array().push_back({{"name", claim["metadata"]["name"].text()},
                                    {"persistentVolumeClaim", {{"claimName", claim_key(claim, ordinal).name}}}});
    }
    for (const JsonView volume : revision.pod_template["spec"]["volumes"].items()) {
      if (!JsonView{volumes}.item_with("name", volume["name"].text())) volumes.as_array().push_back(volume.value());
    }
    spec["volumes"] = std::move(volumes);
    create_pod(std::move(pod), refusals_, plan_);
  }

  const StoredObject* find_revision(std::string_view name) const {
    return view_.cluster.find({"ControllerRevision", set_.key.ns, std::string{name}});
  }

  // Waiting for it would hold up the very change that mends it. But one that runs at the revision that the set is known
  // to work with may be replaying its log, and is left to it, unless that revision is being undone.
  bool is_beyond_hope(const StoredObject& pod, std::int64_t ordinal) const {
    if (!rolls_ || ordinal < partition_ || pod.is_ready() || revision_of(pod) == update_.name) return false;
    const StoredObject* own = find_revision(revision_of(pod));
    const StoredObject* wanted = find_revision(update_.name);
    return own == nullptr || own->key.name != current_.name || !own->annotation(kProvenAnnotation) || is_failing(pod) ||
           (wanted != nullptr && wanted->uid < own->uid);
  }

  // True if the pod is there and available.
  bool fill(std::int64_t ordinal) {
    const auto found = pods_.find(ordinal);
    if (found == pods_.end()) {
      if (const StoredObject* other = view_.cluster.find({"Pod", set_.key.ns, pod_name(ordinal)}); other == nullptr) {
        create(ordinal);
      } else {
        if (!other->is_deleting())
          plan_.warn("NameTaken", "Waiting for the pod " + other->key.name + ", which is not this set's, to be gone");
        explain_wait(*other, view_, plan_);
      }
      return false;
    }
    const StoredObject& pod = *found->second;
    if (pod.is_finished() && refusals_.wait > 0s) {
      plan_.look_again_in(refusals_.wait);
    } else if (pod.is_finished()) {
      if (pod.status()["reason"].text() == "Terminated" && !pod.is_deleting())
        plan_.note("HandedOver",
                   pod.key.name + " was stopped by the shutdown of the node " + pod.node + ", and is made anew");
      pin_where_it_is(pod, view_.cluster, plan_);
      delete_pod(pod, plan_);
      // In the same pass, while the count of refusals is still known.
      if (!pod.metadata()["finalizers"] && !pod.is_deleting()) create(ordinal);
    } else if (in_order_ && is_beyond_hope(pod, ordinal)) {
      delete_pod(pod, plan_);
    } else if (!pod.is_placed) {
      provide_claims(ordinal);
    }
    return available(pod);
  }

  // These two return whether the next step may go ahead.
  bool fill_ordinals() {
    for (std::int64_t ordinal = first_; ordinal < end_; ++ordinal) {
      if (fill(ordinal) || !in_order_) continue;
      explain_hold_up(ordinal);
      return false;
    }
    return true;
  }

  bool shed_surplus() {
    for (const auto& [ordinal, pod] : std::views::reverse(pods_)) {
      if (is_wanted(ordinal)) continue;
      delete_pod(*pod, plan_);
      if (in_order_) return false;
    }
    return true;
  }

  void roll() {
    for (std::int64_t ordinal = end_ - 1; ordinal >= partition_; --ordinal) {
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
    if (const StoredObject* known = find_revision(current_.name);
        known != nullptr && working_revisions.contains(current_.name))
      plan_.set_metadata(*known, "annotations", {{kProvenAnnotation, "true"}});
    plan_.set_status(set_, refusals_.shown_in({{"replicas", std::ssize(pods_)},
                                               {"readyReplicas", ready},
                                               {"availableReplicas", serving},
                                               {"currentReplicas", active_by_revision[current_.name]},
                                               {"updatedReplicas", active_by_revision[update_.name]},
                                               {"currentRevision", current_.name},
                                               {"updateRevision", update_.name},
                                               {"observedGeneration", set_.metadata()["generation"].value()}},
                                              set_, view_.now.wall));
  }

  const StoredObject& set_;
  const ClusterView& view_;
  std::int64_t first_;
  std::int64_t end_;
  bool in_order_;
  bool rolls_;
  bool is_held_by_restore_ = false;
  std::size_t creates_ = 0;
  std::int64_t partition_;
  std::map<std::int64_t, const StoredObject*> pods_;
  Refusals refusals_;
  Revision current_;
  Revision update_;
  Plan plan_;
};

}  // namespace

Plan control_stateful_set(const StoredObject& set, const ClusterView& view) { return Pass{set, view}.run(); }

}  // namespace podkeeper::coordinator
