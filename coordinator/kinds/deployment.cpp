#include <ranges>

#include <fmt/core.h>

#include "coordinator/model/kind_handler.h"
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

// The counts in a Deployment's status.
struct Progress {
  JsonView source;
  std::int64_t generation = number_in(source["observedGeneration"]);
  std::int64_t updated = number_in(source["updatedReplicas"]);
  std::int64_t outdated = number_in(source["replicas"]) - updated;
  std::int64_t ready = number_in(source["readyReplicas"]);
  std::int64_t available = number_in(source["availableReplicas"]);
};

struct Deployment final : PodSet {
  using PodSet::PodSet;

  bool is_paused = spec()["paused"].is_true();
  JsonView rolling_update = spec()["strategy"]["rollingUpdate"];
  JsonView max_surge = rolling_update["maxSurge"];
  JsonView max_unavailable = rolling_update["maxUnavailable"];
  std::int64_t progress_deadline_seconds = number_in(spec()["progressDeadlineSeconds"]);
  JsonView last_progress = condition("Progressing").source["lastUpdateTime"];
};

// One of the Deployment's ReplicaSets. It is counted from its pods, so that no figure lags behind.
struct Version {
  const PodSet* set = nullptr;  // Null until it is made.
  std::int64_t revision = 0;
  std::int64_t replicas = 0;  // As it is to be.
  std::int64_t active = 0;
  std::int64_t ready = 0;
  std::int64_t available = 0;
  std::int64_t unfinished = 0;
};

json::value template_of(const PodSet& owner) {
  json::value pod_template = owner.pod_template.source.value();
  labels_in(pod_template).erase(kHashLabel);
  return pod_template;
}

class Rollout {
 public:
  Rollout(const Deployment& deployment, const ClusterView& view) : deployment_{deployment}, view_{view} {
    if (deployment.rolling_update && surge_ == 0 && allowed_missing_ == 0) allowed_missing_ = 1;
  }

  Plan run() {
    if (deployment_.is_deleting()) return {};
    count_pods();
    follow_scale();
    if (!deployment_.is_paused) deployment_.rolling_update ? roll() : recreate();
    write();
    report();
    return std::move(plan_);
  }

 private:
  std::int64_t sum(std::int64_t Version::* figure) const {
    std::int64_t total = newest_.*figure;
    for (const Version& version : old_) total += version.*figure;
    return total;
  }

  void count_pods() {
    for (const PodSet* set : gather<ReplicaSet>(deployment_, view_.cluster, plan_)) {
      Version version{set, parse_integer(set->annotation(kRevisionAnnotation).text()).value_or(0), set->replicas};
      for (const Pod* pod : pods_of(*set, view_.cluster)) {
        version.active += pod->is_active() ? 1 : 0;
        version.ready += pod->is_active() && pod->is_ready() ? 1 : 0;
        version.available += is_available(*pod, *set, view_, plan_) ? 1 : 0;
        version.unfinished += pod->is_finished() ? 0 : 1;
      }
      version.available = std::min(version.available, version.replicas);
      old_.push_back(version);
    }
    std::ranges::stable_sort(old_, {}, &Version::revision);
    // Of templates that differ only in spelling out a default, the latest is the one in use.
    const auto same = std::find_if(old_.rbegin(), old_.rend(), [this](const Version& version) {
      return !version.set->is_deleting() && same_template(template_of(*version.set), template_of(deployment_));
    });
    if (same != old_.rend()) {
      newest_ = *same;
      old_.erase(std::next(same).base());
    }
    newest_.revision = std::max(newest_.revision, old_.empty() ? 1 : old_.back().revision + 1);
  }

