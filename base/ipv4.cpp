#include "base/ipv4.h"

#include <arpa/inet.h>

#include <array>

#include "base/text.h"

namespace podkeeper {

std::optional<Ipv4> Ipv4::parse(std::string_view text) {
  in_addr address{};
  if (text.find('\0') != std::string_view::npos || ::inet_pton(AF_INET, std::string{text}.c_str(), &address) != 1)
    return std::nullopt;
  return Ipv4{ntohl(address.s_addr)};
}

std::string Ipv4::text() const {
  const in_addr address{htonl(bits)};
  std::array<char, INET_ADDRSTRLEN> text{};
  return ::inet_ntop(AF_INET, &address, text.data(), text.size());
}

int protocol_number(std::string_view name) {
  return name == "TCP" ? IPPROTO_TCP : (name == "UDP" ? IPPROTO_UDP : IPPROTO_SCTP);
}

std::optional<Ipv4Range> Ipv4Range::parse(std::string_view text) {
  const auto range = parse_loosely(text);
  return range && range->base == Ipv4::parse(split(text, '/').front()) ? range : std::nullopt;
}

std::optional<Ipv4Range> Ipv4Range::parse_loosely(std::string_view text) {
  const auto parts = split(trim(text), '/');
  const auto base = Ipv4::parse(parts.front());
  const std::int64_t prefix = parts.size() == 2 ? parse_integer(parts.back()).value_or(-1) : -1;
  if (!base || prefix < 0 || prefix > 32) return std::nullopt;
  Ipv4Range range{*base, static_cast<int>(prefix)};
  range.base.bits -= range.base.bits % range.size();
  return range;
}

}  // namespace podkeeper
