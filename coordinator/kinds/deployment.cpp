#include <ranges>

#include <fmt/core.h>

#include "coordinator/kinds/controllers.h"
#include "coordinator/rules/node_health.h"
#include "coordinator/rules/pod_sets.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::string_view kHashLabel = "pod-template-hash";
constexpr std::string_view kRevisionAnnotation = "deployment.kubernetes.io/revision";
constexpr std::string_view kDesiredAnnotation = "deployment.kubernetes.io/desired-replicas";
constexpr std::string_view kMaxAnnotation = "deployment.kubernetes.io/max-replicas";
// Twice the largest `replicas`, so that no maxSurge, however large, fills the store.
constexpr std::int64_t kMostPods = 20'000;

// A ReplicaSet, counted from its pods so that no figure lags behind.
struct Version {
  const StoredObject* set = nullptr;  // Null until it is made.
  std::int64_t revision = 0;
  std::int64_t replicas = 0;  // As it is to be.
  std::int64_t active = 0;
  std::int64_t ready = 0;
  std::int64_t available = 0;
  std::int64_t unfinished = 0;
};

std::int64_t share_of(JsonView allowance, std::int64_t total, bool round_up) {
  if (!allowance.value().is_string()) return number_in(allowance);
  const std::int64_t percent =
      std::min<std::int64_t>(parse_integer(split(allowance.text(), '%').front()).value_or(0), INT32_MAX);
  return (percent * total + (round_up ? 99 : 0)) / 100;
}

json::value template_of(const StoredObject& owner) {
  json::value pod_template = owner.spec()["template"].value();
  object_at(object_at(pod_template, "metadata"), "labels").erase(kHashLabel);
  return pod_template;
}

class Rollout {
 public:
  Rollout(const StoredObject& deployment, const ClusterView& view)
      : deployment_{deployment}, spec_{deployment.spec()}, view_{view}, wanted_{number_in(spec_["replicas"])} {
    const JsonView rolling = spec_["strategy"]["rollingUpdate"];
    surge_ = share_of(rolling["maxSurge"], wanted_, true);
    allowed_missing_ = std::min(share_of(rolling["maxUnavailable"], wanted_, false), wanted_);
    if (rolling && surge_ == 0 && allowed_missing_ == 0) allowed_missing_ = 1;
  }

  Plan run() {
    if (deployment_.is_deleting()) return {};
    survey();
    follow_scale();
    if (!spec_["paused"].is_true()) spec_["strategy"]["rollingUpdate"] ? roll() : recreate();
    write();
    report();
    return std::move(plan_);
  }

 private:
  std::int64_t sum(std::int64_t Version::* figure) const {
    std::int64_t total = fresh_.*figure;
    for (const Version& version : old_) total += version.*figure;
    return total;
  }

  void survey() {
    for (const StoredObject* set : gather(deployment_, "ReplicaSet", view_, plan_)) {
      Version version{set, parse_integer(set->annotation(kRevisionAnnotation).text()).value_or(0),
                      number_in(set->spec()["replicas"])};
      for (const StoredObject* pod : pods_of(*set, view_.cluster)) {
        version.active += pod->is_active() ? 1 : 0;
        version.ready += pod->is_active() && pod->is_ready() ? 1 : 0;
        version.available += is_available(*pod, *set, view_, plan_) ? 1 : 0;
        version.unfinished += pod->is_finished() ? 0 : 1;
      }
      version.available = std::min(version.available, version.replicas);
      const bool is_fresh =
          fresh_.set == nullptr && !set->is_deleting() && same_template(template_of(*set), template_of(deployment_));
      (is_fresh ? fresh_ : old_.emplace_back()) = version;
    }
    std::ranges::stable_sort(old_, {}, &Version::revision);
    fresh_.revision = std::max(fresh_.revision, old_.empty() ? 1 : old_.back().revision + 1);
  }

  // A change of `replicas` is shared among the sets that have any, by their sizes.
  void follow_scale() {
    std::vector<Version*> in_use;
    if (fresh_.replicas > 0) in_use.push_back(&fresh_);
    for (Version& version : std::views::reverse(old_)) {
      if (version.replicas > 0) in_use.push_back(&version);
    }
    if (in_use.empty() && spec_["paused"].is_true())
      (fresh_.set != nullptr || old_.empty() ? fresh_ : old_.back()).replicas = wanted_;
    const auto is_behind = [this](const Version* version) {
      return version->set->annotation(kDesiredAnnotation).text() != std::to_string(wanted_);
    };
    if (std::ranges::none_of(in_use, is_behind)) return;
    if (in_use.size() == 1 || wanted_ == 0) {
      for (Version* version : in_use) version->replicas = wanted_;
    } else if (in_use.front() == &fresh_ && !is_behind(&fresh_) && fresh_.available == wanted_) {
      for (Version& version : old_) version.replicas = 0;
    } else if (spec_["strategy"]["rollingUpdate"]) {
      scale_in_proportion(std::move(in_use));
    }
  }

