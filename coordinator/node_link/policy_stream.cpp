#include "coordinator/node_link/policy_stream.h"

#include "coordinator/model/network_policy.h"
#include "coordinator/rules/node_ranges.h"

namespace podkeeper::coordinator {
namespace {

const Kind& namespace_kind() { return manifests::traits_of("Namespace"); }

bool changes_policies(const Change& change) {
  return if_a<NetworkPolicy>(&change.object()) != nullptr || &change.object().kind == &namespace_kind();
}

// Before it has an address and after its end, a pod is in no group.
bool changes_groups(const Change& change) {
  const auto active = [](const StoredObjectPtr& object) {
    const Pod* pod = if_a<Pod>(object.get());
    return pod != nullptr && !pod->address().empty() && !pod->is_finished() ? pod : nullptr;
  };
  const Pod* before = active(change.before);
  const Pod* after = active(change.after);
  if (before == nullptr || after == nullptr) return before != after;
  return before->address() != after->address() || before->labels().value() != after->labels().value();
}

api::Policies policies_in(const Cluster& cluster) {
  api::Policies policies;
  for (const NetworkPolicy* policy : cluster.list<NetworkPolicy>())
    std::ranges::copy(policy->isolations, std::back_inserter(policies.isolations));
  if (policies.isolations.empty()) return policies;
  json::object& namespaces = policies.namespaces.emplace_object();
  for (const StoredObject* ns : cluster.list(std::string{namespace_kind().name})) {
    for (const auto& [key, value] : ns->labels().entries()) {
      if (key != api::kNamespaceNameLabel) object_at(namespaces, ns->key.name)[key] = value.value();
    }
  }
  return policies;
}

// Only an address in the range of the pod's node counts. That leaves out the pods on a host's network, and keeps
// whoever may write one pod's status from giving its rights to an outsider or to another node's pod.
std::vector<GroupMember> members_of(api::GroupQuery& query, const ClusterView& view) {
  std::vector<GroupMember> members;
  for (const Pod* pod : view.cluster.list<Pod>(query.only_namespace())) {
    if (pod->is_finished() || !query.selects(pod->key.ns, pod->document)) continue;
    const Node* node = view.cluster.find_node(pod->node);
    const auto range = node != nullptr ? range_of(*node, view.settings.network) : std::nullopt;
    if (const auto address = Ipv4::parse(pod->address()); address && range && range->contains(*address))
      query.add_members(pod->document, *address, members);
  }
  return members;
}

}  // namespace

bool PolicyStream::concerns_all(const Change& change) { return changes_policies(change) || changes_groups(change); }

void PolicyStream::notice(const Change& change) {
  are_policies_stale_ = are_policies_stale_ || changes_policies(change);
  if (groups_.empty() || !changes_groups(change)) return;
  for (auto& [name, query] : groups_) {
    for (const StoredObject* pod : {change.before.get(), change.after.get()}) {
      if (pod != nullptr && query.selects(pod->key.ns, pod->document)) stale_groups_.insert(name);
    }
  }
}

void PolicyStream::add_policies(api::NetworkUpdate& update, const Cluster& cluster) {
  api::Policies policies = policies_in(cluster);
  if (policies == *sent_) return;
  if (policies.namespaces != sent_->namespaces) groups_.clear();
  update.policies = *sent_ = std::move(policies);
  const std::set<std::string> names = api::groups_named_in(sent_->isolations);
  std::erase_if(groups_, [&](const auto& entry) { return !names.contains(entry.first); });
  for (const std::string& name : names) {
    if (groups_.try_emplace(name, name, sent_->namespaces).second) stale_groups_.insert(name);
  }
}

void PolicyStream::add_changes(api::NetworkUpdate& update, const ClusterView& view) {
  if (std::exchange(are_policies_stale_, false)) add_policies(update, view.cluster);
  for (const std::string& name : std::exchange(stale_groups_, {})) {
    if (const auto group = groups_.find(name); group != groups_.end())
      update.groups.push_back({name, members_of(group->second, view)});
  }
}

}  // namespace podkeeper::coordinator
