#pragma once

#include "agent/settings/settings.h"
#include "shutdown/boot_record.h"

namespace podkeeper::agent {

// The host's, from /etc.
struct NameFiles {
  std::string resolv_conf;
  std::string hosts;
  std::string nsswitch;

  bool operator==(const NameFiles&) const = default;
};

// What a Node's status says of the machine, and no decision depends on. Whatever cannot be read is empty.
struct SystemInfo {
  std::string architecture;  // In Go's words: amd64.
  std::string kernel;
  std::string distribution;
  std::string machine_id;
  std::string system_uuid;
  std::string release;  // podkeeper's.
};

// It is read at the first call only.
const SystemInfo& system_info();
// From the text of /etc/os-release.
std::string distribution_named_in(std::string_view os_release);

// What decisions need to know of the machine. Node::observe_host() follows those parts that can change.
struct NodeFacts {
  Settings settings;
  StateDir state;
  Path own_program;
  std::string name;
  std::string host_name;
  std::string address;
  std::string boot_id;
  std::int64_t soft_reboots = 0;
  bool is_root = true;
  std::uint64_t capabilities = UINT64_MAX;  // No container can have more.
  std::string cgroup_prefix;                // Of the path of every container's cgroup; empty if there are none.
  bool enforces_cpu = false;
  bool enforces_memory = false;
  std::int64_t pids_limit = 0;  // For each container; not positive if there is none.
  Resources capacity;
  NameFiles name_files;
  bool has_joined = false;
  Instant started;  // Of this agent.
  SystemInfo system;

  shutdown::Boot boot(WallTime began) const { return {boot_id, soft_reboots, began}; }

  std::string boot_name() const { return boot_id + "/" + std::to_string(soft_reboots); }
  // What pods may request between them.
  Resources allocatable() const {
    const EvictionPolicy& eviction = settings.eviction;
    return capacity - settings.reserved -
           Resources{0, eviction.hard_floor(Supply::kMemory, capacity.memory),
                     eviction.hard_floor(Supply::kDisk, capacity.disk)};
  }
};

}  // namespace podkeeper::agent
