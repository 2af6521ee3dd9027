// A Job's name is made from the time for which it was due, so no time can get two.
#include "coordinator/model/job.h"
#include "coordinator/model/kind_handler.h"
#include "coordinator/model/timetable.h"
#include "coordinator/rules/pod_sets.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::string_view kDueAnnotation = "batch.kubernetes.io/cronjob-scheduled-timestamp";

struct CronJob final : StoredObject {
  using StoredObject::StoredObject;
  static constexpr const char* kKind = "CronJob";

  std::string_view schedule = spec()["schedule"].text();
  std::string time_zone = spec()["timeZone"].string();
  std::string_view concurrency = spec()["concurrencyPolicy"].text();
  bool is_suspended = spec()["suspend"].is_true();
  std::optional<std::int64_t> deadline_seconds = spec()["startingDeadlineSeconds"].integer();
  std::int64_t successes_kept = number_in(spec()["successfulJobsHistoryLimit"]);
  std::int64_t failures_kept = number_in(spec()["failedJobsHistoryLimit"]);
  JsonView job_template = spec()["jobTemplate"];
  std::optional<WallTime> last_due = parse_rfc3339(status()["lastScheduleTime"].text());
  std::optional<WallTime> last_success = parse_rfc3339(status()["lastSuccessfulTime"].text());
};

class CronPass {
 public:
  CronPass(const CronJob& cron_job, const ClusterView& view) : cron_job_{cron_job}, view_{view} {}

  Plan run() {
    ListOf<Job> succeeded;
    ListOf<Job> failed;
    for (const Job* job : view_.cluster.dependents<Job>(cron_job_.uid)) {
      if (job->controller.uid != cron_job_.uid || job->key.ns != cron_job_.key.ns) continue;
      // Whoever may not change the CronJob must not hold it up with a Job that names it as its owner.
      const bool is_trusted = !is_marked_confined(*job) || is_marked_confined(cron_job_);
      const auto due = is_trusted ? parse_rfc3339(job->annotation(kDueAnnotation).text()) : std::nullopt;
      // A run is recorded only once its Job exists, so one that could not be made is tried again.
      if (due && due <= job->created()) last_due_ = std::max(last_due_, due);
      if (job->is_complete()) last_success_ = std::max(last_success_, std::optional{job->finished_at()});
      if (job->is_finished()) (job->is_complete() ? succeeded : failed).push_back(job);
      if (!job->is_finished() && due) active_.push_back(job);
    }
    if (!cron_job_.is_suspended) follow_schedule();
    // This comes before a Job is removed, which may be the only other record of its run.
    Plan recording;
    recording.set_status(cron_job_, status());
    plan_.steps.insert(plan_.steps.begin(), recording.steps.begin(), recording.steps.end());
    trim(succeeded, cron_job_.successes_kept);
    trim(failed, cron_job_.failures_kept);
    return std::move(plan_);
  }

 private:
  std::string name_for(WallTime due) const {
    return cron_job_.key.name + "-" + std::to_string(due.time_since_epoch() / 1min);
  }

  void follow_schedule() {
    const auto timetable = Timetable::of(cron_job_.schedule, cron_job_.time_zone);
    if (!timetable) return plan_.explain("UnknownTimeZone", "It does not run: " + timetable.error().message);
    const WallTime now = view_.now.wall;
    const WallTime last = last_due_.value_or(cron_job_.created());
    plan_.look_again_in(timetable->wait(last, now));
    if (last > now + 1h)
      plan_.explain("ClockIsBehind", "No run is due until after " + format_rfc3339(last) + "; check the clock");
    const auto due = timetable->latest(last, now);
    if (!due) return;
    // An interval of less than a minute gives one Job for each minute.
    if (last_due_ && name_for(*last_due_) == name_for(*due)) return void(last_due_ = due);
    const std::string run = "The run that was due at " + format_rfc3339(*due);
    // A timer is always a little late, which must not cost a run whose deadline is 0.
    if (cron_job_.deadline_seconds && now >= *due + clamped_seconds(*cron_job_.deadline_seconds) + 1s)
      return plan_.explain("MissSchedule", run + " is left out: its startingDeadlineSeconds have passed");
    if (!active_.empty() && cron_job_.concurrency == "Forbid")
      return plan_.explain("JobAlreadyActive", run + " waits for " + active_.front()->key.name, false);
    if (view_.cluster.find<Job>(cron_job_.key.ns, name_for(*due)) != nullptr)
      return plan_.explain("FailedCreate", run + " needs the name of the Job " + name_for(*due));
    if (timetable->latest(last, *due - 1s))
      plan_.warn("MissSchedule", run + " stands in for earlier ones that were missed");
    start(*due);
  }

  void start(WallTime due) {
    for (const Job* job : cron_job_.concurrency == "Replace" ? active_ : ListOf<Job>{}) remove(*job);
    json::value job = dependent_of(cron_job_, Job::kKind, name_for(due), cron_job_.job_template["metadata"]);
    annotations_in(job)[kDueAnnotation] = format_rfc3339(due);
    job.as_object()["spec"] = cron_job_.job_template["spec"].value();
    plan_.create(std::move(job));
    plan_.steps.emplace_back(
        Plan::Note{.reason = "SuccessfulCreate", .message = "Created job ", .names_created = true});
  }

  void remove(const Job& job) {
    if (job.is_deleting()) return;
    plan_.remove(job);
    plan_.note("SuccessfulDelete", "Deleted job " + job.key.name);
  }

  void trim(ListOf<Job> finished, std::int64_t kept) {
    std::ranges::sort(finished, std::greater{}, &StoredObject::uid);
    for (; std::ssize(finished) > kept; finished.pop_back()) remove(*finished.back());
  }

  json::value status() const {
    json::object status;
    for (const Job* job : active_) array_at(status, "active").push_back(reference_to_object(job->key, job->uid));
    if (last_due_) status["lastScheduleTime"] = format_rfc3339(*last_due_);
    if (last_success_) status["lastSuccessfulTime"] = format_rfc3339(*last_success_);
    return status;
  }

  const CronJob& cron_job_;
  const ClusterView& view_;
  Plan plan_;
  std::optional<WallTime> last_due_ = cron_job_.last_due;
  std::optional<WallTime> last_success_ = cron_job_.last_success;
  ListOf<Job> active_;  // Not those that a user has made from it.
};

Plan control_cron_job(const StoredObject& object, const ClusterView& view) {
  return object.is_deleting() ? Plan{} : CronPass{as<CronJob>(object), view}.run();
}

}  // namespace

extern constinit const KindHandler kCronJobHandler{
    .kind = CronJob::kKind,
    .make = make_as<CronJob>,
    .control = control_cron_job,
};

}  // namespace podkeeper::coordinator
