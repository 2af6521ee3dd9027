#include "agent/pod/policy_store.h"

namespace podkeeper::agent {

void PolicyStore::apply(const api::NetworkUpdate& update, bool is_whole) {
  if (is_whole || update.policies) {
    sent_ = update.policies.value_or(api::Policies{});
    const std::set<std::string> named = api::groups_named_in(sent_.isolations);
    std::erase_if(groups_, [&](const auto& entry) { return is_whole || !named.contains(entry.first); });
    changed();
  }
  for (const PodGroup& group : update.groups) groups_[group.name] = group.members;
}

void PolicyStore::changed() {
  ++revision_;
  named_groups_.reset();
}

std::vector<PodGroup> PolicyStore::sent_groups() const {
  std::vector<PodGroup> groups;
  groups.reserve(groups_.size());
  for (const auto& [name, members] : groups_) groups.push_back({name, members});
  return groups;
}

bool PolicyStore::declare(const ObjectKey& key, JsonView document) {
  std::vector<Isolation> isolations = api::isolations_of(document);
  if (declared_.erase(key) == 0 && isolations.empty()) return false;
  if (!isolations.empty()) declared_[key] = {std::move(isolations)};
  changed();
  return true;
}

void PolicyStore::directory_sent() {
  for (auto& [key, declared] : declared_) declared.is_sent = true;
}

bool PolicyStore::directory_settled() {
  if (std::erase_if(declared_, [](const auto& entry) { return entry.second.is_sent; }) == 0) return false;
  changed();
  return true;
}

runtime::Isolations PolicyStore::isolations() const {
  runtime::Isolations all{sent_.isolations};
  for (const auto& [key, declared] : declared_) {
    for (Isolation isolation : declared.isolations) {
      if (std::ranges::count(sent_.isolations, isolation) > 0) continue;
      // The coordinator's version may have been narrowed through the API, so the file's only isolates.
      if (std::ranges::count(sent_.isolations, isolation.policy, &Isolation::policy) > 0) isolation.allowances.clear();
      all.list.push_back(std::move(isolation));
    }
  }
  return all;
}

runtime::PolicyPods PolicyStore::find_pods(const std::vector<const Pod*>& pods, const Ipv4Range& range) const {
  if (empty()) return {};
  runtime::PolicyPods found;
  if (!named_groups_) named_groups_ = api::groups_named_in(isolations().list);
  for (const std::string& name : *named_groups_) {
    PodGroup& group = found.groups.emplace_back(PodGroup{name});
    if (const auto known = groups_.find(name); known != groups_.end()) group.members = known->second;
    std::erase_if(group.members, [&](const GroupMember& member) { return range.contains(member.address); });
    api::GroupQuery query{name, sent_.namespaces};
    for (const Pod* pod : pods) {
      if (query.selects(pod->spec.key.ns, pod->document()))
        query.add_members(pod->document(), pod->live.endpoint.address.value(), group.members);
    }
  }
  for (const Pod* pod : pods) found.own_pods.push_back(pod->live.endpoint.address.value());
  return found;
}

}  // namespace podkeeper::agent
