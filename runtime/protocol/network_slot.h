#pragma once

#include <array>
#include <string>

#include "base/ipv4.h"

namespace podkeeper::runtime {

// The start of the name of every device of ours but the pods' veth pairs.
inline constexpr std::string_view kDevicePrefix = "podkeeper";
inline constexpr int kTunnelPort = 8473;
// The rules redirect the gateway's port 53 here, so that another server can still listen on port 53 of every address.
inline constexpr int kNameServerPort = 8453;

// The host's end of the veth pair of the pod that has this address.
inline std::string port_name(Ipv4 address) {
  std::string name = "pk";
  for (int shift = 28; shift >= 0; shift -= 4) name += "0123456789abcdef"[address.bits >> shift & 0xfU];
  return name;
}

using MacAddress = std::array<std::uint8_t, 6>;

// A device's MAC address is derived from its IP address, so that no neighbour's cache is ever wrong, and nothing has to
// be learnt.
inline MacAddress mac_for(Ipv4 address) {
  const auto byte = [&](unsigned shift) { return static_cast<std::uint8_t>(address.bits >> shift); };
  return {0x02, 0x70, byte(24), byte(16), byte(8), byte(0)};
}

// A node's names for what it makes. Nodes that share a network namespace each have their own.
struct Slot {
  int number = 0;

  std::string bridge() const { return std::string{kDevicePrefix} + std::to_string(number); }
  // The start of the name of the tunnel, whatever its kind.
  std::string tunnel_prefix() const { return bridge() + "-"; }
  // The two ends of the veth pair by which an outsider's first packet comes in again; see reentry.h.
  std::string reentry_out() const { return bridge() + "_out"; }
  std::string reentry_in() const { return bridge() + "_in"; }
  bool owns(const std::string& device) const { return device.substr(0, device.find_first_of("-_")) == bridge(); }
  std::string table() const { return number == 0 ? std::string{kDevicePrefix} : bridge(); }
};

}  // namespace podkeeper::runtime
