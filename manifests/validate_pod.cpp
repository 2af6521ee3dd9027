#include "manifests/kinds.h"
#include "manifests/validate.h"

namespace podkeeper::manifests {
namespace {

constexpr std::int64_t kHighestUserPriority = 1'000'000'000;

}  // namespace

void validate_pod(const Field& pod) {
  const Field spec = pod["spec"];
  spec.require();
  std::set<std::string> names;
  for (const Field& container : spec["containers"].items()) {
    validate_container(container, spec);
    check_unique(container["name"], names);
  }
  check_name(spec["priorityClassName"], dns_subdomain_fault);
  if (spec["ephemeralContainers"]) spec["ephemeralContainers"].error("cannot be set when a pod is created");
  if (const Field grace = spec["terminationGracePeriodSeconds"]; grace.integer().value_or(0) < 0) {
    grace.warn("is negative, and counts as 1");
  }
  if (const Field os = spec["os"]["name"]; os.text() == "windows") {
    os.report(Severity::kRefusal, "is not this machine's, so the pod will not start");
  } else if (os && os.text() != "linux") {
    os.error(quote(os.text()) + " must be linux or windows");
  }
  if (const Field network = pod["metadata"]["annotations"]["podkeeper/network"]; network && network.text() != "host") {
    network.report(Severity::kRefusal, "is not supported, so the pod will not start");
  }
}

void validate_priority_class(const Field& priority_class) {
  const Field name = priority_class["metadata"]["name"];
  const Field value = priority_class["value"];
  if (!name.text().starts_with("system-")) {
    if (value.integer() > kHighestUserPriority) value.error("must be at most 1000000000; higher ones are the system's");
  } else if (const auto fixed = system_priority(name.text()); !fixed) {
    name.error("must not start with \"system-\", which is reserved");
  } else if (value.integer() != fixed || priority_class["globalDefault"].is_true()) {
    value.error("is fixed at " + std::to_string(*fixed) + " for this built-in class, which cannot be the default");
  }
}

}  // namespace podkeeper::manifests
