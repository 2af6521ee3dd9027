#include "agent/node/evictor.h"

#include <tuple>

#include <fmt/core.h>

namespace podkeeper::agent {
namespace {

struct Consumption {
  std::int64_t used;
  std::int64_t requested;
};

Consumption consumption(const Suspect& suspect, Supply supply) {
  const Resources& requests = suspect.pod->spec.requests;
  if (supply == Supply::kMemory) return {suspect.usage->memory, requests.memory};
  if (supply == Supply::kDisk) return {suspect.usage->disk.bytes, requests.disk};
  return {suspect.usage->disk.files, 0};
}

// What an eviction would free, unless that is no more than any pod has in its record, its logs and a small program.
std::int64_t gain_from(const Suspect& suspect, Supply supply) {
  constexpr std::int64_t kUsualLogs = 10 << 20;
  std::int64_t gain = consumption(suspect, supply).used;
  if (supply == Supply::kDisk) {
    std::int64_t in_volumes = 0;
    for (const auto& [name, bytes] : suspect.usage->volumes) in_volumes += bytes;
    if (gain - in_volumes < kUsualLogs) gain = in_volumes;
  }
  const std::int64_t trifle = supply == Supply::kInodes ? 100 : 1 << 20;
  return gain < trifle || suspect.pod->is_critical() ? 0 : gain;
}

}  // namespace

const Suspect* choose_victim(const std::vector<Suspect>& suspects, Supply supply) {
  const auto rank = [&](const Suspect& suspect) {
    const auto [used, requested] = consumption(suspect, supply);
    // A pod that asked for nothing is not shielded by having used too little to measure.
    const bool within_request = requested > 0 && used <= requested;
    return std::tuple{suspect.pod->is_critical(), within_request, suspect.pod->priority, requested - used};
  };
  const auto first = std::ranges::min_element(suspects, {}, rank);
  return first == suspects.end() || first->pod->is_critical() ? nullptr : &*first;
}

std::vector<Suspect> worth_evicting(std::vector<Suspect> suspects, const Shortage& shortage) {
  const auto gain = [&](const Suspect& suspect) { return gain_from(suspect, shortage.supply); };
  std::ranges::stable_sort(suspects, std::greater{}, gain);
  std::int64_t total = 0;
  for (const Suspect& suspect : suspects) total += gain(suspect);
  // Otherwise a disk that something else fills slowly would cost one pod after another, each for a few minutes' room.
  const std::int64_t least = std::max<std::int64_t>(shortage.floor / 10, 1);
  const std::int64_t shortfall = shortage.floor - shortage.available;
  const std::int64_t enough = std::max(total >= shortfall ? shortfall : shortage.available, least);
  if (total < enough) return {};

  std::size_t count = 0;
  for (std::int64_t freed = 0; count < suspects.size() && (freed < enough || gain(suspects[count]) >= enough); ++count)
    freed += gain(suspects[count]);
  suspects.resize(count);
  return suspects;
}

Eviction explain_shortage(const Shortage& shortage, const Suspect& victim) {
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

std::optional<Eviction> find_excess(const Suspect& suspect) {
  const PodSpec& spec = suspect.pod->spec;
  if (suspect.pod->is_critical()) return std::nullopt;
  for (const auto& [name, limit] : spec.disk_volumes) {
    const auto used = suspect.usage->volumes.find(name);
    if (limit == 0 || used == suspect.usage->volumes.end() || used->second <= limit) continue;
    return Eviction{.message = fmt::format("Usage of EmptyDir volume {} exceeds the limit {}.", quote(name),
                                           quote(format_bytes(limit)))};
  }
  if (spec.disk_limit == 0 || suspect.usage->disk.bytes <= spec.disk_limit) return std::nullopt;
  return Eviction{.message = fmt::format("Pod ephemeral local storage usage exceeds the total limit of containers {}.",
                                         format_bytes(spec.disk_limit))};
}

}  // namespace podkeeper::agent
