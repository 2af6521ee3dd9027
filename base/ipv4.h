#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace podkeeper {

struct Ipv4 {
  std::uint32_t bits = 0;  // In the host's byte order.

  static std::optional<Ipv4> parse(std::string_view text);
  std::string text() const;
  bool is_loopback() const { return bits >> 24U == 127; }
  auto operator<=>(const Ipv4&) const = default;

  static void fields(auto& self, auto visit) { visit("bits", self.bits); }
};

inline constexpr Ipv4 kLoopback{0x7f000001};

// IPPROTO_TCP for "TCP", and the same for "UDP" and "SCTP".
int protocol_number(std::string_view name);

// As in 10.244.0.0/16.
struct Ipv4Range {
  Ipv4 base;
  int prefix = 32;

  // Absent too if the address is not the range's first.
  static std::optional<Ipv4Range> parse(std::string_view text);
  // The same, but 10.0.0.7/24 is taken for 10.0.0.0/24, and spaces around it are allowed.
  static std::optional<Ipv4Range> parse_loosely(std::string_view text);
  std::string text() const { return base.text() + "/" + std::to_string(prefix); }
  std::int64_t size() const { return std::int64_t{1} << (32 - prefix); }
  Ipv4 at(std::int64_t index) const { return {static_cast<std::uint32_t>(base.bits + index)}; }
  bool contains(Ipv4 address) const { return address >= base && address.bits - base.bits < size(); }
  bool overlaps(const Ipv4Range& other) const { return contains(other.base) || other.contains(base); }
  auto operator<=>(const Ipv4Range&) const = default;

  static void fields(auto& self, auto visit) {
    visit("base", self.base);
    visit("prefix", self.prefix);
  }
};

}  // namespace podkeeper
