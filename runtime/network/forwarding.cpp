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

int index_of(const std::string& device) { return static_cast<int>(::if_nametoindex(device.c_str())); }

}  // namespace

std::vector<int> devices_closed_to_forwarding() {
  std::vector<int> indexes;
  for (const std::string& device : routed_devices()) {
    const std::string setting = forwarding_of(device);
    if ((setting == "0\n" || setting == kOnForPods) && !device.starts_with(kDevicePrefix))
      indexes.push_back(index_of(device));
  }
  return indexes;
}

void turn_forwarding_on(const std::vector<int>& guarded) {
  for (const std::string& device : routed_devices()) {
    if (forwarding_of(device) == "0\n" &&
        (device.starts_with(kDevicePrefix) || std::ranges::count(guarded, index_of(device)) > 0))
      set_device_sysctl("ipv4", device, "forwarding", kOnForPods);
  }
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
