// What decisions need to know of a Pod's document.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "manifests/manifest_file.h"

namespace podkeeper::agent {

enum class RestartPolicy : std::uint8_t { kAlways, kOnFailure, kNever };

struct ContainerSpec {
  std::string name;
  std::string image;
  std::string stop_signal;
  bool pre_stop_command = false;  // exec or httpGet
  Duration pre_stop_sleep{};
  bool uses_cpu_controller = false;
  bool uses_memory_controller = false;

  bool has_pre_stop() const { return pre_stop_command || pre_stop_sleep > 0s; }
};

struct HostPort {
  std::string name;     // "8080/TCP"
  std::string address;  // Empty for all of the host's.

  bool clashes_with(const HostPort& other) const {
    return name == other.name && (address.empty() || other.address.empty() || address == other.address);
  }
};

struct PodSpec {
  manifests::ObjectKey key;
  std::string priority_class;
  std::optional<std::int64_t> priority;
  RestartPolicy restart_policy = RestartPolicy::kAlways;
  Duration grace{};
  std::vector<ContainerSpec> containers;
  std::vector<HostPort> host_ports;

  static PodSpec of(JsonView pod);

  // The namespace is left out if it is the default one.
  std::string display_name() const { return key.space == "default" ? key.name : key.space + "/" + key.name; }
};

}  // namespace podkeeper::agent
