// What decisions need to know of a Pod's document.
#pragma once

#include <array>

#include "agent/settings/host_images.h"
#include "base/time.h"
#include "manifests/objects/manifest_file.h"
#include "manifests/values/resources.h"

namespace podkeeper::agent {

using manifests::amount_of;
using manifests::containers_of;
using manifests::HostPort;
using manifests::ObjectKey;
using manifests::QosClass;
using manifests::Resources;

enum class RestartPolicy : std::uint8_t { kAlways, kOnFailure, kNever };
enum class Role : std::uint8_t { kInit, kSidecar, kApp };
enum class ProbeKind : std::uint8_t { kStartup, kLiveness, kReadiness };

inline constexpr std::array kProbeKinds{ProbeKind::kStartup, ProbeKind::kLiveness, ProbeKind::kReadiness};

// One for each kind of probe.
template <class T>
struct ByProbe {
  T& operator[](ProbeKind kind) { return items.at(static_cast<std::size_t>(kind)); }
  const T& operator[](ProbeKind kind) const { return items.at(static_cast<std::size_t>(kind)); }

  std::array<T, kProbeKinds.size()> items{};
};

inline constexpr ByProbe<std::string_view> kProbeFields{{"startupProbe", "livenessProbe", "readinessProbe"}};
inline constexpr ByProbe<std::string_view> kProbeCaptions{{"Startup", "Liveness", "Readiness"}};

struct ProbeSpec {
  Duration initial_delay{};
  Duration period{};
  Duration grace{};  // For the stop that it causes.
  int success_threshold = 1;
  int failure_threshold = 1;
};

struct HookSpec {
  bool command = false;  // exec or httpGet
  Duration sleep{};

  bool exists() const { return command || sleep > 0s; }
};

struct ContainerSpec {
  std::string name;
  std::string image;
  bool has_image = false;  // It is no program of the host.
  Role role = Role::kApp;
  std::string stop_signal;
  HookSpec post_start;
  HookSpec pre_stop;
  ByProbe<std::optional<ProbeSpec>> probes;
  Resources requests;
  Resources limits;
};

struct PodSpec {
  ObjectKey key;
  std::string priority_class;
  std::optional<std::int64_t> priority;
  RestartPolicy restart_policy = RestartPolicy::kAlways;
  Duration grace{};
  std::optional<Duration> active_deadline;
  std::optional<Duration> lease;          // Of an assigned pod alone.
  std::vector<ContainerSpec> containers;  // The init containers first.
  std::vector<HostPort> host_ports;
  QosClass qos = QosClass::kBestEffort;
  Resources requests;                                // The most that it needs at any one time.
  std::int64_t disk_limit = 0;                       // 0 for none,
  std::map<std::string, std::int64_t> disk_volumes;  // as for the sizeLimit of each emptyDir on the disk.
  bool has_own_address = false;
  bool has_volumes = false;
  bool has_memory_volume = false;

  static PodSpec of(JsonView pod, const HostImages& images);

  bool limits_disk() const;
  bool has_image() const { return std::ranges::any_of(containers, &ContainerSpec::has_image); }
  // The namespace is left out if it is the default one.
  std::string display_name() const { return key.ns == "default" ? key.name : key.ns + "/" + key.name; }
};

// A port's number, from that or from its name among the container's ports.
Result<int> port_number(JsonView container, JsonView port);

}  // namespace podkeeper::agent
