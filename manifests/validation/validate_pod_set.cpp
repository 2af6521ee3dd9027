#include "manifests/validation/validate.h"
#include "manifests/values/selector.h"

namespace podkeeper::manifests {
namespace {

constexpr std::int64_t kMostReplicas = 10'000;
// A revision's name is the set's and 11 more, and has to fit in a label.
constexpr std::size_t kLongestStatefulSetName = 52;

void check_pod_set(const Field& spec, std::set<std::string> claims = {}) {
  spec.require();
  for (const char* count : {"replicas", "minReadySeconds"}) check_not_negative(spec[count]);
  spec["replicas"].require_range(0, kMostReplicas);
  const Field labels = spec["template"]["metadata"]["labels"];
  const Selector selector = Selector::of(spec["selector"]);
  check_label_selector(spec["selector"]);
  check_labels(labels);
  check_annotations(spec["template"]["metadata"]["annotations"]);
  if (selector.empty()) spec["selector"].error("must name at least one label, under matchLabels");
  if (!selector.matches(labels)) labels.error("do not match spec.selector, so the set would not find its own pods");

  const Field pod = spec["template"]["spec"];
  validate_pod_spec(pod, std::move(claims));
  check_network(spec["template"]);
  check_choice(pod["restartPolicy"], {"Always"});
  forbid(pod["activeDeadlineSeconds"], "in a template, whose pods run until they are replaced");
}

// A count of pods, or a share of them. Absent stands for the default, which is never zero.
std::optional<std::int64_t> check_allowance(const Field& allowance, bool may_exceed_all) {
  check_not_negative(allowance);
  if (!allowance.value().is_string()) return allowance.integer();
  const std::string_view text = allowance.text();
  const auto percent = text.ends_with('%') ? parse_integer(text.substr(0, text.size() - 1)) : std::nullopt;
  if (!percent) allowance.error(quote(text) + " must be a number without quotes, or a share like 25%");
  if (percent > 100 && !may_exceed_all) allowance.error("must not be more than 100%");
  return percent;
}

}  // namespace

void validate_replica_set(const Field& set) { check_pod_set(set["spec"]); }

void validate_deployment(const Field& deployment) {
  const Field spec = deployment["spec"];
  check_pod_set(spec);
  check_not_negative(spec["revisionHistoryLimit"]);
  forbid(spec["selector"]["matchLabels"]["pod-template-hash"],
         "here: the Deployment gives each of its ReplicaSets its own");
  if (spec["progressDeadlineSeconds"].integer() <= spec["minReadySeconds"].integer().value_or(0)) {
    spec["progressDeadlineSeconds"].error("must be more than minReadySeconds");
  }
  const Field rolling = spec["strategy"]["rollingUpdate"];
  if (spec["strategy"]["type"].text() == "Recreate") forbid(rolling, "with the strategy Recreate");
  const auto unavailable = check_allowance(rolling["maxUnavailable"], false);
  if (check_allowance(rolling["maxSurge"], true) == 0 && unavailable == 0) {
    rolling["maxUnavailable"].error("cannot be 0 while maxSurge is 0, or no pod could ever be replaced");
  }
}

void validate_stateful_set(const Field& set) {
  const Field spec = set["spec"];
  if (set["metadata"]["name"].text().size() > kLongestStatefulSetName)
    set["metadata"]["name"].error("must be at most 52 characters, or its pods' labels would be too long");
  std::set<std::string> claims;
  for (const Field& claim : spec["volumeClaimTemplates"].items()) {
    check_name(claim["metadata"]["name"], dns_label_fault);
    claims.insert(claim["metadata"]["name"].string());
    validate_claim_spec(claim["spec"]);
  }
  check_pod_set(spec, std::move(claims));
  check_name(spec["serviceName"], dns_label_fault);
  check_not_negative(spec["ordinals"]["start"]);
  const Field rolling = spec["updateStrategy"]["rollingUpdate"];
  if (spec["updateStrategy"]["type"].text() == "OnDelete") forbid(rolling, "with the strategy OnDelete");
  check_not_negative(rolling["partition"]);
}

}  // namespace podkeeper::manifests
