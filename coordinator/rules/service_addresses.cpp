#include "coordinator/rules/service_addresses.h"

#include <fmt/core.h>

#include "manifests/validation/validate.h"

namespace podkeeper::coordinator {
namespace {

using manifests::kHighestNodePort;
using manifests::kLowestNodePort;
// By the address or port, as a number.
using Holders = std::map<std::int64_t, const StoredObject*>;

// The search starts at a place that follows from the name. So a Service that is made again has its old number, and no
// other is likely to get that while clients still remember it. The lowest sixteenth is kept for last, for those who
// choose their own.
std::optional<std::int64_t> pick(std::int64_t lowest, std::int64_t highest, const Holders& taken,
                                 std::string_view name) {
  const std::int64_t count = highest - lowest + 1;
  const std::int64_t start = parse_integer(short_hash(name).substr(4), 16).value_or(0) % (count - count / 16);
  for (std::int64_t step = 0; step < count; ++step) {
    if (const std::int64_t number = highest - (start + step) % count; !taken.contains(number)) return number;
  }
  return std::nullopt;
}

bool has_node_ports(JsonView spec) {
  return spec["type"].text() == "NodePort" || spec["type"].text() == "LoadBalancer";
}

ApiResult<void> give_address(json::object& spec, const ObjectKey& key, const StoredObject* old,
                             const ClusterView& view) {
  const std::string before = old != nullptr ? old->spec()["clusterIP"].string() : "";
  std::string address = JsonView{spec["clusterIP"]}.string();
  const auto listed = JsonView{spec["clusterIPs"]}.strings();
  if (address.empty()) address = listed.empty() ? before : listed.front();
  if (!before.empty() && address != before)
    return invalid(key, "spec.clusterIP", "field is immutable; delete the Service and create it again");
  if (address == "None" && has_node_ports(json::value(spec)))
    return invalid(key, "spec.type", "cannot have node ports, since the Service is headless");

  if (before.empty() && address != "None") {
    Holders taken;
    for (const StoredObject* other : view.cluster.list("Service"))
      taken[Ipv4::parse(other->spec()["clusterIP"].text()).value_or(Ipv4{}).bits] = other;
    const Ipv4Range& range = view.settings.network.service_range;
    const Ipv4 lowest = range.at(1);
    const Ipv4 highest = range.at(range.size() - 2);
    const std::optional<std::int64_t> chosen = address.empty() ? pick(lowest.bits, highest.bits, taken, key.describe())
                                                               : Ipv4::parse(address).value_or(Ipv4{}).bits;
    if (!chosen) return forbidden(key, "every address of serviceClusterIPRange, " + range.text() + ", is taken");
    if (*chosen < lowest.bits || *chosen > highest.bits)
      return invalid(key, "spec.clusterIP", quote(address) + " is not within serviceClusterIPRange, " + range.text());
    if (taken.contains(*chosen))
      return invalid(key, "spec.clusterIP", address + " is taken by the " + taken[*chosen]->key.describe());
    address = Ipv4{static_cast<std::uint32_t>(*chosen)}.text();
  }
  spec["clusterIP"] = address;
  spec["clusterIPs"] = json::array(1, json::value(address));
  spec["ipFamilies"] = json::array{"IPv4"};
  spec.insert({{"ipFamilyPolicy", "SingleStack"}, {"internalTrafficPolicy", "Cluster"}});
  return {};
}

ApiResult<void> give_node_ports(json::array& ports, const ObjectKey& key, const StoredObject* old,
                                const Cluster& cluster) {
  Holders taken;
  for (const StoredObject* other : cluster.list("Service")) {
    for (const JsonView port : other != old ? other->spec()["ports"].items() : std::vector<JsonView>{})
      taken[port["nodePort"].integer().value_or(0)] = other;
  }
  Holders own;
  for (std::size_t index = 0; index < ports.size(); ++index) {
    const std::int64_t wanted = JsonView{ports[index]}["nodePort"].integer().value_or(0);
    if (wanted != 0 && taken.contains(wanted)) {
      return invalid(key, fmt::format("spec.ports[{}].nodePort", index),
                     fmt::format("{} is taken by the {}", wanted, taken[wanted]->key.describe()));
    }
    own[wanted] = nullptr;
  }
  taken.insert(own.begin(), own.end());
  // Those that had one keep it, before any is given out.
  for (const bool may_pick : {false, true}) {
    for (json::value& port : ports) {
      if (JsonView{port}["nodePort"].integer().value_or(0) != 0) continue;
      const std::string name = JsonView{port}["name"].string();
      auto number = old != nullptr ? old->spec()["ports"].item_with("name", name)["nodePort"].integer() : std::nullopt;
      if (may_pick) number = pick(kLowestNodePort, kHighestNodePort, taken, key.describe() + name);
      if (may_pick && !number) return forbidden(key, "every node port is taken");
      if (!number || own.contains(*number)) continue;
      port.as_object()["nodePort"] = *number;
      taken[*number] = nullptr;
    }
  }
  return {};
}

}  // namespace

void drop_stale_allocations(json::value& written, const StoredObject& old) {
  json::object& spec = object_at(written, "spec");
  const auto drop_if_unchanged = [&](const char* field) {
    if (spec.contains(field) && spec[field] == old.spec()[field].value()) spec.erase(field);
  };
  if (JsonView{written}["spec"]["type"].text() == "ExternalName") {
    for (const char* field : {"clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy", "internalTrafficPolicy"})
      drop_if_unchanged(field);
  }
  if (has_node_ports(JsonView{written}["spec"]) || !has_node_ports(old.spec())) return;
  drop_if_unchanged("externalTrafficPolicy");
  json::array* ports = spec.contains("ports") ? spec["ports"].if_array() : nullptr;
  for (std::size_t index = 0; ports != nullptr && index < ports->size(); ++index) {
    if (json::object* port = (*ports)[index].if_object()) port->erase("nodePort");
  }
}

ApiResult<void> complete_service(json::value& service, const StoredObject* old, const ClusterView& view) {
  const ObjectKey key = ObjectKey::of(service);
  object_at(object_at(service, "status"), "loadBalancer");
  if (JsonView{service}["spec"]["type"].text() == "ExternalName") return {};
  json::object& spec = object_at(service, "spec");
  if (auto given = give_address(spec, key, old, view); !given || !has_node_ports(JsonView{service}["spec"]))
    return given;
  spec.emplace("externalTrafficPolicy", "Cluster");
  return give_node_ports(array_at(spec, "ports"), key, old, view.cluster);
}

std::optional<Ipv4Range> range_of(const StoredObject& node, const api::NetworkSettings& settings) {
  const auto range = Ipv4Range::parse(node.spec()["podCIDR"].text());
  const bool fits = range && range->prefix == settings.node_prefix && settings.cluster_range.contains(range->base);
  return fits ? range : std::nullopt;
}

std::optional<Ipv4Range> free_range(std::int64_t first, const Cluster& cluster, const api::NetworkSettings& settings) {
  std::set<std::optional<Ipv4Range>> taken;
  for (const StoredObject* node : cluster.nodes()) taken.insert(range_of(*node, settings));
  for (std::int64_t index = first; index < settings.node_ranges(); ++index) {
    if (!taken.contains(settings.node_range(index))) return settings.node_range(index);
  }
  return std::nullopt;
}

json::value spec_with_range(const Ipv4Range& range) {
  return {{"podCIDR", range.text()}, {"podCIDRs", json::array(1, json::value(range.text()))}};
}

}  // namespace podkeeper::coordinator
