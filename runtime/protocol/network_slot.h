#pragma once

#include <string>

namespace podkeeper::runtime {

// The start of the name of every bridge and tunnel of ours.
inline constexpr std::string_view kDevicePrefix = "podkeeper";
inline constexpr int kTunnelPort = 8473;
// The rules redirect the gateway's port 53 here, so that another server can still listen on port 53 of every address.
inline constexpr int kNameServerPort = 8453;

// A node's names for what it makes. Nodes that share a network namespace each have their own.
struct Slot {
  int number = 0;

  std::string bridge() const { return std::string{kDevicePrefix} + std::to_string(number); }
  std::string tunnel() const { return bridge() + "-vx"; }
  std::string table() const { return number == 0 ? std::string{kDevicePrefix} : bridge(); }
};

}  // namespace podkeeper::runtime
