#include "manifests/objects/failover.h"

namespace podkeeper::manifests {

const Kind* kind_of_owner(JsonView reference) {
  const Kind* kind = find_kind(reference["kind"].text());
  const std::string_view version = reference["apiVersion"].text();
  const std::size_t slash = version.find('/');
  const std::string_view group = slash == std::string_view::npos ? "" : version.substr(0, slash);
  return kind != nullptr && !kind->is_always_empty && kind->group() == group ? kind : nullptr;
}

JsonView stateful_set_of(JsonView pod) {
  for (const JsonView owner : pod["metadata"]["ownerReferences"].items()) {
    const Kind* kind = owner["controller"].is_true() ? kind_of_owner(owner) : nullptr;
    if (kind != nullptr && kind->can_fail_over) return owner;
  }
  return {};
}

// The label also counts, since a pod whose set was deleted may be adopted while its node is away.
bool is_movable(JsonView pod) {
  const JsonView metadata = pod["metadata"];
  return !metadata["annotations"][kPinnedAnnotation] &&
         (metadata["labels"][kPodNameLabel] || stateful_set_of(pod) || lease_of(pod));
}

std::optional<Duration> lease_of(JsonView pod) {
  const JsonView annotations = pod["metadata"]["annotations"];
  if (annotations[kPinnedAnnotation] || !annotations[kFailoverAnnotation]) return std::nullopt;
  return parse_duration(annotations[kFailoverAnnotation].text());
}

std::string lease_problem(Duration lease, JsonView pod_spec, Duration renewal_period) {
  const Duration grace =
      std::max<Duration>(clamped_seconds(pod_spec["terminationGracePeriodSeconds"].integer().value_or(0)), 1s);
  const Duration shortest = grace + 3 * renewal_period;
  if (lease >= shortest) return "";
  return "must be at least " + format_duration(shortest) + ": the pod's terminationGracePeriodSeconds of " +
         format_duration(grace) + ", and three renewals of " + format_duration(renewal_period);
}

void check_failover(const Field& object, bool is_assigned) {
  const Kind& kind = traits_of(object["kind"].text());
  const Field pod_template = kind.pod_in(object);
  if (const Field misplaced = pod_template["metadata"]["annotations"][kFailoverAnnotation]; misplaced && !kind.is_pod())
    misplaced.error("belongs in the metadata of a StatefulSet itself, not in a template");

  const Field wanted = object["metadata"]["annotations"][kFailoverAnnotation];
  if (!wanted || wanted.text() == "never") return;
  if (!kind.can_fail_over && !(kind.is_pod() && is_assigned)) return wanted.warn("has an effect only on a StatefulSet");
  const auto lease = parse_duration(wanted.text());
  if (!lease) return wanted.error(quote(wanted.text()) + " must be a duration like 60s or 2m, or never");
  // The coordinator knows its own renewal period, and checks again.
  if (!lease_problem(*lease, pod_template["spec"], kShortestRenewalPeriod).empty())
    wanted.error("must be at least terminationGracePeriodSeconds plus three renewals: by default, 30s plus 15s");
}

}  // namespace podkeeper::manifests
