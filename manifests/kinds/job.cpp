// Job and CronJob.
#include "manifests/kinds/kind.h"
#include "manifests/validation/validate.h"
#include "manifests/values/cron_schedule.h"

namespace podkeeper::manifests {
namespace {

// A Job's name is a label of its pods. A CronJob adds the time to its own.
constexpr std::size_t kLongestJobName = 63;
constexpr std::size_t kLongestCronJobName = 52;

void validate_job(const Field& job) {
  const Field name = job["metadata"]["name"];
  const Field spec = job["spec"];
  if (name.text().size() > kLongestJobName)
    name.error("must be at most 63 characters, since it is a label of its pods");
  validate_job_spec(spec);
  const std::string last_host = name.string() + "-" + std::to_string(spec["completions"].integer().value_or(1) - 1);
  if (name && spec["completionMode"].text() == "Indexed" && spec["completions"].integer() != 0 &&
      !dns_label_problem(last_host).empty())
    name.error("would give a pod the host name " + quote(last_host) + ", which is not a DNS label");
}

void complete_job(json::object& job) {
  json::object& spec = complete_pod_template(job);
  if (!spec.contains("parallelism")) spec.emplace("completions", 1);
  const int back_off_limit = spec.contains("backoffLimitPerIndex") ? INT32_MAX : 6;
  const char* replacement = spec.contains("podFailurePolicy") ? "Failed" : "TerminatingOrFailed";
  spec.insert({{"parallelism", 1},
               {"backoffLimit", back_off_limit},
               {"completionMode", "NonIndexed"},
               {"manualSelector", false},
               {"podReplacementPolicy", replacement},
               {"suspend", false}});
  object_at(job, "status");
}

Columns job_columns(const Row& row) {
  const auto condition = [&](std::string_view type) {
    const JsonView found = row.status["conditions"].item_with("type", type);
    return found["status"].text() == "True" ? found : JsonView{};
  };
  std::string_view state = row.object["metadata"]["deletionTimestamp"] ? "Terminating" : "Running";
  // Each overrides those before it.
  for (const std::string_view type : words("SuccessCriteriaMet FailureTarget Suspended Failed Complete")) {
    if (condition(type)) state = type;
  }
  const JsonView end = condition(condition("Failed") ? "Failed" : "Complete")["lastTransitionTime"];
  const JsonView start = row.status["startTime"];
  std::string wanted = row.spec["completions"] ? count_of(row.spec["completions"]) : "1";
  if (!row.spec["completions"] && row.spec["parallelism"].integer() > 1)
    wanted += " of " + count_of(row.spec["parallelism"]);
  return {row.name(),
          {"Status", std::string{state}},
          {"Completions", count_of(row.status["succeeded"]) + "/" + wanted},
          {"Duration", start ? age_of(start, parse_rfc3339(end.text()).value_or(row.now)) : ""},
          row.age(),
          row.of_containers("Containers", "name"),
          row.of_containers("Images", "image"),
          row.selector()};
}

void validate_cron_job(const Field& cron_job) {
  const Field spec = cron_job["spec"];
  if (cron_job["metadata"]["name"].text().size() > kLongestCronJobName)
    cron_job["metadata"]["name"].error("must be at most 52 characters, or its Jobs' names would be too long");
  const auto schedule = CronSchedule::parse(spec["schedule"].text());
  if (!schedule)
    spec["schedule"].error(quote(spec["schedule"].text()) + " is no schedule: " + schedule.error().message);
  if (schedule && schedule->interval().value_or(1min) < 1min)
    spec["schedule"].warn("gives at most one Job a minute, as in Kubernetes");
  if (const Field zone = spec["timeZone"]) zone.check(zone.text(), time_zone_problem(zone.text()));
  for (const char* count : {"startingDeadlineSeconds", "successfulJobsHistoryLimit", "failedJobsHistoryLimit"})
    check_not_negative(spec[count]);
  const Field job = spec["jobTemplate"];
  check_labels(job["metadata"]["labels"]);
  check_annotations(job["metadata"]["annotations"]);
  forbid(job["spec"]["selector"], "in a CronJob, each of whose Jobs gets its own");
  if (job["spec"]["manualSelector"].is_true()) job["spec"]["manualSelector"].error("cannot be true in a CronJob");
  validate_job_spec(job["spec"]);
}

void complete_cron_job(json::object& cron_job) {
  json::object& job = object_at(object_at(cron_job, "spec"), "jobTemplate");
  object_at(job, "metadata");
  object_at(object_at(complete_pod_template(job), "template"), "metadata");
  object_at(cron_job, "status");
}

Columns cron_job_columns(const Row& row) {
  const JsonView last = row.status["lastScheduleTime"];
  const Row job{row.spec["jobTemplate"], row.now};
  return {row.name(),
          {"Schedule", row.spec["schedule"].string()},
          {"Timezone", or_none(row.spec["timeZone"].string())},
          {"Suspend", row.spec["suspend"].is_true() ? "True" : "False"},
          {"Active", std::to_string(row.status["active"].items().size())},
          {"Last Schedule", last ? age_of(last, row.now) : "<none>"},
          row.age(),
          job.of_containers("Containers", "name"),
          job.of_containers("Images", "image")};
}

}  // namespace

extern constinit const Kind kJob{
    .name = "Job",
    .api_version = "batch/v1",
    .plural = "jobs",
    .use = Use::kInCluster,
    .validate = validate_job,
    .complete_stored = complete_job,
    .columns = job_columns,
    .template_path = kUsualTemplatePath,
    .runs_once = true,
};

extern constinit const Kind kCronJob{
    .name = "CronJob",
    .api_version = "batch/v1",
    .plural = "cronjobs",
    .short_name = "cj",
    .use = Use::kInCluster,
    .validate = validate_cron_job,
    .complete_stored = complete_cron_job,
    .columns = cron_job_columns,
    .template_path = "spec/jobTemplate/spec/template",
};

}  // namespace podkeeper::manifests
