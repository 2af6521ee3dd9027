#include "coordinator/model/job.h"

#include <fmt/core.h>

#include "coordinator/model/kind_handler.h"
#include "coordinator/rules/node_health.h"
#include "coordinator/rules/pod_sets.h"
#include "manifests/validation/validate.h"

namespace podkeeper::coordinator {
namespace {

class JobPass {
 public:
  JobPass(const Job& job, const ClusterView& view) : job_{job}, view_{view} {
    for (const char* type : {"FailureTarget", "SuccessCriteriaMet"}) {
      if (const ConditionView end = job.condition(type); end.is_true())
        ending_ = {type, "True", std::string{end.reason}, std::string{end.message}};
    }
    tally_.completed_indexes.cut_at(job.completions.value_or(0));
    tally_.failed_indexes.cut_at(job.completions.value_or(0));
  }

  Plan run() {
    const Pods pods = gather<Pod>(job_, view_.cluster, plan_);
    for (const Pod* pod : pods) {
      if (const auto index = job_.limit_per_index ? job_.index_of(*pod) : std::nullopt)
        newest_[*index] = std::max<std::string_view>(newest_[*index], pod->uid);
    }
    for (const Pod* pod : pods) look_at(*pod);
    if (job_.is_indexed) tally_.succeeded = tally_.completed_indexes.size();
    follow_suspension();
    if (!ending_) ending_ = find_ending();
    const Pods surplus = take_surplus();
    for (const Pod* pod : has_failed() ? surplus : Pods{}) tally_.uncounted_failures.insert(pod->uid);
    for (const Pod* pod : ending_ ? awaiting_successor_ : Pods{}) count(*pod, &tally_.uncounted_failures);
    if (ending_) set(*ending_);

    // See JobTally for the order.
    if (!counted_.empty() || !surplus.empty()) plan_.set_status(job_, status());
    for (const Pod* pod : counted_) plan_.drop_finalizer(*pod, kJobFinalizer);
    for (const Pod* pod : surplus) stop(*pod);
    tally_.count_the_uncounted();
    if (!ending_) add_missing_pods();
    if (ending_ && stopping_.empty()) finish();
    plan_.steps.emplace_back(Plan::SetStatus{job_.key, status()});
    return std::move(plan_);
  }

 private:
  bool has_failed() const { return ending_ && ending_->type == "FailureTarget"; }
  void set(const Condition& condition) {
    json::object& entry = set_condition(conditions_, condition, view_.now.wall);
    entry["lastProbeTime"] = json::value(entry["lastTransitionTime"]);
  }
  // With no list, the pod is let go uncounted.
  void count(const Pod& pod, std::set<std::string>* uncounted = nullptr) {
    if (uncounted != nullptr) uncounted->insert(pod.uid);
    counted_.push_back(&pod);
  }

  void look_at(const Pod& pod) {
    const PodEnd end = job_.judge(pod, is_leaving(pod, view_.cluster));
    const auto index = job_.index_of(pod);
    back_offs_[job_.limit_per_index ? index : std::nullopt].add(pod, end.effect);
    if (pod.is_active()) active_.push_back(&pod);
    if (pod.is_deleting() && pod.may_have_processes()) stopping_.push_back(&pod);
    if (end.effect == PodEnd::kNotYet) return;
    if (index && job_.limit_per_index) {
      std::int64_t& failures = index_failures_[*index];
      // A pod that the Job itself has stopped has lost its finalizer, and is no failure.
      const bool adds_one = end.counts_as_failure() && (!pod.is_deleting() || pod.has_finalizer(kJobFinalizer));
      failures = std::max(failures, failures_before(pod) + (adds_one ? 1 : 0));
    }
    if (!pod.has_finalizer(kJobFinalizer)) return;
    if (tally_.uncounted_successes.contains(pod.uid) || tally_.uncounted_failures.contains(pod.uid)) return count(pod);
    if (end.effect != PodEnd::kSucceeded) return take_failure(pod, end, index);
    if (index && !tally_.is_settled(*index)) tally_.completed_indexes.insert(*index);
    count(pod, job_.is_indexed ? nullptr : &tally_.uncounted_successes);
  }

