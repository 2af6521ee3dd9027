#include "manifests/values/quantity.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace podkeeper::manifests {
namespace {

using Wide = __int128_t;

constexpr Wide kNanosPerUnit = 1'000'000'000;
constexpr Wide kLargest = INT64_MAX * kNanosPerUnit;
// Each a thousand times the one before, from a billionth.
constexpr std::array<std::string_view, 10> kDecimalSuffixes{"n", "u", "m", "", "k", "M", "G", "T", "P", "E"};
constexpr std::array<std::string_view, 7> kBinarySuffixes{"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};

template <std::size_t N>
std::optional<int> index_of(const std::array<std::string_view, N>& suffixes, std::string_view suffix) {
  const auto found = std::ranges::find(suffixes, suffix);
  return found == suffixes.end() ? std::nullopt : std::optional<int>{found - suffixes.begin()};
}

Wide divide_up(Wide amount, Wide divisor) { return amount / divisor + (amount % divisor > 0 ? 1 : 0); }

// `digits` times ten to the `exponent` times 1024 to the `kibi`.
Wide scale(Wide digits, std::int64_t exponent, int kibi) {
  for (; kibi > 0; --kibi) {
    for (; digits > kLargest && exponent < 0; ++exponent) digits = divide_up(digits, 10);
    digits = std::min(digits, kLargest) * 1024;
  }
  for (; exponent > 0 && digits > 0 && digits < kLargest; --exponent) digits *= 10;
  for (; exponent < 0 && digits > 1; ++exponent) digits = divide_up(digits, 10);
  return std::min(digits, kLargest);
}

std::string to_decimal(Wide number) {
  const std::string last(1, static_cast<char>('0' + number % 10));
  return number < 10 ? last : to_decimal(number / 10) + last;
}

}  // namespace

std::optional<Quantity> Quantity::parse(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  const std::string_view suffix = text.substr(number.size());
  if (number.find_first_not_of('.') == std::string_view::npos || std::ranges::count(number, '.') > 1)
    return std::nullopt;

  Wide digits = 0;
  std::int64_t exponent = 0;
  bool in_fraction = false;
  for (const char digit : number) {
    if (digit == '.') {
      in_fraction = true;
    } else if (digits < kLargest) {
      digits = digits * 10 + (digit - '0');
      exponent -= in_fraction ? 1 : 0;
    } else {
      exponent += in_fraction ? 0 : 1;
    }
  }

  Quantity quantity;
  if (const auto thousands = index_of(kDecimalSuffixes, suffix)) {
    quantity.nanos_ = scale(digits, exponent + std::int64_t{3} * *thousands, 0);
  } else if (const auto kibi = index_of(kBinarySuffixes, suffix)) {
    quantity.nanos_ = scale(digits, exponent + 9, *kibi);
    quantity.notation_ = Notation::kBinary;
  } else {
    const auto power = parse_integer(suffix.substr(suffix.find('+') == 1 ? 2 : 1));
    if (lower_case(suffix).front() != 'e' || !power || *power < INT32_MIN || *power > INT32_MAX) return std::nullopt;
    quantity.nanos_ = scale(digits, exponent + 9 + *power, 0);
    quantity.notation_ = Notation::kExponent;
  }
  if (negative) quantity.nanos_ = -quantity.nanos_;
  return quantity;
}

std::int64_t Quantity::units() const { return static_cast<std::int64_t>(divide_up(nanos_, kNanosPerUnit)); }

std::int64_t Quantity::millis() const {
  return static_cast<std::int64_t>(std::clamp<Wide>(divide_up(nanos_, kNanosPerUnit / 1000), INT64_MIN, INT64_MAX));
}

bool Quantity::whole() const { return nanos_ % kNanosPerUnit == 0; }

std::string Quantity::canonical() const {
  if (nanos_ == 0) return "0";
  const std::string sign = negative() ? "-" : "";
  Wide amount = negative() ? -nanos_ : nanos_;
  std::size_t step = 0;
  if (notation_ == Notation::kBinary && whole() && amount >= 1024 * kNanosPerUnit) {
    for (amount /= kNanosPerUnit; amount % 1024 == 0; ++step) amount /= 1024;
    return sign + to_decimal(amount) + std::string{kBinarySuffixes.at(step)};
  }
  for (; amount % 1000 == 0; ++step) amount /= 1000;
  const int power = 3 * static_cast<int>(step) - 9;
  if (notation_ == Notation::kExponent && power != 0) return sign + to_decimal(amount) + "e" + std::to_string(power);
  return sign + to_decimal(amount) + std::string{kDecimalSuffixes.at(step)};
}

}  // namespace podkeeper::manifests