  std::int64_t most_replicas() const { return std::min(wanted_ + surge_, kMostPods); }

  // Kubernetes' rule. Each set grows as the limit has since the set was last sized, rounded to the nearest, for as long
  // as any of the change is left; the largest goes first, and gets the remainder. `in_use` has the newest first.
  void scale_in_proportion(std::vector<Version*> in_use) {
    const std::int64_t before = sum(&Version::replicas);
    const std::int64_t change = most_replicas() - before;
    if (change < 0) std::ranges::reverse(in_use);
    std::ranges::stable_sort(in_use, std::greater{}, &Version::replicas);
    std::int64_t left = change;
    for (Version* version : in_use) {
      const std::int64_t noted = parse_integer(version->set->annotation(kMaxAnnotation).text()).value_or(0);
      const std::int64_t old_limit = noted > 0 && noted <= kMostPods ? noted : before;
      const std::int64_t share =
          (2 * version->replicas * most_replicas() + old_limit) / (2 * old_limit) - version->replicas;
      const std::int64_t step = left == 0 ? 0 : (change > 0 ? std::min(share, left) : std::max(share, left));
      version->replicas += step;
      left -= step;
    }
    in_use.front()->replicas = std::max<std::int64_t>(in_use.front()->replicas + left, 0);
  }

  void roll() {
    fresh_.replicas =
        std::min(wanted_, fresh_.replicas + std::max<std::int64_t>(wanted_ + surge_ - sum(&Version::replicas), 0));
    const std::int64_t needed = wanted_ - allowed_missing_;
    std::int64_t budget =
        sum(&Version::replicas) - needed - (fresh_.replicas - std::min(fresh_.available, fresh_.replicas));
    // What is not available goes first, and costs nothing.
    for (const bool healthy : {false, true}) {
      if (healthy) budget = std::min(budget, sum(&Version::available) - needed);
      for (Version& version : old_) {
        const std::int64_t cut =
            std::max<std::int64_t>(std::min(budget, version.replicas - (healthy ? 0 : version.available)), 0);
        version.replicas -= cut;
        budget -= cut;
      }
    }
  }

  void recreate() {
    for (Version& version : old_) version.replicas = 0;
    // After an undo, the fresh set's own pods may be the ones that are stopping.
    if (sum(&Version::unfinished) == (fresh_.replicas > 0 ? fresh_.unfinished : 0)) {
      fresh_.replicas = wanted_;
      return;
    }
    for (const Version& version : old_) explain_silent_pods(*version.set);
  }

  void explain_silent_pods(const StoredObject& set) {
    for (const StoredObject* pod : pods_of(set, view_.cluster)) {
      if (const StoredObject* node = view_.cluster.find_node(pod->node);
          node != nullptr && is_silent(*node) && !pod->is_finished()) {
        plan_.explain("AwaitingProof",
                      "Recreate waits for " + pod->key.name + ", which may still be running on the silent node " +
                          pod->node + ". If that machine is off, give it the taint " + std::string{kOutOfServiceTaint});
      }
    }
  }

  json::value changes_for(const Version& version) const {
    json::value changes;
    object_at(changes, "spec")["replicas"] = version.replicas;
    json::object& annotations = object_at(object_at(changes, "metadata"), "annotations");
    if (version.replicas > 0) {
      annotations[kDesiredAnnotation] = std::to_string(wanted_);
      annotations[kMaxAnnotation] = std::to_string(most_replicas());
    }
    if (&version != &fresh_) return changes;
    annotations[kRevisionAnnotation] = std::to_string(version.revision);
    if (const JsonView cause = deployment_.annotation(kCauseAnnotation)) annotations[kCauseAnnotation] = cause.value();
    object_at(changes, "spec")["minReadySeconds"] = number_in(spec_["minReadySeconds"]);
    return changes;
  }

  void resize(const Version& version) {
    plan_.patch(*version.set, changes_for(version));
    if (const std::int64_t before = number_in(version.set->spec()["replicas"]); before != version.replicas)
      note_scaling(version.set->key.name, before, version.replicas);
  }

  void note_scaling(const std::string& name, std::int64_t from, std::int64_t to) {
    plan_.note("ScalingReplicaSet",
               fmt::format("Scaled {} replica set {} from {} to {}", to > from ? "up" : "down", name, from, to));
  }

