#pragma once

#include <string>

namespace podkeeper::runtime {

// The start of the name of every device of ours but the pods' veth pairs.
inline constexpr std::string_view kDevicePrefix = "podkeeper";
inline constexpr int kTunnelPort = 8473;
// The rules redirect the gateway's port 53 here, so that another server can still listen on port 53 of every address.
inline constexpr int kNameServerPort = 8453;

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
