#pragma once

#include "coordinator/model/workloads.h"
#include "manifests/values/index_set.h"

namespace podkeeper::coordinator {

using manifests::IndexSet;

// It keeps a pod until its Job has counted it.
inline constexpr std::string_view kJobFinalizer = "batch.kubernetes.io/job-tracking";
// A pod's label and annotation in an Indexed Job.
inline constexpr std::string_view kIndexLabel = "batch.kubernetes.io/job-completion-index";
inline constexpr std::string_view kIndexFailuresAnnotation = "batch.kubernetes.io/job-index-failure-count";

// What a pod means for its Job.
struct PodEnd {
  enum Effect : std::uint8_t {
    kNotYet,
    kSucceeded,
    kInterrupted,  // It was stopped through no fault of its own, and is replaced at once.
    kIgnored,      // A failure that does not count, though the next pod waits out the back-off.
    kFailed,
    kFailsIndex,
    kFailsJob,
  };

  Effect effect = kNotYet;
  std::string why;  // If a rule of the podFailurePolicy has decided.

  bool counts_as_failure() const { return effect >= kFailed; }
};

// How many pods with the same index had failed before it.
std::int64_t failures_before(const Pod& pod);

// The wait that follows failures in a row. It is worked out from the pods, so deleting the failed ones ends it.
class BackOff {
 public:
  void add(const Pod& pod, PodEnd::Effect effect);
  Duration left_at(Instant now) const;

 private:
  using End = std::pair<Instant, std::string_view>;

  End last_success_{Instant::min(), ""};
  std::set<End> failures_;
};

// The part of a Job's status that outlasts its pods. A pod's uid is stored in `uncounted` before its finalizer is taken
// off, and is counted after that. So wherever those three writes are cut off, the pod counts exactly once.
struct JobTally {
  explicit JobTally(JsonView status);

  std::int64_t succeeded;
  std::int64_t failed;
  std::set<std::string> uncounted_successes;
  std::set<std::string> uncounted_failures;
  IndexSet completed_indexes;
  IndexSet failed_indexes;

  std::int64_t successes() const { return succeeded + std::ssize(uncounted_successes); }
  std::int64_t failures() const { return failed + std::ssize(uncounted_failures); }
  bool is_settled(std::int64_t index) const {
    return completed_indexes.contains(index) || failed_indexes.contains(index);
  }
  void count_the_uncounted();
  // Without the indexes, which only some Jobs have.
  void write_counts(json::object& status) const;
};

struct Job final : PodSet {
  using PodSet::PodSet;
  static constexpr const char* kKind = "Job";

  std::int64_t parallelism = number_in(spec()["parallelism"]);
  std::optional<std::int64_t> completions = spec()["completions"].integer();
  bool is_indexed = spec()["completionMode"].text() == "Indexed";
  bool is_suspended = spec()["suspend"].is_true();
  bool has_manual_selector = spec()["manualSelector"].is_true();
  // A pod that is being deleted keeps its place, and is judged only when it has ended.
  bool awaits_stops = spec()["podReplacementPolicy"].text() == "Failed";
  bool restarts_in_place = pod_template.spec["restartPolicy"].text() == "OnFailure";
  std::int64_t back_off_limit = number_in(spec()["backoffLimit"]);
  std::optional<std::int64_t> limit_per_index = spec()["backoffLimitPerIndex"].integer();
  std::optional<std::int64_t> most_failed_indexes = spec()["maxFailedIndexes"].integer();
  std::optional<std::int64_t> deadline_seconds = spec()["activeDeadlineSeconds"].integer();
  std::optional<std::int64_t> seconds_to_live = spec()["ttlSecondsAfterFinished"].integer();
  std::string_view manager = spec()["managedBy"].text();
  JsonView start_time = status()["startTime"];

  bool is_complete() const { return condition("Complete").is_true(); }
  bool is_finished() const { return is_complete() || condition("Failed").is_true(); }
  WallTime finished_at() const { return condition(is_complete() ? "Complete" : "Failed").since(); }

  // Absent unless the Job is Indexed, and has that index.
  std::optional<std::int64_t> index_of(const Pod& pod) const;
  // `is_leaving` says that the pod's node has begun to shut down.
  PodEnd judge(const Pod& pod, bool is_leaving) const;
  bool meets_success_policy(const IndexSet& completed) const;
};

}  // namespace podkeeper::coordinator