  // A change of `replicas` is shared among the sets that have any, by their sizes.
  void follow_scale() {
    std::vector<Version*> in_use;
    if (newest_.replicas > 0) in_use.push_back(&newest_);
    for (Version& version : std::views::reverse(old_)) {
      if (version.replicas > 0) in_use.push_back(&version);
    }
    if (in_use.empty() && deployment_.is_paused)
      (newest_.set != nullptr || old_.empty() ? newest_ : old_.back()).replicas = wanted_;
    const auto is_behind = [this](const Version* version) {
      return version->set->annotation(kDesiredAnnotation).text() != std::to_string(wanted_);
    };
    if (std::ranges::none_of(in_use, is_behind)) return;
    if (in_use.size() == 1 || wanted_ == 0) {
      for (Version* version : in_use) version->replicas = wanted_;
    } else if (in_use.front() == &newest_ && !is_behind(&newest_) && newest_.available == wanted_) {
      for (Version& version : old_) version.replicas = 0;
    } else if (deployment_.rolling_update) {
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
    newest_.replicas =
        std::min(wanted_, newest_.replicas + std::max<std::int64_t>(wanted_ + surge_ - sum(&Version::replicas), 0));
    const std::int64_t needed = wanted_ - allowed_missing_;
    const std::int64_t starting = std::max<std::int64_t>(newest_.replicas - newest_.available, 0);
    std::int64_t budget = sum(&Version::replicas) - needed - starting;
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
    // After an undo, the newest set's own pods may be the ones that are stopping.
    if (sum(&Version::unfinished) == (newest_.replicas > 0 ? newest_.unfinished : 0)) {
      newest_.replicas = wanted_;
      return;
    }
    for (const Version& version : old_) explain_silent_pods(*version.set);
  }

  void explain_silent_pods(const PodSet& set) {
    for (const Pod* pod : pods_of(set, view_.cluster)) {
      if (const Node* node = view_.cluster.find_node(pod->node);
          node != nullptr && node->is_silent() && !pod->is_finished()) {
        plan_.explain("AwaitingProof",
                      "Recreate waits for " + pod->key.name + ", which may still be running on the silent node " +
                          pod->node + ". If that machine is off, give it the taint " + std::string{kOutOfServiceTaint});
      }
    }
  }

  json::value changes_for(const Version& version) const {
    json::value changes;
    object_at(changes, "spec")["replicas"] = version.replicas;
    json::object& annotations = annotations_in(changes);
    if (version.replicas > 0) {
      annotations[kDesiredAnnotation] = std::to_string(wanted_);
      annotations[kMaxAnnotation] = std::to_string(most_replicas());
    }
    if (&version != &newest_) return changes;
    annotations[kRevisionAnnotation] = std::to_string(version.revision);
    if (const JsonView cause = deployment_.annotation(kCauseAnnotation)) annotations[kCauseAnnotation] = cause.value();
    object_at(changes, "spec")["minReadySeconds"] = deployment_.min_ready_seconds;
    // Helm and kubectl find this set by comparing templates, so it must spell out the same defaults.
    object_at(object_at(changes, "spec"), "template")["spec"] = deployment_.pod_template.spec.value();
    return changes;
  }

  void resize(const Version& version) {
    plan_.patch(*version.set, changes_for(version));
    note_scaling(version.set->key.name, version.set->replicas, version.replicas);
  }

  void note_scaling(const std::string& name, std::int64_t from, std::int64_t to) {
    if (from == to) return;
    const char* way = to > from ? "up" : "down";
    plan_.note("ScalingReplicaSet", fmt::format("Scaled {} replica set {} from {} to {}", way, name, from, to));
  }

  void create_newest() {
    const std::string hash = template_hash(deployment_, "ReplicaSet", view_.cluster);
    const std::string name = deployment_.key.name + "-" + hash;
    const json::value changes = changes_for(newest_);
    json::value set = dependent_of(deployment_, "ReplicaSet", name, changes.at("metadata"));
    json::object& spec = object_at(set, "spec") = changes.at("spec").as_object();
    for (const char* field : {"selector", "template"}) spec[field] = deployment_.spec()[field].value();
    object_at(object_at(spec, "selector"), "matchLabels")[kHashLabel] = hash;
    labels_in(spec["template"])[kHashLabel] = hash;
    labels_in(set) = labels_in(spec["template"]);
    plan_.create(std::move(set));
    note_scaling(name, 0, newest_.replicas);
  }

  void write() {
    std::int64_t surplus = std::ssize(old_) - deployment_.history_limit;
    for (const Version& version : old_) {
      resize(version);
      if (surplus-- > 0 && version.replicas == 0 && version.unfinished == 0 && !version.set->is_deleting())
        plan_.remove(*version.set);
    }
    if (newest_.set == nullptr && deployment_.is_paused) return;
    newest_.set != nullptr ? resize(newest_) : create_newest();
    plan_.annotate(deployment_, kRevisionAnnotation, json::value(std::to_string(newest_.revision)));
  }

  // Sets the condition Progressing, whose lastUpdateTime is that of the last step forward.
  void set_progress(json::value& conditions, const Progress& now) {
    const Progress before{deployment_.status()};
    const bool was_changed = now.generation > before.generation;
    const bool has_moved = was_changed || now.updated > before.updated || now.ready > before.ready ||
                           now.available > before.available || now.outdated < before.outdated;
    const Duration left = time_in(deployment_.last_progress) +
                          clamped_seconds(deployment_.progress_deadline_seconds + 1) - view_.now.wall;
    const bool was_complete = deployment_.condition("Progressing").reason == "NewReplicaSetAvailable" && !was_changed;

    Condition progress{"Progressing", "True", "ReplicaSetUpdated", "The rollout is under way."};
    if (deployment_.is_paused) {
      progress = {"Progressing", "Unknown", "DeploymentPaused", "Deployment is paused"};
    } else if (now.outdated == 0 && (was_complete || (newest_.active == wanted_ && newest_.available == wanted_))) {
      progress = {"Progressing", "True", "NewReplicaSetAvailable", "The rollout is complete."};
    } else if (!has_moved && left <= 0s) {
      progress = {"Progressing", "False", "ProgressDeadlineExceeded", "The rollout has timed out progressing."};
    } else {
      plan_.look_again_in(has_moved ? 1s : left);
    }
    set_condition(conditions, progress, view_.now.wall)["lastUpdateTime"] =
        has_moved ? format_rfc3339(view_.now.wall) : deployment_.last_progress.string();
  }

  void report() {
    const std::int64_t available = sum(&Version::available);
    json::value status{{"observedGeneration", deployment_.generation()},
                       {"replicas", sum(&Version::active)},
                       {"updatedReplicas", newest_.active},
                       {"readyReplicas", sum(&Version::ready)},
                       {"availableReplicas", available},
                       {"unavailableReplicas", std::max<std::int64_t>(sum(&Version::replicas) - available, 0)}};
    Condition availability{"Available", "True", "MinimumReplicasAvailable", "Deployment has minimum availability."};
    if (available < wanted_ - allowed_missing_)
      availability = {"Available", "False", "MinimumReplicasUnavailable",
                      "Deployment does not have minimum availability."};
    json::value conditions = without_condition(deployment_.conditions(), "ReplicaFailure");
    set_condition(conditions, availability, view_.now.wall);
    set_progress(conditions, Progress{status});
    if (newest_.set != nullptr && newest_.set->condition("ReplicaFailure"))
      conditions.as_array().push_back(newest_.set->condition("ReplicaFailure").source.value());
    status.as_object()["conditions"] = std::move(conditions);
    plan_.set_status(deployment_, std::move(status));
  }

  const Deployment& deployment_;
  const ClusterView& view_;
  std::int64_t wanted_ = deployment_.replicas;
  std::int64_t surge_ = share_of(deployment_.max_surge, wanted_, true);
  std::int64_t allowed_missing_ = std::min(share_of(deployment_.max_unavailable, wanted_, false), wanted_);
  Version newest_;            // The one with the Deployment's template.
  std::vector<Version> old_;  // Oldest first.
  Plan plan_;
};

// Any Deployment of its namespace may adopt a ReplicaSet that has no controller.
void wake_adopting_deployments(const Change& change, const ClusterView& view, Wakes& wakes) {
  if (!change.object().controller && change.is_essential())
    wakes.add(view.cluster.list("Deployment", change.object().key.ns));
}

}  // namespace

extern constinit const KindHandler kDeploymentHandler{
    .kind = "Deployment",
    .make = make_as<Deployment>,
    .prepare_update = [](auto& written, const auto& old) { drop_stale_strategy(written, old, "strategy"); },
    .fixed_fields = "spec.selector",
    .control = [](const auto& object, const auto& view) { return Rollout{as<Deployment>(object), view}.run(); },
    .triggers = {{"ReplicaSet", wake_adopting_deployments}},
};

}  // namespace podkeeper::coordinator
