#include "api/http/stream_protocols.h"

#include "base/text.h"

namespace podkeeper::api {
namespace {

// The items of a header or a parameter that may be repeated, and may hold a list.
std::vector<std::string_view> listed_items(const Headers& entries, std::string_view name) {
  std::vector<std::string_view> items;
  for (auto [entry, end] = entries.equal_range(name); entry != end; ++entry) {
    for (const std::string_view item : split(entry->second, ',')) items.push_back(trim(item));
  }
  return items;
}

std::vector<std::string_view> websocket_protocols_of(std::string_view subresource) {
  if (subresource == "log") return {kBinaryLogs, kBase64Logs};
  if (subresource == "portforward") return {kTunnelledSpdy, kChannelsV4, kChannelsV1};
  return {kChannelsV5, kChannelsV4, kChannelsV1};
}

}  // namespace

Result<std::string> choose_stream_protocol(std::string_view subresource, const Request& request) {
  const std::string upgrade = lower_case(request.header("upgrade"));
  if (subresource == "portforward" && upgrade == "spdy/3.1" &&
      std::ranges::count(listed_items(request.headers, "x-stream-protocol-version"), kBareSpdy) > 0)
    return std::string{kBareSpdy};
  const auto served = websocket_protocols_of(subresource);
  if (upgrade == "websocket") {
    if (request.header("sec-websocket-protocol").empty()) return std::string{};
    for (const std::string_view offered : listed_items(request.headers, "sec-websocket-protocol")) {
      if (std::ranges::count(served, offered) > 0) return std::string{offered};
    }
  }
  const bool is_old_kubectl = upgrade == "spdy/3.1" && served.front() == kChannelsV5;
  return Error{std::string{subresource} + " needs a WebSocket with one of the protocols " + join(served, ", ") +
               (is_old_kubectl ? ", as kubectl 1.30 and later use" : "")};
}

std::optional<int> parse_port_number(std::string_view text) {
  const std::int64_t port = parse_integer(text).value_or(0);
  return port >= 1 && port <= UINT16_MAX ? std::optional{static_cast<int>(port)} : std::nullopt;
}

Result<std::vector<int>> forwarded_ports(const Request& request) {
  std::vector<int> ports;
  for (const std::string_view text : listed_items(request.query, "ports")) {
    const auto port = parse_port_number(text);
    if (!port) return Error{"ports: " + quote(text) + " is not a number from 1 to 65535"};
    ports.push_back(*port);
  }
  if (ports.empty()) return Error{"portforward needs the parameter ports, as in ?ports=80,81"};
  if (ports.size() > kMostForwardedPorts)
    return Error{"ports: at most " + std::to_string(kMostForwardedPorts) + " can be forwarded in one request"};
  return ports;
}

}  // namespace podkeeper::api
