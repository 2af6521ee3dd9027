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

ApiResult<void> give_address(json::object& spec, const ServiceSpec& wanted, const ObjectKey& key, const Service* old,
                             const ClusterView& view) {
  const std::string before{old != nullptr ? old->cluster_ip : ""};
  std::string address{wanted.cluster_ip};
  const auto listed = wanted.cluster_ips();
  if (address.empty()) address = listed.empty() ? before : listed.front();
  if (!before.empty() && address != before)
    return invalid(key, "spec.clusterIP", "field is immutable; delete the Service and create it again");
  if (address == "None" && wanted.has_node_ports)
    return invalid(key, "spec.type", "cannot have node ports, since the Service is headless");

  if (before.empty() && address != "None") {
    Holders taken;
    for (const Service* other : view.cluster.list<Service>())
      taken[Ipv4::parse(other->cluster_ip).value_or(Ipv4{}).bits] = other;
    const Ipv4Range& range = view.settings.network.service_range;
    const Ipv4 lowest = range.at(1);
    const Ipv4 highest = range.at(range.size() - 2);
    std::optional<std::int64_t> chosen = Ipv4::parse(address).value_or(Ipv4{}).bits;
    if (address.empty()) chosen = pick(lowest.bits, highest.bits, taken, key.describe());
    if (address.empty() && key == api::api_service_key()) {
      for (chosen = lowest.bits; taken.contains(*chosen);) ++*chosen;
      if (*chosen >= lowest.bits + kApiAddressChoices)
        return forbidden(key, "it needs one of the first 16 addresses of " + range.text() + ", and all are taken");
    }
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

Holders ports_of_others(const Service* old, const Cluster& cluster) {
  Holders taken;
  for (const Service* other : cluster.list<Service>()) {
    if (other == old) continue;
    if (other->is_balanced()) taken[other->health_port] = other;
    for (const Port& port : other->ports()) {
      taken[port.node_port] = other;
      if (other->holds(port)) taken[port.number] = other;
    }
  }
  return taken;
}

ApiResult<void> give_node_ports(json::array& ports, const ObjectKey& key, const Service* old, Holders taken) {
  Holders own;
  for (std::size_t index = 0; index < ports.size(); ++index) {
    const std::int64_t wanted = Port{ports[index]}.node_port;
    if (wanted != 0 && taken.contains(wanted)) {
      return invalid(key, fmt::format("spec.ports[{}].nodePort", index),
                     fmt::format("{} is taken by the {}", wanted, taken[wanted]->key.describe()));
    }
    own[wanted] = nullptr;
  }
  taken.insert(own.begin(), own.end());
  // Ports that had a node port keep it, before any is given out.
  for (const bool may_pick : {false, true}) {
    for (json::value& port : ports) {
      if (Port{port}.node_port != 0) continue;
      const std::string name{Port{port}.name};
      auto number = old != nullptr ? old->node_port_named(name) : std::nullopt;
      if (may_pick) number = pick(kLowestNodePort, kHighestNodePort, taken, key.describe() + name);
      if (may_pick && !number) return forbidden(key, "every node port is taken");
      if (!number || own.contains(*number)) continue;
      port.as_object()["nodePort"] = *number;
      taken[*number] = nullptr;
    }
  }
  return {};
}

ApiResult<void> give_health_port(const Admission& service, Holders taken) {
  constexpr const char* kField = "spec.healthCheckNodePort";
  service.keep_in_spec("healthCheckNodePort");
  const ServiceSpec spec{service.document.at("spec")};
  for (const Port& port : spec.ports()) taken[port.node_port] = nullptr;
  const auto number = spec.health_port != 0
                          ? spec.health_port
                          : pick(kLowestNodePort, kHighestNodePort, taken, service.key.describe() + kField);
  if (!number) return forbidden(service.key, "every node port is taken");
  if (*number < kLowestNodePort || *number > kHighestNodePort)
    return invalid(service.key, kField, fmt::format("must be from {} to {}", kLowestNodePort, kHighestNodePort));
  if (taken.contains(*number)) {
    return invalid(
        service.key, kField,
        fmt::format("{} is taken by {}", *number,
                    taken[*number] != nullptr ? "the " + taken[*number]->key.describe() : "one of its ports"));
  }
  service.spec()["healthCheckNodePort"] = *number;
  return {};
}

}  // namespace

void drop_stale_allocations(json::value& written, const StoredObject& old) {
  json::object& spec = object_at(written, "spec");
  const json::value as_written = spec;
  const ServiceSpec wanted{as_written};
  const auto drop_if_unchanged = [&](const char* field) {
    if (spec.contains(field) && spec[field] == old.spec()[field].value()) spec.erase(field);
  };
  if (wanted.is_external_name) {
    for (const char* field : {"clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy", "internalTrafficPolicy"})
      drop_if_unchanged(field);
  }
  if (!wanted.is_load_balancer || !wanted.keeps_external_local()) drop_if_unchanged("healthCheckNodePort");
  if (wanted.has_node_ports || !as<Service>(old).has_node_ports) return;
  drop_if_unchanged("externalTrafficPolicy");
  json::array* ports = spec.contains("ports") ? spec["ports"].if_array() : nullptr;
  for (std::size_t index = 0; ports != nullptr && index < ports->size(); ++index) {
    if (json::object* port = (*ports)[index].if_object()) port->erase("nodePort");
  }
}

ApiResult<void> allocate_addresses(const Admission& service) {
  object_at(service.status(), "loadBalancer");
  const json::value written = service.spec();
  const ServiceSpec wanted{written};
  if (wanted.is_external_name) return {};
  const auto* old = if_a<Service>(service.old);
  json::object& spec = service.spec();
  if (auto given = give_address(spec, wanted, service.key, old, service.view); !given || !wanted.has_node_ports)
    return given;
  spec.emplace("externalTrafficPolicy", "Cluster");
  const Holders taken = ports_of_others(old, service.view.cluster);
  const auto given = give_node_ports(array_at(spec, "ports"), service.key, old, taken);
  const bool needs_health_port =
      wanted.is_balanced(JsonView{service.document}["metadata"]) && wanted.keeps_external_local();
  return given && needs_health_port ? give_health_port(service, taken) : given;
}

}  // namespace podkeeper::coordinator
