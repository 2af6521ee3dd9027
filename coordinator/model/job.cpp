#include "coordinator/model/job.h"

#include <fmt/core.h>

namespace podkeeper::coordinator {
namespace {

constexpr Duration kFirstJobBackOff = 10s;
constexpr Duration kLongestJobBackOff = 10min;

std::set<std::string> uids_in(JsonView list) {
  const std::vector<std::string> uids = list.strings();
  return {uids.begin(), uids.end()};
}

bool was_interrupted(const Pod& pod, bool is_leaving) {
  return (!pod.is_placed && pod.is_deleting()) || pod.was_stopped_or_refused_by_shutdown() || pod.was_evicted() ||
         (is_leaving && pod.condition("DisruptionTarget").is_true());
}

// What the rule finds in the pod; or nothing.
std::string matching_condition(JsonView rule, const Pod& pod) {
  for (const ConditionView& pattern : views_of<ConditionView>(rule["onPodConditions"])) {
    if (pod.condition(pattern.type).status == pattern.status)
      return fmt::format("Pod {}/{} has condition {}", pod.key.ns, pod.key.name, pattern.type);
  }
  return "";
}

std::string matching_exit_code(JsonView rule, const Pod& pod) {
  const JsonView wanted = rule["onExitCodes"];
  for (const Container& container : wanted ? pod.containers() : std::vector<Container>{}) {
    const std::int64_t code = number_in(pod.status_of(container.name).terminated.source["exitCode"]);
    const bool is_listed = std::ranges::count(wanted["values"].items(), code, number_in) > 0;
    if (code != 0 && is_listed == (wanted["operator"].text() == "In") &&
        (!wanted["containerName"] || wanted["containerName"].text() == container.name))
      return fmt::format("Container {} for pod {}/{} failed with exit code {}", container.name, pod.key.ns,
                         pod.key.name, code);
  }
  return "";
}

PodEnd::Effect effect_of(std::string_view action) {
  if (action == "FailJob") return PodEnd::kFailsJob;
  if (action == "FailIndex") return PodEnd::kFailsIndex;
  return action == "Ignore" ? PodEnd::kIgnored : PodEnd::kFailed;
}

}  // namespace

std::int64_t failures_before(const Pod& pod) {
  return std::clamp<std::int64_t>(parse_integer(pod.annotation(kIndexFailuresAnnotation).text()).value_or(0), 0,
                                  INT32_MAX);
}

void BackOff::add(const Pod& pod, PodEnd::Effect effect) {
  const End end{pod.stored_at, pod.uid};
  if (effect == PodEnd::kSucceeded) last_success_ = std::max(last_success_, end);
  if (effect >= PodEnd::kIgnored && !pod.is_deleting()) failures_.insert(end);
}

Duration BackOff::left_at(Instant now) const {
  const std::int64_t in_a_row = std::distance(failures_.upper_bound(last_success_), failures_.end());
  if (in_a_row == 0) return 0s;
  const Duration delay = kFirstJobBackOff * (1 << std::min<std::int64_t>(in_a_row - 1, 10));
  return failures_.rbegin()->first + std::min(delay, kLongestJobBackOff) - now;
}

JobTally::JobTally(JsonView status)
    : succeeded{number_in(status["succeeded"])},
      failed{number_in(status["failed"])},
      uncounted_successes{uids_in(status["uncountedTerminatedPods"]["succeeded"])},
      uncounted_failures{uids_in(status["uncountedTerminatedPods"]["failed"])},
      completed_indexes{IndexSet::parse(status["completedIndexes"].text()).value_or(IndexSet{})},
      failed_indexes{IndexSet::parse(status["failedIndexes"].text()).value_or(IndexSet{})} {}

void JobTally::count_the_uncounted() {
  succeeded += std::ssize(std::exchange(uncounted_successes, {}));
  failed += std::ssize(std::exchange(uncounted_failures, {}));
}

void JobTally::write_counts(json::object& status) const {
  object_at(status, "uncountedTerminatedPods");
  for (const auto& [name, count, uids] :
       {std::tuple{"succeeded", succeeded, &uncounted_successes}, std::tuple{"failed", failed, &uncounted_failures}}) {
    if (count > 0) status[name] = count;
    if (!uids->empty()) object_at(status, "uncountedTerminatedPods")[name] = json::array(uids->begin(), uids->end());
  }
}

std::optional<std::int64_t> Job::index_of(const Pod& pod) const {
  const auto index = is_indexed ? parse_integer(pod.annotation(kIndexLabel).text()) : std::nullopt;
  return index >= 0 && index < completions ? index : std::nullopt;
}

PodEnd Job::judge(const Pod& pod, bool is_leaving) const {
  if (pod.is_active() || (awaits_stops && pod.may_have_processes())) return {};
  if (pod.has_done_its_work()) return {PodEnd::kSucceeded};
  const bool is_interrupted = was_interrupted(pod, is_leaving);
  for (int number = 0; const JsonView rule : spec()["podFailurePolicy"]["rules"].items()) {
    // The exit code of a program that was told to stop says nothing about its work.
    const std::string found = matching_condition(rule, pod) + (is_interrupted ? "" : matching_exit_code(rule, pod));
    const PodEnd::Effect effect = effect_of(rule["action"].text());
    if (!found.empty() && (effect != PodEnd::kIgnored || !is_interrupted))
      return {effect, fmt::format("{} matching {} rule at index {}", found, rule["action"].text(), number)};
    if (!found.empty()) break;
    ++number;
  }
  return {is_interrupted ? PodEnd::kInterrupted : PodEnd::kFailed};
}

bool Job::meets_success_policy(const IndexSet& completed) const {
  return std::ranges::any_of(spec()["successPolicy"]["rules"].items(), [&](JsonView rule) {
    const IndexSet listed = IndexSet::parse(rule["succeededIndexes"].text()).value_or(IndexSet{});
    const std::int64_t done = rule["succeededIndexes"] ? completed.count_shared_with(listed) : completed.size();
    return done > 0 && done >= rule["succeededCount"].integer().value_or(listed.size());
  });
}

}  // namespace podkeeper::coordinator
