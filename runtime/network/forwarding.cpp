#include "runtime/network/forwarding.h"

#include <net/if.h>

#include "base/os/files.h"
#include "runtime/network/bridge.h"
#include "runtime/protocol/network_slot.h"

namespace podkeeper::runtime {
namespace {

// The kernel takes any number but 0 for on. This one tells a later process that we have set it, until somebody sets
// ip_forward, which gives every device a 1.
constexpr const char* kOnForPods = "2\n";

std::string forwarding_of(const std::string& device) {
  return read_file("/proc/sys/net/ipv4/conf/" + device + "/forwarding").value_or("");
}

// The pods' veth pairs are ports of the bridge, which forwards for them.
std::vector<std::string> routed_devices() {
  std::vector<std::string> names = list_directory("/proc/sys/net/ipv4/conf").value_or({});
  std::erase_if(names, [](const std::string& name) {
    return name == "all" || name == "default" || name == "lo" || is_port_name(name);
  });
  return names;
}

}  // namespace

std::vector<int> turn_forwarding_on() {
  std::vector<int> indexes;
  for (const std::string& device : routed_devices()) {
    if (forwarding_of(device) == "0\n") set_device_sysctl("ipv4", device, "forwarding", kOnForPods);
    if (forwarding_of(device) == kOnForPods && !device.starts_with(kDevicePrefix))
      indexes.push_back(static_cast<int>(::if_nametoindex(device.c_str())));
  }
  return indexes;
}

void turn_forwarding_back() {
  const std::vector<std::string> devices = routed_devices();
  // Another node on this machine still needs it.
  if (std::ranges::any_of(devices, [](const std::string& name) { return name.starts_with(kDevicePrefix); })) return;
  for (const std::string& device : devices) {
    if (forwarding_of(device) == kOnForPods) set_device_sysctl("ipv4", device, "forwarding", "0");
  }
}

}  // namespace podkeeper::runtime