  void create_fresh() {
    const std::string hash = template_hash(deployment_, "ReplicaSet", view_.cluster);
    const json::value changes = changes_for(fresh_);
    json::value set = dependent_of(deployment_, "ReplicaSet", JsonView{changes}["metadata"]);
    set.as_object()["spec"] = changes.at("spec");
    json::object& spec = object_at(set, "spec");
    for (const char* field : {"selector", "template"}) spec[field] = spec_[field].value();
    object_at(object_at(spec, "selector"), "matchLabels")[kHashLabel] = hash;
    json::object& labels = object_at(object_at(object_at(spec, "template"), "metadata"), "labels");
    labels[kHashLabel] = hash;
    object_at(set, "metadata").insert({{"name", deployment_.key.name + "-" + hash}, {"labels", labels}});
    plan_.create(std::move(set));
    if (fresh_.replicas > 0) note_scaling(deployment_.key.name + "-" + hash, 0, fresh_.replicas);
  }

  void write() {
    std::int64_t surplus = std::ssize(old_) - number_in(spec_["revisionHistoryLimit"]);
    for (const Version& version : old_) {
      resize(version);
      if (surplus-- > 0 && version.replicas == 0 && version.unfinished == 0 && !version.set->is_deleting())
        plan_.remove(*version.set);
    }
    if (fresh_.set == nullptr && spec_["paused"].is_true()) return;
    fresh_.set != nullptr ? resize(fresh_) : create_fresh();
    plan_.set_metadata(deployment_, "annotations", {{kRevisionAnnotation, std::to_string(fresh_.revision)}});
  }

  // Its lastUpdateTime is that of the last step forward.
  json::array with_progress(JsonView conditions, JsonView status) {
    const JsonView before = deployment_.status();
    const JsonView old = deployment_.condition("Progressing");
    const auto rose = [&](const char* figure) { return number_in(status[figure]) > number_in(before[figure]); };
    const std::int64_t outdated = sum(&Version::active) - fresh_.active;
    const bool was_changed = rose("observedGeneration");
    const bool has_moved = was_changed || rose("updatedReplicas") || rose("readyReplicas") ||
                           rose("availableReplicas") ||
                           outdated < number_in(before["replicas"]) - number_in(before["updatedReplicas"]);
    const Duration left = time_in(old["lastUpdateTime"]) +
                          clamped_seconds(number_in(spec_["progressDeadlineSeconds"]) + 1) - view_.now.wall;
    const bool was_complete = old["reason"].text() == "NewReplicaSetAvailable" && !was_changed;

    Condition progress{"Progressing", "True", "ReplicaSetUpdated", "The rollout is under way."};
    if (spec_["paused"].is_true()) {
      progress = {"Progressing", "Unknown", "DeploymentPaused", "Deployment is paused"};
    } else if (outdated == 0 && (was_complete || (fresh_.active == wanted_ && fresh_.available == wanted_))) {
      progress = {"Progressing", "True", "NewReplicaSetAvailable", "The rollout is complete."};
    } else if (!has_moved && left <= 0s) {
      progress = {"Progressing", "False", "ProgressDeadlineExceeded", "The rollout has timed out progressing."};
    } else {
      plan_.look_again_in(has_moved ? 1s : left);
    }
    json::array list = with_condition(conditions, progress, view_.now.wall);
    for (json::value& entry : list) {
      if (JsonView{entry}["type"].text() == "Progressing")
        entry.as_object()["lastUpdateTime"] =
            has_moved ? format_rfc3339(view_.now.wall) : old["lastUpdateTime"].string();
    }
    return list;
  }

  void report() {
    const std::int64_t available = sum(&Version::available);
    json::value status{{"observedGeneration", deployment_.metadata()["generation"].value()},
                       {"replicas", sum(&Version::active)},
                       {"updatedReplicas", fresh_.active},
                       {"readyReplicas", sum(&Version::ready)},
                       {"availableReplicas", available},
                       {"unavailableReplicas", std::max<std::int64_t>(sum(&Version::replicas) - available, 0)}};
    const Condition availability =
        available >= wanted_ - allowed_missing_
            ? Condition{"Available", "True", "MinimumReplicasAvailable", "Deployment has minimum availability."}
            : Condition{"Available", "False", "MinimumReplicasUnavailable",
                        "Deployment does not have minimum availability."};
    const json::value own = without_condition(deployment_.status()["conditions"], "ReplicaFailure");
    json::array conditions = with_progress(json::value(with_condition(own, availability, view_.now.wall)), status);
    if (fresh_.set != nullptr && fresh_.set->condition("ReplicaFailure"))
      conditions.push_back(fresh_.set->condition("ReplicaFailure").value());
    status.as_object()["conditions"] = std::move(conditions);
    plan_.set_status(deployment_, std::move(status));
  }

  const StoredObject& deployment_;
  JsonView spec_;
  const ClusterView& view_;
  std::int64_t wanted_;
  std::int64_t surge_ = 0;
  std::int64_t allowed_missing_ = 0;
  Version fresh_;             // The one with the Deployment's template.
  std::vector<Version> old_;  // Oldest first.
  Plan plan_;
};

}  // namespace

Plan control_deployment(const StoredObject& deployment, const ClusterView& view) {
  return Rollout{deployment, view}.run();
}

}  // namespace podkeeper::coordinator
