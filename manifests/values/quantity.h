#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace podkeeper::manifests {

// A Kubernetes amount such as 250m, 128Mi or 1e3. Exact to a billionth, rounded up beyond that, capped at 2^63 - 1.
class Quantity {
 public:
  static std::optional<Quantity> parse(std::string_view text);

  // Both round up.
  std::int64_t units() const;
  std::int64_t millis() const;
  bool negative() const { return nanos_ < 0; }
  bool whole() const;

  // As the API server would spell it: 0.5 is 500m, and 1024Mi is 1Gi.
  std::string canonical() const;

  bool operator==(const Quantity& other) const { return nanos_ == other.nanos_; }
  std::strong_ordering operator<=>(const Quantity& other) const { return nanos_ <=> other.nanos_; }

 private:
  enum class Notation : std::uint8_t { kDecimal, kBinary, kExponent };

  __int128_t nanos_ = 0;
  Notation notation_ = Notation::kDecimal;
};

}  // namespace podkeeper::manifests
