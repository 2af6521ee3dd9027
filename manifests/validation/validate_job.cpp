#include "manifests/validation/validate.h"
#include "manifests/values/index_set.h"
#include "manifests/values/resources.h"
#include "manifests/values/selector.h"

namespace podkeeper::manifests {
namespace {

constexpr std::int64_t kMostParallelPods = 10'000;
constexpr std::size_t kMostJobRules = 20;

void check_exit_codes(const Field& codes, const Field& pod_template) {
  const Field name = codes["containerName"];
  const auto is_named = [&](JsonView container) { return container["name"].text() == name.text(); };
  if (name && std::ranges::none_of(containers_of(pod_template), is_named))
    name.error(quote(name.text()) + " is not one of the template's containers");
  if (codes && codes["values"].items().empty()) codes["values"].error("must have at least one exit code");
  std::optional<std::int64_t> before;
  for (const Field& code : codes["values"].items()) {
    if (code.integer() == 0 && codes["operator"].text() == "In") code.error("cannot be 0, which is no failure");
    if (code.integer() <= std::exchange(before, code.integer())) code.error("must be higher than the one before it");
  }
}

void check_failure_policy(const Field& spec) {
  const Field policy = spec["podFailurePolicy"];
  if (!policy) return;
  if (spec["podReplacementPolicy"].text() == "TerminatingOrFailed")
    spec["podReplacementPolicy"].error("must be Failed with a podFailurePolicy");
  if (policy["rules"].items().size() > kMostJobRules) policy["rules"].error("must not be more than 20");
  for (const Field& rule : policy["rules"].items()) {
    if (static_cast<bool>(rule["onExitCodes"]) != rule["onPodConditions"].items().empty())
      rule.error("needs either onExitCodes or onPodConditions");
    if (rule["action"].text() == "FailIndex" && !spec["backoffLimitPerIndex"])
      rule["action"].error("can be FailIndex only with backoffLimitPerIndex");
    check_exit_codes(rule["onExitCodes"], spec["template"]);
    for (const Field& pattern : rule["onPodConditions"].items()) check_name(pattern["type"], qualified_name_problem);
  }
}

void check_success_rule(const Field& rule, std::int64_t completions) {
  const Field listed = rule["succeededIndexes"];
  if (!listed && !rule["succeededCount"]) rule.error("needs succeededIndexes or succeededCount");
  const auto indexes = IndexSet::parse(listed.text());
  IndexSet possible = indexes.value_or(IndexSet{});
  possible.cut_at(completions);
  if (!indexes || possible.size() != indexes->size())
    listed.error("must be indexes below spec.completions in rising order, like 0,2-4");
  rule["succeededCount"].require_range(0, listed ? possible.size() : completions);
}

void check_indexes(const Field& spec) {
  if (!spec["backoffLimitPerIndex"]) forbid(spec["maxFailedIndexes"], "without backoffLimitPerIndex");
  if (spec["completionMode"].text() != "Indexed") {
    for (const char* field : {"backoffLimitPerIndex", "successPolicy"})
      forbid(spec[field], "unless completionMode is Indexed");
    return;
  }
  if (spec["parallelism"]) spec["completions"].require();
  const std::int64_t completions = spec["completions"].integer().value_or(1);
  spec["maxFailedIndexes"].require_range(0, completions);
  const Field rules = spec["successPolicy"]["rules"];
  if (spec["successPolicy"] && (rules.items().empty() || rules.items().size() > kMostJobRules))
    rules.error("must be from 1 to 20");
  for (const Field& rule : rules.items()) check_success_rule(rule, completions);
}

void check_job_selector(const Field& spec) {
  const Field selector = spec["selector"];
  if (spec["manualSelector"].is_true()) {
    selector.require();
  } else if (selector && !selector["matchLabels"][kJobUidLabel]) {
    selector.error("is made by the server; leave it out, or set manualSelector: true");
  }
  if (selector) check_template_selector(spec);
}

}  // namespace

void validate_job_spec(const Field& spec) {
  for (const char* count : {"parallelism", "completions", "activeDeadlineSeconds", "backoffLimit",
                            "backoffLimitPerIndex", "maxFailedIndexes", "ttlSecondsAfterFinished"})
    check_not_negative(spec[count]);
  spec["parallelism"].require_range(0, kMostParallelPods);
  check_job_selector(spec);
  check_pod_template(spec["template"]);
  const Field restarts = spec["template"]["spec"]["restartPolicy"];
  if (restarts.text() == "Always") restarts.error("must be given in a Job, as Never or OnFailure");
  if (spec["podFailurePolicy"] && restarts.text() != "Never") restarts.error("must be Never with a podFailurePolicy");
  check_failure_policy(spec);
  check_indexes(spec);
}

}  // namespace podkeeper::manifests
