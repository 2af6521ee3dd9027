#include "manifests/validation/pod_defaults.h"
#include "manifests/validation/validate.h"
#include "manifests/values/selector.h"

namespace podkeeper::manifests {

constexpr std::int64_t kMostReplicas = 10'000;

void check_pod_set(const Field& spec, std::set<std::string> claims) {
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

json::object& complete_pod_set(json::object& set) {
  object_at(set, "spec").emplace("replicas", 1);
  add_pod_defaults(object_at(object_at(set, "spec"), "template")["spec"]);
  object_at(set, "status").emplace("replicas", 0);
  return object_at(set, "spec");
}

}  // namespace podkeeper::manifests
