#include "coordinator/rules/node_ranges.h"

namespace podkeeper::coordinator {

std::optional<Ipv4Range> range_of(const Node& node, const api::NetworkSettings& settings) {
  const auto range = Ipv4Range::parse(node.pod_range());
  const bool fits = range && range->prefix == settings.node_prefix && settings.cluster_range.contains(range->base);
  return fits ? range : std::nullopt;
}

std::optional<Ipv4Range> free_range(std::int64_t first, const Cluster& cluster, const api::NetworkSettings& settings) {
  std::set<std::optional<Ipv4Range>> taken;
  for (const Node* node : cluster.nodes()) taken.insert(range_of(*node, settings));
  for (std::int64_t index = first; index < settings.node_ranges(); ++index) {
    if (!taken.contains(settings.node_range(index))) return settings.node_range(index);
  }
  return std::nullopt;
}

json::value spec_with_range(const Ipv4Range& range) {
  return {{"podCIDR", range.text()}, {"podCIDRs", json::array(1, json::value(range.text()))}};
}

}  // namespace podkeeper::coordinator
