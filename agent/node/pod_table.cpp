#include "agent/node/pod_table.h"

namespace podkeeper::agent {
namespace {

// So that the logs and hook output of a removed pod can still be read.
constexpr std::size_t kGonePodsKept = 10;

}  // namespace

std::map<ObjectKey, const Pod*> PodTable::visible(bool with_assigned) const {
  std::map<ObjectKey, const Pod*> visible;
  for (const auto& [uid, pod] : pods_) {
    if ((pod.is_assigned() && !with_assigned) || (pod.is_retired() && !pod.may_have_processes())) continue;
    const Pod*& chosen = visible[{"Pod", pod.spec.key.ns, pod.listed_name(facts_.name)}];
    if (chosen == nullptr || pod.is_retired()) chosen = &pod;
  }
  return visible;
}

Pod& PodTable::insert(PodRecord&& record) {
  const std::string uid = record.uid;
  pods_.try_emplace(uid, std::move(record), facts_.settings.host_images);
  return mark_dirty(uid);
}

Pod& PodTable::add(PodRecord record, Moment now) {
  record.boot_id = facts_.boot_id;
  record.created = now.wall;
  Pod& pod = insert(std::move(record));
  pod.edit().cgroups = pod.cgroup_paths(facts_.cgroup_prefix);
  return pod;
}

Pod& PodTable::restore(PodRecord record) {
  Pod& pod = insert(std::move(record));
  pod.take_save_request();
  pod.save_finished(pod.revision(), true);
  if (pod.is_gone() || pod.is_retired()) (pod.is_gone() ? history_ : retiring_).insert(pod.uid());
  return pod;
}

void PodTable::retire(Pod& pod, Moment now) {
  pod.edit().retired = now.wall;
  retiring_.insert(pod.uid());
}

void PodTable::set_predecessors(Pod& pod, std::vector<std::string> uids) const {
  const auto was_serving = [&](const std::string& uid) { return at(uid).is_admitted() && !at(uid).record().eviction; };
  pod.live.is_replacement = !pod.record().eviction && std::ranges::any_of(uids, was_serving);
  pod.live.predecessors = std::move(uids);
}

bool PodTable::update_occupancy(const Pod& pod) {
  const bool vacated = pod.is_retired() ? !pod.may_have_processes() : pod.completed_for_good();
  if (pod.is_admitted() && !vacated) occupying_.insert(pod.uid());
  return vacated && occupying_.erase(pod.uid()) > 0;
}

void PodTable::move_to_history(const Pod& pod, const std::function<bool(const Pod&)>& must_stay) {
  retiring_.erase(pod.uid());
  history_.insert(pod.uid());
  if (!pod.is_admitted()) return forget(pod.uid());
  const auto namesake = std::ranges::find_if(
      history_, [&](const std::string& uid) { return uid != pod.uid() && pods_.at(uid).spec.key == pod.spec.key; });
  if (namesake != history_.end()) forget(*namesake);
  std::vector<std::string> spare{history_.begin(), history_.end()};
  std::erase_if(spare, [&](const std::string& uid) { return must_stay(pods_.at(uid)); });
  std::ranges::sort(spare, std::greater{}, [this](const std::string& uid) { return pods_.at(uid).record().retired; });
  for (std::size_t index = kGonePodsKept; index < spare.size(); ++index) forget(spare[index]);
}

void PodTable::forget(std::string uid) {
  for (auto* uids : {&history_, &unsaved_, &dirty_}) uids->erase(uid);
  wakes_.set(uid, std::nullopt);
  pods_.erase(uid);
  defer({std::move(uid), ForgetPod{}});
}

void PodTable::mark_all_dirty() {
  for (const auto& [uid, pod] : pods_) dirty_.insert(uid);
}

void PodTable::mark_due_dirty(Instant now) {
  for (std::string& uid : wakes_.take_due(now)) dirty_.insert(std::move(uid));
}

void PodTable::flush_changes(Pod& pod, Actions& actions) const {
  for (Event& event : std::exchange(pod.live.unlogged_events, {}))
    actions.push_back({pod.uid(), Announce{std::move(event)}});
  if (!pod.take_save_request()) return;
  // Before a new pod is stored, the ends of others that a full disk kept off the record are. Otherwise a later agent
  // would run those pods beside this one.
  for (const std::string& uid : pod.saved_revision() == 0 ? unsaved_ : std::set<std::string>{})
    actions.push_back({uid, SavePod{}});
  actions.push_back({pod.uid(), SavePod{}});
}

void PodTable::save_finished(Pod& pod, std::int64_t revision, bool is_saved) {
  pod.save_finished(revision, is_saved);
  is_saved || pod.saved_revision() == 0 ? void(unsaved_.erase(pod.uid())) : void(unsaved_.insert(pod.uid()));
}

}  // namespace podkeeper::agent
