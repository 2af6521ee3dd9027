#include "agent/node/evictor.h"

#include <tuple>

#include <fmt/core.h>

namespace podkeeper::agent {
namespace {

// The least disk usage for which a stopped pod's logs are removed in a shortage.
constexpr std::int64_t kWorthReclaiming = 1 << 20;

bool can_be_evicted(const Pod& pod) {
  return pod.is_admitted() && !pod.is_retired() && !pod.stop() && !pod.completed();
}

bool may_hold(const Pod& pod, Supply supply) {
  return supply != Supply::kMemory || pod.may_have_processes() ||
         (pod.spec.has_memory_volume && pod.has_run_under_this_shim());
}

struct Candidate {
  const Pod* pod;
  const PodUsage* usage;
};

struct Consumption {
  std::int64_t used;
  std::int64_t requested;
};

Consumption consumption(const Candidate& candidate, Supply supply) {
  const Resources& requests = candidate.pod->spec.requests;
  if (supply == Supply::kMemory) return {candidate.usage->memory, requests.memory};
  if (supply == Supply::kDisk) return {candidate.usage->disk.bytes, requests.disk};
  return {candidate.usage->disk.files, 0};
}

// What an eviction would free, unless that is no more than any pod has in its record, its logs and a small program.
std::int64_t gain_from(const Candidate& candidate, Supply supply) {
  constexpr std::int64_t kUsualLogs = 10 << 20;
  std::int64_t gain = consumption(candidate, supply).used;
  if (supply == Supply::kDisk) {
    std::int64_t in_volumes = 0;
    for (const auto& [name, bytes] : candidate.usage->volumes) in_volumes += bytes;
    if (gain - in_volumes < kUsualLogs) gain = in_volumes;
  }
  const std::int64_t negligible = supply == Supply::kInodes ? 100 : 1 << 20;
  return gain < negligible || candidate.pod->is_critical() ? 0 : gain;
}

// Those above their request first, then the lower priority, then the larger excess. Null if all are critical.
const Candidate* choose_victim(const std::vector<Candidate>& candidates, Supply supply) {
  const auto rank = [&](const Candidate& candidate) {
    const auto [used, requested] = consumption(candidate, supply);
    // A pod that asked for nothing is not shielded by having used too little to measure.
    const bool within_request = requested > 0 && used <= requested;
    return std::tuple{candidate.pod->is_critical(), within_request, candidate.pod->record().priority, requested - used};
  };
  const auto first = std::ranges::min_element(candidates, {}, rank);
  return first == candidates.end() || first->pod->is_critical() ? nullptr : &*first;
}

// Those whose eviction would really help: each one that would be enough alone, or else the fewest that are together.
// Enough is what ends the shortage or, if no eviction can, doubles what is free; and a tenth of the threshold at least.
std::vector<Candidate> worth_evicting(std::vector<Candidate> candidates, const Shortage& shortage) {
  const auto gain = [&](const Candidate& candidate) { return gain_from(candidate, shortage.supply); };
  std::ranges::stable_sort(candidates, std::greater{}, gain);
  std::int64_t total = 0;
  for (const Candidate& candidate : candidates) total += gain(candidate);
  // Otherwise a disk that something else fills slowly would cost one pod after another, each for a few minutes' room.
  const std::int64_t least = std::max<std::int64_t>(shortage.floor / 10, 1);
  const std::int64_t shortfall = shortage.floor - shortage.available;
  const std::int64_t enough = std::max(total >= shortfall ? shortfall : shortage.available, least);
  if (total < enough) return {};

  std::size_t count = 0;
  for (std::int64_t freed = 0; count < candidates.size() && (freed < enough || gain(candidates[count]) >= enough);
       ++count)
    freed += gain(candidates[count]);
  candidates.resize(count);
  return candidates;
}

Eviction explain_shortage(const Shortage& shortage, const Candidate& victim) {
  constexpr std::array<std::string_view, 3> kResources{"memory", "ephemeral-storage", "inodes"};
  const auto supply = static_cast<std::size_t>(shortage.supply);
  const auto amount = [&](std::int64_t count) {
    return shortage.supply == Supply::kInodes ? std::to_string(count) : format_bytes(count);
  };
  const auto [used, requested] = consumption(victim, shortage.supply);
  return {shortage.supply,
          fmt::format("The node was low on resource: {}. Threshold quantity: {}, available: {}. The pod was using {}, "
                      "and its request is {}.",
                      kResources.at(supply), amount(shortage.floor), amount(shortage.available), amount(used),
                      amount(requested))};
}

// Set if it has outgrown an emptyDir's sizeLimit, or its limit on ephemeral storage.
std::optional<Eviction> find_excess(const Candidate& candidate) {
  const PodSpec& spec = candidate.pod->spec;
  if (candidate.pod->is_critical()) return std::nullopt;
  for (const auto& [name, limit] : spec.disk_volumes) {
    const auto used = candidate.usage->volumes.find(name);
    if (limit == 0 || used == candidate.usage->volumes.end() || used->second <= limit) continue;
    return Eviction{.message = fmt::format("Usage of EmptyDir volume {} exceeds the limit {}.", quote(name),
                                           quote(format_bytes(limit)))};
  }
  if (spec.disk_limit == 0 || candidate.usage->disk.bytes <= spec.disk_limit) return std::nullopt;
  return Eviction{.message = fmt::format("Pod ephemeral local storage usage exceeds the total limit of containers {}.",
                                         format_bytes(spec.disk_limit))};
}

}  // namespace

bool Evictor::observe_levels(const Levels& levels, Instant now) {
  const Pressure before = pressure_;
  pressure_.observe(facts_.settings.eviction, levels, now);
  return before.on_memory() != pressure_.on_memory() || before.on_disk() != pressure_.on_disk();
}

// One at a time: what a stopping pod frees may be enough.
bool Evictor::may_evict() const {
  const auto is_evicted = [this](const std::string& uid) { return pods_.at(uid).record().eviction.has_value(); };
  return declared_.is_complete() && !shutdown_.is_under_way() && std::ranges::none_of(pods_.retiring(), is_evicted) &&
         std::ranges::none_of(pods_.occupying(), is_evicted);
}

std::vector<const Pod*> Evictor::pods_to_measure() const {
  std::vector<const Pod*> wanted;
  if (!may_evict()) return wanted;
  for (const auto& [uid, pod] : pods_) {
    if (pressure_.shortage() || (can_be_evicted(pod) && pod.spec.limits_disk())) wanted.push_back(&pod);
  }
  return wanted;
}

void Evictor::observe_usage(const std::map<std::string, PodUsage>& usage, Moment now) {
  if (!may_evict()) return;
  const std::optional<Shortage>& shortage = pressure_.shortage();
  std::vector<Candidate> candidates;
  bool relief_is_coming = false;
  for (const auto& [uid, used] : usage) {
    if (!pods_.contains(uid)) continue;
    Pod& pod = pods_.at(uid);
    const bool holds_needed_room =
        shortage && shortage->supply != Supply::kMemory && used.disk.bytes >= kWorthReclaiming;
    if (holds_needed_room && pod.is_gone() && !images_.is_kept_for_successor(pod)) {
      pods_.forget(uid);
      relief_is_coming = true;
    } else if (holds_needed_room && (pod.is_gone() || (pod.record().eviction && pod.completed())) &&
               !std::exchange(pod.live.logs_cleared, true)) {
      // Its record has to stay, and an eviction would otherwise not free the logs that it was for.
      pods_.mark_dirty(uid);
      pods_.defer({uid, ClearVolumes{.with_logs = true}});
      relief_is_coming = true;
    } else if (const auto excess = can_be_evicted(pod) ? find_excess({&pod, &used}) : std::nullopt) {
      evict(pod, *excess, now);
      relief_is_coming = true;
    } else if (can_be_evicted(pod) && shortage && may_hold(pod, shortage->supply)) {
      candidates.push_back({&pod, &used});
    }
  }
  if (!shortage || relief_is_coming) return;
  // Without a memory controller, nothing tells which pod would help.
  const auto has_memory = [](const Candidate& candidate) { return candidate.usage->memory > 0; };
  const bool is_measured = shortage->supply != Supply::kMemory || std::ranges::any_of(candidates, has_memory);
  if (facts_.settings.eviction.only_if_it_helps && is_measured)
    candidates = worth_evicting(std::move(candidates), *shortage);
  const Candidate* victim = choose_victim(candidates, shortage->supply);
  if (victim != nullptr) evict(pods_.at(victim->pod->uid()), explain_shortage(*shortage, *victim), now);
}

void Evictor::evict(Pod& pod, const Eviction& eviction, Moment now) {
  pods_.mark_dirty(pod.uid()).edit().eviction = eviction;
  ++evictions_;
  pod.warn(now, "Evicted", eviction.message);
  const Duration grace = std::min(pod.spec.grace, facts_.settings.eviction.longest_grace);
  stops_.begin_stop(pod, {now.monotonic, StopCause::kEvicted, grace}, now);
  // A job that broke its own limit would only do so again, and an assigned pod is for its controller to replace.
  if (!pod.is_assigned() && (eviction.supply || pod.spec.restart_policy != RestartPolicy::kNever))
    declared_.replace_evicted(pod, now);
}

}  // namespace podkeeper::agent