  void take_failure(const Pod& pod, const PodEnd& end, std::optional<std::int64_t> index) {
    const bool counts = end.counts_as_failure();
    if (end.effect == PodEnd::kFailsJob && !ending_) ending_ = {"FailureTarget", "True", "PodFailurePolicy", end.why};
    if (index && job_.limit_per_index && !tally_.is_settled(*index)) {
      if (end.effect == PodEnd::kFailsIndex || (counts && failures_before(pod) >= job_.limit_per_index)) {
        tally_.failed_indexes.insert(*index);
      } else if (newest_.at(*index) == pod.uid && !ending_) {
        // Only this pod knows how often its index has failed, so it is kept until the next one does.
        if (counts) awaiting_successor_.push_back(&pod);
        return;
      }
    }
    if (end.effect == PodEnd::kInterrupted && pod.has_started())
      plan_.note("Interrupted", pod.key.name + " was stopped by a shutdown or a drain, which is no failure");
    count(pod, counts ? &tally_.uncounted_failures : nullptr);
  }

  // The deadline starts afresh when the Job is resumed.
  void follow_suspension() {
    const bool was_suspended = job_.condition("Suspended").is_true();
    if (!job_.is_suspended && (was_suspended || start_time_.empty())) start_time_ = format_rfc3339(view_.now.wall);
    if (job_.is_suspended == was_suspended || ending_) return;
    const Condition now = was_suspended ? Condition{"Suspended", "False", "JobResumed", "Job resumed"}
                                        : Condition{"Suspended", "True", "JobSuspended", "Job suspended"};
    set(now);
    plan_.note(was_suspended ? "Resumed" : "Suspended", now.message);
  }

  bool has_restarted_too_often() const {
    std::int64_t restarts = 0;
    for (const Pod* pod : job_.restarts_in_place ? active_ : Pods{}) {
      for (const Container& container : pod->containers()) restarts += pod->status_of(container.name).restarts;
    }
    return restarts >= std::max<std::int64_t>(job_.back_off_limit, 1);
  }

  bool is_past_deadline() {
    if (!job_.deadline_seconds || job_.is_suspended) return false;
    const Duration left =
        parse_rfc3339(start_time_).value_or(WallTime{}) + clamped_seconds(*job_.deadline_seconds) - view_.now.wall;
    if (left > 0s) plan_.look_again_in(left);
    return left <= 0s;
  }

  std::optional<Condition> find_ending() {
    const auto failure = [](const char* reason, const char* message) {
      return Condition{"FailureTarget", "True", reason, message};
    };
    const auto success = [](const char* reason, const char* message) {
      return Condition{"SuccessCriteriaMet", "True", reason, message};
    };
    const std::int64_t failed_indexes = tally_.failed_indexes.size();
    // Work that is done is no failure, even if the news of it comes after the deadline.
    if (job_.completions ? tally_.successes() >= job_.completions : tally_.successes() > 0 && active_.empty())
      return success("CompletionsReached", "Reached expected number of succeeded pods");
    if (tally_.failures() + std::ssize(awaiting_successor_) > job_.back_off_limit || has_restarted_too_often())
      return failure("BackoffLimitExceeded", "Job has reached the specified backoff limit");
    if (is_past_deadline()) return failure("DeadlineExceeded", "Job was active longer than specified deadline");
    if (failed_indexes > job_.most_failed_indexes.value_or(INT64_MAX))
      return failure("MaxFailedIndexesExceeded", "Job has exceeded the specified maximal number of failed indexes");
    if (failed_indexes > 0 && failed_indexes + tally_.successes() >= job_.completions)
      return failure("FailedIndexes", "Job has failed indexes");
    if (job_.meets_success_policy(tally_.completed_indexes)) return success("SuccessPolicy", "Matched a rule");
    return std::nullopt;
  }

  std::int64_t wanted_pods() const {
    if (ending_ || job_.is_suspended) return 0;
    if (!job_.completions) return tally_.successes() > 0 ? std::ssize(active_) : job_.parallelism;
    return std::min(job_.parallelism, *job_.completions - tally_.successes() - tally_.failed_indexes.size());
  }

