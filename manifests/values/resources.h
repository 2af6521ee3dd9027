// What a pod takes up on a node, as the scheduler and the agent both count it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/json.h"
#include "manifests/values/quantity.h"

namespace podkeeper::manifests {

inline constexpr std::string_view kNetworkAnnotation = "podkeeper/network";

// Zero if it is absent.
inline Quantity amount_of(JsonView quantity) { return Quantity::parse(quantity.text()).value_or(Quantity{}); }

// Amounts are capped far above any machine's, so that sums of them cannot overflow.
struct Resources {
  static constexpr std::int64_t kMost = std::int64_t{1} << 60U;

  std::int64_t cpu = 0;     // In thousandths of a core.
  std::int64_t memory = 0;  // In bytes, as is the disk.
  std::int64_t disk = 0;

  // From a map such as a container's `requests`.
  static Resources of(JsonView list) {
    return {std::min(amount_of(list["cpu"]).millis(), kMost), std::min(amount_of(list["memory"]).units(), kMost),
            std::min(amount_of(list["ephemeral-storage"]).units(), kMost)};
  }

  bool operator==(const Resources&) const = default;

  Resources operator+(const Resources& other) const {
    return {std::min(cpu + other.cpu, kMost), std::min(memory + other.memory, kMost),
            std::min(disk + other.disk, kMost)};
  }

  Resources operator-(const Resources& other) const {
    return {cpu - std::min(cpu, other.cpu), memory - std::min(memory, other.memory), disk - std::min(disk, other.disk)};
  }

  Resources at_least(const Resources& other) const { return *this + (other - *this); }
};

struct HostPort {
  std::string name;     // "8080/TCP"
  std::string address;  // Empty for all of the host's.

  bool clashes_with(const HostPort& other) const {
    return name == other.name && (address.empty() || other.address.empty() || address == other.address);
  }
};

enum class QosClass : std::uint8_t { kBestEffort, kBurstable, kGuaranteed };
QosClass qos_class_of(JsonView pod);
// As a pod's status spells it.
const char* qos_name(QosClass qos);

inline constexpr std::array kContainerLists{"initContainers", "containers"};
// The init containers first.
std::vector<JsonView> containers_of(JsonView pod);
// In that order, each with the name of its list. It passes over whatever is not of the right type.
void edit_containers(json::value& spec, const std::function<void(json::value& container, const char* list)>& edit);
JsonView container_status(JsonView pod, std::string_view name);
inline bool is_final_phase(std::string_view phase) { return phase == "Succeeded" || phase == "Failed"; }
// The most that its "requests" or its "limits" come to at any one time.
Resources peak_resources(JsonView pod, std::string_view which);
// Otherwise it shares the host's network.
bool has_own_address(JsonView pod);
std::vector<HostPort> host_ports_of(JsonView pod);

}  // namespace podkeeper::manifests
