// Facts about the machine and this process.
#pragma once

#include <string>
#include <vector>

#include "base/ipv4.h"
#include "base/os/files.h"

namespace podkeeper {

std::string boot_id();
std::string host_name();
struct HostAddress {
  std::string address;
  std::string device;
};
// The IPv4 addresses of the devices that are up, but for loopback and our own.
std::vector<HostAddress> host_addresses();
// An IPv4 address of the interface that has the default route, or else of any other; loopback as a last resort.
std::string host_address();
// The address from which this host would reach that one; empty if it has no route there.
std::string address_toward(Ipv4 peer);
bool has_default_route();
bool host_has_address(Ipv4 address);
std::int64_t processor_count();
// How many processes and threads the machine can have.
std::int64_t most_tasks();
// A line of /proc/meminfo, such as "MemTotal", in bytes.
std::int64_t memory_figure(std::string_view name);
// The usual soft limit of 1,024 is too few for a daemon with a descriptor or two for each pod or client.
void raise_descriptor_limit();
// This process's capability bounding set, as a bit mask.
std::uint64_t bounding_capabilities();
Path own_executable();
// Has this process killed when `parent` dies, and at once if it has died already. A change of user undoes it. Safe
// between a fork and its exec.
void die_with_parent(pid_t parent);
std::string random_uuid();
// Empty if unset.
std::string environment_variable(const char* name);

}  // namespace podkeeper