  // The pods that have got furthest stay.
  Pods take_surplus() {
    std::ranges::sort(active_, {}, [](const Pod* pod) {
      return std::tuple{!pod->is_ready(), !pod->has_started(), std::string_view{pod->uid}};
    });
    const std::int64_t wanted = wanted_pods();
    Pods surplus;
    for (const Pod* pod : std::exchange(active_, {})) {
      const auto index = job_.index_of(*pod);
      const bool stays = std::ssize(active_) < wanted &&
                         (!job_.is_indexed || (index && !tally_.is_settled(*index) && busy_.insert(*index).second));
      (stays ? active_ : surplus).push_back(pod);
      // An adopted pod has no finalizer yet.
      if (stays) plan_.add_finalizer(*pod, kJobFinalizer);
    }
    return surplus;
  }

  void stop(const Pod& pod) {
    plan_.drop_finalizer(pod, kJobFinalizer);
    delete_pod(pod, plan_);
    if (pod.is_placed) stopping_.push_back(&pod);
  }

  void add_missing_pods() {
    std::int64_t missing = wanted_pods() - std::ssize(active_);
    for (const Pod* pod : job_.awaits_stops ? stopping_ : Pods{}) {
      --missing;
      busy_.insert(job_.index_of(*pod).value_or(-1));
    }
    if (missing <= 0 || is_backing_off(std::nullopt)) return;
    for (std::int64_t index = -1, left = std::min(missing, kLargestBatch); left > 0; --left) {
      if (job_.is_indexed) index = free_index_after(index);
      if (job_.is_indexed && index >= job_.completions) return;
      json::value pod = job_.is_indexed ? indexed_pod(index) : pod_from(job_, job_.key.name + "-");
      array_at(object_at(pod, "metadata"), "finalizers").emplace_back(kJobFinalizer);
      create_pod(std::move(pod), {}, plan_);
    }
  }

  bool is_backing_off(std::optional<std::int64_t> index) {
    const Duration left = back_offs_.contains(index) ? back_offs_.at(index).left_at(view_.now.monotonic) : 0s;
    if (left > 0s) plan_.look_again_in(left);
    return left > 0s;
  }

  std::int64_t free_index_after(std::int64_t index) {
    do {
      index = tally_.completed_indexes.next_absent(index + 1);
    } while (tally_.failed_indexes.contains(index) || busy_.contains(index) || is_backing_off(index));
    return index;
  }

  json::value indexed_pod(std::int64_t index) {
    static const json::value kVariable{
        {"name", "JOB_COMPLETION_INDEX"},
        {"valueFrom", {{"fieldRef", {{"fieldPath", fmt::format("metadata.labels['{}']", kIndexLabel)}}}}}};
    const std::string number = std::to_string(index);
    // The random letters must not push the index out of the name.
    json::value pod = pod_from(job_, fmt::format("{}-{}-", job_.key.name.substr(0, 56 - number.size()), number));
    labels_in(pod)[kIndexLabel] = number;
    annotations_in(pod)[kIndexLabel] = number;
    if (job_.limit_per_index) annotations_in(pod)[kIndexFailuresAnnotation] = std::to_string(index_failures_[index]);
    object_at(pod, "spec")["hostname"] = job_.key.name + "-" + number;
    manifests::edit_containers(pod.at("spec"), [](json::value& container, const char* /*list*/) {
      if (!JsonView{container}["env"].item_with("name", "JOB_COMPLETION_INDEX"))
        array_at(container.as_object(), "env").push_back(kVariable);
    });
    return pod;
  }

  void finish() {
    const Condition& end = ending_.value();
    set({has_failed() ? "Failed" : "Complete", "True", end.reason, end.message});
    has_failed() ? plan_.warn(end.reason, end.message) : plan_.note("Completed", "Job completed");
  }

