// The protocols in which clients ask for a pod's logs, exec, attach and port-forward.
#pragma once

#include "api/http/http.h"

namespace podkeeper::api {

// In these three, the first byte of each WebSocket message names its channel. Version 4 lacks ExecChannel::kClose.
// Version 1 also has plain text in place of the Status on ExecChannel::kResult.
inline constexpr const char* kChannelsV5 = "v5.channel.k8s.io";
inline constexpr const char* kChannelsV4 = "v4.channel.k8s.io";
inline constexpr const char* kChannelsV1 = "channel.k8s.io";
// Port-forward as SPDY/3.1: in a WebSocket, and straight on the upgraded connection.
inline constexpr const char* kTunnelledSpdy = "SPDY/3.1+portforward.k8s.io";
inline constexpr const char* kBareSpdy = "portforward.k8s.io";
inline constexpr const char* kBinaryLogs = "binary.k8s.io";
inline constexpr const char* kBase64Logs = "base64.binary.k8s.io";

enum class ExecChannel : std::uint8_t { kInput, kOutput, kErrors, kResult, kResize, kClose = 255 };

// The coordinator gives a node the protocol in this parameter of a call's target, except for logs over plain HTTP.
inline constexpr const char* kProtocolParameter = "protocol";
// A node that understands the parameter appends this to the call's id when it calls back. Release 0.1 does not.
inline constexpr std::string_view kKnowsProtocolsMark = ".protocols";

// The first protocol that the request offers and `subresource` has. It is empty for a WebSocket that offers none.
Result<std::string> choose_stream_protocol(std::string_view subresource, const Request& request);

inline bool forwards_in_channels(std::string_view protocol) {
  return protocol != kTunnelledSpdy && protocol != kBareSpdy;
}
// Each port takes two channels, and a channel's number is one byte.
inline constexpr std::size_t kMostForwardedPorts = 128;

std::optional<int> parse_port_number(std::string_view text);
// From `?ports=80,81`, for a port-forward in channels.
Result<std::vector<int>> forwarded_ports(const Request& request);

}  // namespace podkeeper::api
