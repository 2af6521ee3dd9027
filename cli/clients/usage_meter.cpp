#include "cli/clients/usage_meter.h"

#include <unistd.h>

#include <thread>

#include "base/os/host.h"
#include "cli/clients/pod_query.h"
#include "runtime/process/cgroup.h"

namespace podkeeper::cli {
namespace {

struct CpuReading {
  Duration used{};
  Instant at = monotonic_now();

  // In billionths of a core.
  std::int64_t rate_since(const CpuReading& earlier) const {
    return static_cast<std::int64_t>(std::chrono::duration<double>{used - earlier.used} / (at - earlier.at) * 1e9);
  }
};

// The time of all processors that was neither idle, nor spent waiting for a disk, nor taken by a hypervisor.
CpuReading read_machine_cpu() {
  constexpr std::array<std::size_t, 5> kBusyColumns{1, 2, 3, 6, 7};  // user, nice, system, irq, softirq
  const std::string table = read_file("/proc/stat").value_or("");
  const auto columns = words(std::string_view{table}.substr(0, table.find('\n')));
  std::int64_t ticks = 0;
  for (const std::size_t column : kBusyColumns)
    ticks += column < columns.size() ? parse_integer(columns[column]).value_or(0) : 0;
  return {ticks * (Duration{1s} / ::sysconf(_SC_CLK_TCK))};
}

// As for a cgroup: all that is in use, but for the cached files that the kernel would drop first.
std::int64_t machine_working_set() {
  return memory_figure("MemTotal") - memory_figure("MemFree") - memory_figure("Inactive(file)");
}

// No cgroup is kept open, since a node may have more containers than a process may have descriptors.
struct MeteredContainer {
  std::string pod_uid;
  std::string name;
  Path cgroup;
  CpuReading first;
};

std::vector<MeteredContainer> begin_metering(const std::vector<agent::PodListing>& pods) {
  std::vector<MeteredContainer> metered;
  for (const agent::PodListing& pod : pods) {
    const auto containers = manifests::containers_of(pod.document);
    for (std::size_t index = 0; index < std::min(pod.cgroups.size(), containers.size()); ++index) {
      if (!pod.containers.at(index).running()) continue;
      if (const auto cgroup = runtime::Cgroup::open(pod.cgroups[index]))
        metered.push_back({uid_of(pod), containers[index]["name"].string(), cgroup->path(), {cgroup->cpu_time()}});
    }
  }
  return metered;
}

// Absent if the container has ended. A new run counts its time from zero.
std::optional<api::Usage> finish_metering(const MeteredContainer& container) {
  const auto cgroup = runtime::Cgroup::open(container.cgroup);
  if (!cgroup || !cgroup->populated()) return std::nullopt;
  const CpuReading last{cgroup->cpu_time()};
  if (last.used < container.first.used) return std::nullopt;
  return api::Usage{last.rate_since(container.first), cgroup->working_set()};
}

}  // namespace

api::NodeUsage measure_usage(const std::vector<agent::PodListing>& pods) {
  const std::vector<MeteredContainer> metered = begin_metering(pods);
  const CpuReading machine_before = read_machine_cpu();
  std::this_thread::sleep_for(api::kUsageWindow);
  api::NodeUsage usage{{std::max<std::int64_t>(read_machine_cpu().rate_since(machine_before), 0),
                        std::max<std::int64_t>(machine_working_set(), 0)}};
  for (const MeteredContainer& container : metered) {
    const auto used = finish_metering(container);
    if (!used) continue;
    if (usage.pods.empty() || usage.pods.back().uid != container.pod_uid) usage.pods.push_back({container.pod_uid});
    usage.pods.back().containers.push_back({container.name, *used});
  }
  return usage;
}

}  // namespace podkeeper::cli