  json::value status() const {
    json::object status{{"ready", std::ranges::count_if(active_, &Pod::is_ready)},
                        {"terminating", std::ssize(stopping_)}};
    if (!active_.empty()) status["active"] = std::ssize(active_);
    if (!start_time_.empty()) status["startTime"] = start_time_;
    if (!conditions_.is_null()) status["conditions"] = conditions_;
    if (const auto end = ConditionView::in(conditions_, "Complete"))
      status["completionTime"] = format_rfc3339(end.since());
    tally_.write_counts(status);
    if (tally_.completed_indexes.size() > 0) status["completedIndexes"] = tally_.completed_indexes.text();
    if (job_.limit_per_index) status["failedIndexes"] = tally_.failed_indexes.text();
    return status;
  }

  const Job& job_;
  const ClusterView& view_;
  Plan plan_;
  JobTally tally_{job_.status()};
  json::value conditions_ = job_.conditions().value();
  std::string start_time_ = job_.start_time.string();
  // FailureTarget or SuccessCriteriaMet. Failed or Complete follows once no pod is stopping.
  std::optional<Condition> ending_;
  Pods active_;
  Pods stopping_;
  Pods counted_;
  Pods awaiting_successor_;
  // These are by index. Without backoffLimitPerIndex the Job has one back-off, under no index.
  std::set<std::int64_t> busy_;
  std::map<std::int64_t, std::string_view> newest_;
  std::map<std::int64_t, std::int64_t> index_failures_;
  std::map<std::optional<std::int64_t>, BackOff> back_offs_;
};

Plan control_job(const StoredObject& object, const ClusterView& view) {
  const auto& job = as<Job>(object);
  Plan plan;
  if (job.is_deleting()) return plan;
  if (!job.is_finished()) {
    if (job.manager.empty() || job.manager == "kubernetes.io/job-controller") return JobPass{job, view}.run();
    plan.explain("ManagedElsewhere", "Its spec.managedBy leaves it to " + quote(job.manager), false);
  } else if (job.seconds_to_live) {
    const Duration left = job.finished_at() + clamped_seconds(*job.seconds_to_live) - view.now.wall;
    left > 0s ? plan.look_again_in(left) : plan.remove(job);
  }
  return plan;
}

// Kubernetes' labels, each with and without its prefix.
ApiResult<void> select_by_uid(const Admission& job) {
  const JsonView document = job.document;
  const std::string uid = document["metadata"]["uid"].string();
  const json::value selector{{"matchLabels", {{manifests::kJobUidLabel, uid}}}};
  if (job.spec().emplace("selector", selector).first->value() != selector)
    return invalid(job.key, "spec.selector", "is another Job's; leave it out, or set manualSelector: true");
  json::object& labels = labels_in(job.spec().at("template"));
  for (const std::string prefix : {"batch.kubernetes.io/", ""}) {
    labels[prefix + "controller-uid"] = uid;
    labels[prefix + "job-name"] = job.key.name;
  }
  return {};
}

ApiResult<void> admit_job(const Admission& job) {
  const JsonView document = job.document;
  if (!document["spec"]["manualSelector"].is_true()) {
    if (auto selected = select_by_uid(job); !selected) return selected;
  }
  if (const json::value labels = document["spec"]["template"]["metadata"]["labels"].value();
      !document["metadata"]["labels"] && labels.is_object())
    labels_in(job.document) = labels.get_object();
  const Job* old = if_a<Job>(job.old);
  if (old == nullptr) return {};
  const Job next{job.document, {}};
  if (next.completions != old->completions && !(next.is_indexed && next.completions == next.parallelism))
    return invalid(job.key, "spec.completions", "can change only in an Indexed Job, and along with spec.parallelism");
  if ((old->start_time || !old->is_suspended) && !same_template(next.pod_template.source, old->pod_template.source))
    return invalid(job.key, "spec.template", "field is immutable; delete the Job and create it again");
  return {};
}

}  // namespace

extern constinit const KindHandler kJobHandler{
    .kind = Job::kKind,
    .make = make_as<Job>,
    .admit = admit_job,
    .fixed_fields =
        "spec.selector spec.completionMode spec.podFailurePolicy spec.successPolicy spec.backoffLimitPerIndex "
        "spec.managedBy",
    .control = control_job,
    .triggers = {{"PriorityClass", wake_all<Job>}},
};

}  // namespace podkeeper::coordinator
