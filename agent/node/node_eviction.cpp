// The part of Node that gives up pods when memory or disk runs short.
#include "agent/node/node.h"

namespace podkeeper::agent {
namespace {

// The record of a removed pod is not given up for less.
constexpr std::int64_t kWorthReclaiming = 1 << 20;

bool can_be_evicted(const Pod& pod) { return pod.admitted && !pod.retired && !pod.stop && !pod.completed(); }

bool may_hold(const Pod& pod, Supply supply) {
  return supply != Supply::kMemory || pod.may_have_processes() ||
         (pod.spec.has_memory_volume && pod.has_run_under_this_shim());
}

}  // namespace

void Node::observe_levels(const Levels& levels, Instant now) {
  if (is_shutting_down()) successors_due_.reset();
  expects_successors_ = now < successors_due_.value_or(Instant::max());
  const Pressure before = pressure_;
  pressure_.observe(facts_.settings.eviction, levels, now);
  if (before.on_memory() != pressure_.on_memory() || before.on_disk() != pressure_.on_disk())
    touched_.insert(held_.begin(), held_.end());
}

// One at a time: what a stopping pod frees may be enough.
bool Node::may_evict() const {
  const auto is_evicted = [this](const std::string& uid) { return pods_.at(uid).eviction.has_value(); };
  return open_ && !is_shutting_down() && std::ranges::none_of(retiring_, is_evicted) &&
         std::ranges::none_of(occupying_, is_evicted);
}

std::vector<const Pod*> Node::pods_to_measure() const {
  std::vector<const Pod*> wanted;
  if (!may_evict()) return wanted;
  for (const auto& [uid, pod] : pods_) {
    if (pressure_.shortage() || (can_be_evicted(pod) && pod.spec.limits_disk())) wanted.push_back(&pod);
  }
  return wanted;
}

void Node::observe_usage(const std::map<std::string, PodUsage>& usage, Moment now) {
  if (!may_evict()) return;
  const std::optional<Shortage>& shortage = pressure_.shortage();
  std::vector<Suspect> suspects;
  bool relief_is_coming = false;
  for (const auto& [uid, used] : usage) {
    if (!pods_.contains(uid)) continue;
    Pod& pod = pods_.at(uid);
    const bool holds_needed_room =
        shortage && shortage->supply != Supply::kMemory && used.disk.bytes >= kWorthReclaiming;
    if (holds_needed_room && pod.gone && !keeps_images_for_successor(pod)) {
      forget(uid);
      relief_is_coming = true;
    } else if (holds_needed_room && (pod.gone || (pod.eviction && pod.completed())) &&
               !std::exchange(pod.logs_cleared, true)) {
      // Its record has to stay, and an eviction would otherwise not free the logs that it was for.
      touch(uid);
      pending_.push_back({uid, ClearVolumes{.with_logs = true}});
      relief_is_coming = true;
    } else if (const auto excess = can_be_evicted(pod) ? find_excess({&pod, &used}) : std::nullopt) {
      evict(pod, *excess, now);
      relief_is_coming = true;
    } else if (can_be_evicted(pod) && shortage && may_hold(pod, shortage->supply)) {
      suspects.push_back({&pod, &used});
    }
  }
  if (!shortage || relief_is_coming) return;
  // Without a memory controller, nothing tells which pod would help.
  const auto has_memory = [](const Suspect& suspect) { return suspect.usage->memory > 0; };
  const bool is_measured = shortage->supply != Supply::kMemory || std::ranges::any_of(suspects, has_memory);
  if (facts_.settings.eviction.only_if_it_helps && is_measured)
    suspects = worth_evicting(std::move(suspects), *shortage);
  const Suspect* victim = choose_victim(suspects, shortage->supply);
  if (victim != nullptr) evict(pods_.at(victim->pod->uid), explain_shortage(*shortage, *victim), now);
}

// It comes back as a new pod, with empty volumes, which waits until the pressure has gone.
void Node::evict(Pod& pod, const Eviction& eviction, Moment now) {
  touch(pod.uid);
  ++records_.evictions;
  pod.eviction = eviction;
  pod.note({now.wall, true, "Evicted", eviction.message});
  begin_stop(pod,
             {.began = now.monotonic,
              .cause = StopCause::kEvicted,
              .grace = std::min(pod.spec.grace, facts_.settings.eviction.longest_grace)},
             now);
  // A job that broke its own limit would only do so again, and an assigned pod is for its controller to replace.
  if (pod.assigned || (!eviction.supply && pod.spec.restart_policy == RestartPolicy::kNever)) return;
  retire(pod, now);
  Pod& successor = create({pod.manifest, pod.file}, now);
  successor.eviction = eviction;
  successor.predecessors = {pod.uid};
  for (const auto& [container, fetch] : pod.edit_fetches) successor.edit_fetches[container] = {fetch.query};
  if (const auto check = file_checks_.find(pod.uid); check != file_checks_.end())
    file_checks_[successor.uid] = {check->second.needed, check->second.missing};
}

}  // namespace podkeeper::agent
