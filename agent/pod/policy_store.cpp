#include "agent/pod/policy_store.h"

namespace podkeeper::agent {

void PolicyStore::apply(const api::NetworkUpdate& update, bool is_whole) {
  if (is_whole || update.policies) {
    sent_ = update.policies.value_or(api::Policies{});
    const std::set<std::string> named = api::groups_named_in(sent_.isolations);
    std::erase_if(groups_, [&](const auto& entry) { return is_whole || !named.contains(entry.first); });
  }
  for (const PodGroup& group : update.groups) groups_[group.name] = group.members;
}

void PolicyStore::add_to(api::NetworkUpdate& update) const {
  if (!sent_.isolations.empty()) update.policies = sent_;
  for (const auto& [name, members] : groups_) update.groups.push_back({name, members});
}

bool PolicyStore::declare(const ObjectKey& key, JsonView document) {
  std::vector<Isolation> isolations = api::isolations_of(document);
  if (isolations.empty()) return declared_.erase(key) > 0;
  declared_[key] = {std::move(isolations)};
  return true;
}

void PolicyStore::directory_sent() {
  for (auto& [key, declared] : declared_) declared.is_sent = true;
}

bool PolicyStore::directory_settled() {
  return std::erase_if(declared_, [](const auto& entry) { return entry.second.is_sent; }) > 0;
}

runtime::PolicyPlan PolicyStore::plan(const std::vector<const Pod*>& pods, const Ipv4Range& range) const {
  if (empty()) return {};
  runtime::PolicyPlan plan{sent_.isolations};
  for (const auto& [key, declared] : declared_) {
    for (Isolation isolation : declared.isolations) {
      if (std::ranges::count(sent_.isolations, isolation) > 0) continue;
      // The coordinator's version may have been narrowed through the API, so the file's only isolates.
      if (std::ranges::count(sent_.isolations, isolation.policy, &Isolation::policy) > 0) isolation.allowances.clear();
      plan.isolations.push_back(std::move(isolation));
    }
  }
  for (const std::string& name : api::groups_named_in(plan.isolations)) {
    PodGroup& group = plan.groups.emplace_back(PodGroup{name});
    if (const auto known = groups_.find(name); known != groups_.end()) group.members = known->second;
    std::erase_if(group.members, [&](const GroupMember& member) { return range.contains(member.address); });
    api::GroupQuery query{name, sent_.namespaces};
    for (const Pod* pod : pods) {
      if (query.selects(pod->spec.key.ns, pod->document()))
        query.add_members(pod->document(), pod->live.endpoint.address.value(), group.members);
    }
  }
  for (const Pod* pod : pods) plan.own_pods.push_back(pod->live.endpoint.address.value());
  return plan;
}

}  // namespace podkeeper::agent
