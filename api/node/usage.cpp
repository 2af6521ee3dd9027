#include "api/node/usage.h"

#include "base/json_fields.h"
#include "manifests/values/resources.h"

namespace podkeeper::api {
namespace {

json::value usage_quantities(Usage usage) {
  return {{"cpu", std::to_string(usage.cpu) + "n"}, {"memory", std::to_string(usage.memory / 1024) + "Ki"}};
}

json::object metrics_about(JsonView object, std::string_view kind, WallTime measured) {
  json::object metadata{{"creationTimestamp", format_rfc3339(measured)}};
  for (const char* name : {"name", "namespace", "labels"}) {
    if (const JsonView value = object["metadata"][name]) metadata[name] = value.value();
  }
  return {{"kind", kind},
          {"apiVersion", kMetricsApiVersion},
          {"metadata", std::move(metadata)},
          {"timestamp", format_rfc3339(measured)},
          {"window", format_duration(kUsageWindow)}};
}

}  // namespace

Result<NodeUsage> NodeUsage::parse(std::string_view text) {
  if (text.size() > kLargestUsageReport) return Error{"its report is larger than 4 MiB"};
  const auto document = parse_json(text);
  if (!document || !JsonView{*document}["machine"]) return Error{"its report is not readable"};
  auto usage = from_json<NodeUsage>(*document);
  const auto is_negative = [](Usage each) { return each.cpu < 0 || each.memory < 0; };
  const auto has_negative = [&](const PodUsage& pod) {
    return std::ranges::any_of(pod.containers, is_negative, &ContainerUsage::usage);
  };
  if (is_negative(usage.machine) || std::ranges::any_of(usage.pods, has_negative))
    return Error{"its report has a negative amount"};
  std::ranges::stable_sort(usage.pods, {}, &PodUsage::uid);
  return usage;
}

std::string NodeUsage::text() const { return to_text(to_json(*this)); }

json::value node_metrics(JsonView node, Usage usage, WallTime measured) {
  json::object metrics = metrics_about(node, "NodeMetrics", measured);
  metrics["usage"] = usage_quantities(usage);
  return metrics;
}

json::value pod_metrics(JsonView pod, const PodUsage& usage, WallTime measured) {
  json::object metrics = metrics_about(pod, "PodMetrics", measured);
  json::array& containers = array_at(metrics, "containers");
  for (const JsonView container : manifests::containers_of(pod)) {
    const auto found = std::ranges::find(usage.containers, container["name"].text(), &ContainerUsage::name);
    if (found != usage.containers.end())
      containers.push_back({{"name", found->name}, {"usage", usage_quantities(found->usage)}});
  }
  return metrics;
}

}  // namespace podkeeper::api
