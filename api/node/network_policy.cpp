#include "api/node/network_policy.h"

#include "base/text.h"
#include "manifests/validation/validate.h"
#include "manifests/values/resources.h"

namespace podkeeper::api {
namespace {

using manifests::Selector;

// A group's name is these, joined by a character that none of them can hold. An empty part sets no condition.
enum GroupPart : std::uint8_t { kNamespace, kNamespaceSelector, kPodSelector, kPortName, kProtocol, kGroupParts };
using GroupParts = std::array<std::string, kGroupParts>;

std::string group_of(const std::string& ns, JsonView peer) {
  const JsonView namespaces = peer["namespaceSelector"];
  return join(
      GroupParts{namespaces ? "" : ns, Selector::of(namespaces).text(), Selector::of(peer["podSelector"]).text()}, ";");
}

PortRange port_range_of(JsonView port) {
  const std::string protocol = port["protocol"].string();
  if (const std::string name = port["port"].string(); !name.empty())
    return {.protocol = protocol_number(protocol), .group = join(GroupParts{"", "", "", name, protocol}, ";")};
  const auto first = port["port"].integer();
  return {protocol_number(protocol), static_cast<int>(first.value_or(0)),
          static_cast<int>(port["endPort"].integer().value_or(first.value_or(manifests::kHighestPort)))};
}

Allowance allowance_of(const std::string& ns, JsonView peers, JsonView ports) {
  Allowance allowance;
  if (peers.items().empty()) allowance.blocks.push_back({Ipv4Range{{}, 0}});
  for (const JsonView peer : peers.items()) {
    if (!peer["ipBlock"]) allowance.groups.push_back(group_of(ns, peer));
    // One for IPv6 allows nothing.
    const auto range = Ipv4Range::parse_loosely(peer["ipBlock"]["cidr"].text());
    if (!range) continue;
    AddressBlock& block = allowance.blocks.emplace_back(AddressBlock{*range});
    for (const JsonView exception : peer["ipBlock"]["except"].items())
      block.exceptions.push_back(Ipv4Range::parse_loosely(exception.text()).value_or(*range));
  }
  for (const JsonView port : ports.items()) allowance.ports.push_back(port_range_of(port));
  return allowance;
}

}  // namespace

std::vector<Isolation> isolations_of(JsonView policy) {
  const JsonView spec = policy["spec"];
  const std::string ns = policy["metadata"]["namespace"].string();
  std::vector<Isolation> isolations;
  for (const JsonView type : spec["policyTypes"].items()) {
    const bool is_egress = type.text() == "Egress";
    Isolation isolation{ns + "/" + policy["metadata"]["name"].string(), is_egress, group_of(ns, spec)};
    for (const JsonView rule : spec[is_egress ? "egress" : "ingress"].items())
      isolation.allowances.push_back(allowance_of(ns, rule[is_egress ? "to" : "from"], rule["ports"]));
    isolations.push_back(std::move(isolation));
  }
  return isolations;
}

Policies isolation_of_all() {
  const std::string everyone = join(GroupParts{}, ";");
  return {{{"all", false, everyone}, {"all", true, everyone}}};
}

std::set<std::string> groups_named_in(const std::vector<Isolation>& isolations) {
  std::set<std::string> names;
  for (const Isolation& isolation : isolations) {
    names.insert(isolation.group);
    for (const Allowance& allowance : isolation.allowances) {
      names.insert(allowance.groups.begin(), allowance.groups.end());
      for (const PortRange& port : allowance.ports) names.insert(port.group);
    }
  }
  names.erase("");
  return names;
}

GroupQuery::GroupQuery(std::string_view name, JsonView namespaces) : namespaces_{namespaces} {
  std::vector<std::string_view> parts = split(name, ';');
  parts.resize(kGroupParts);
  namespace_ = parts[kNamespace];
  namespace_selector_ = Selector::parse(parts[kNamespaceSelector]).value_or({});
  pod_selector_ = Selector::parse(parts[kPodSelector]).value_or({});
  port_name_ = parts[kPortName];
  protocol_ = parts[kProtocol];
}

// The namespace of a pod from a node's directory need not exist.
bool GroupQuery::selects_namespace(const std::string& ns) {
  if (!namespace_.empty() || namespace_selector_.empty()) return namespace_.empty() || ns == namespace_;
  const auto [known, is_new] = known_namespaces_.try_emplace(ns);
  if (is_new) {
    json::object labels = namespaces_[ns] ? namespaces_[ns].value().as_object() : json::object{};
    labels[kNamespaceNameLabel] = ns;
    known->second = namespace_selector_.matches(json::value(std::move(labels)));
  }
  return known->second;
}

bool GroupQuery::selects(const std::string& ns, JsonView pod) {
  return selects_namespace(ns) && pod_selector_.matches(pod["metadata"]["labels"]);
}

void GroupQuery::add_members(JsonView pod, Ipv4 address, std::vector<GroupMember>& members) const {
  if (port_name_.empty()) return members.push_back({address});
  for (const JsonView container : manifests::containers_of(pod)) {
    if (const JsonView port = container["ports"].item_with("name", port_name_); port["protocol"].text() == protocol_)
      members.push_back({address, static_cast<int>(port["containerPort"].integer().value_or(0))});
  }
}

}  // namespace podkeeper::api
