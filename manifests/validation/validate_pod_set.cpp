#include "manifests/validation/pod_defaults.h"
#include "manifests/validation/validate.h"
#include "manifests/values/selector.h"

namespace podkeeper::manifests {

constexpr std::int64_t kMostReplicas = 10'000;

void check_pod_template(const Field& pod_template, std::set<std::string> claims) {
  check_labels(pod_template["metadata"]["labels"]);
  check_annotations(pod_template["metadata"]["annotations"]);
  validate_pod_spec(pod_template["spec"], std::move(claims));
  check_network(pod_template);
}

void check_template_selector(const Field& spec) {
  const Field labels = spec["template"]["metadata"]["labels"];
  const Selector selector = Selector::of(spec["selector"]);
  check_label_selector(spec["selector"]);
  if (selector.empty()) spec["selector"].error("must name at least one label, under matchLabels");
  if (!selector.matches(labels)) labels.error("do not match spec.selector, so the set would not find its own pods");
}

void check_pod_set(const Field& spec, std::set<std::string> claims) {
  spec.require();
  for (const char* count : {"replicas", "minReadySeconds"}) check_not_negative(spec[count]);
  spec["replicas"].require_range(0, kMostReplicas);
  check_template_selector(spec);
  check_pod_template(spec["template"], std::move(claims));
  const Field pod = spec["template"]["spec"];
  check_choice(pod["restartPolicy"], {"Always"});
  forbid(pod["activeDeadlineSeconds"], "in a template, whose pods run until they are replaced");
}

std::optional<std::int64_t> check_allowance(const Field& allowance, bool may_exceed_all) {
  check_not_negative(allowance);
  if (!allowance.value().is_string()) return allowance.integer();
  const std::string_view text = allowance.text();
  const auto percent = text.ends_with('%') ? parse_integer(text.substr(0, text.size() - 1)) : std::nullopt;
  if (percent < 0) allowance.error(quote(text) + " must be a number without quotes, or a share like 25%");
  if (percent > 100 && !may_exceed_all) allowance.error("must not be more than 100%");
  return percent;
}

json::object& complete_pod_template(json::object& owner) {
  json::object& spec = object_at(owner, "spec");
  add_pod_defaults(object_at(spec, "template")["spec"]);
  return spec;
}

json::object& complete_pod_set(json::object& set) {
  object_at(set, "spec").emplace("replicas", 1);
  object_at(set, "status").emplace("replicas", 0);
  return complete_pod_template(set);
}

}  // namespace podkeeper::manifests
