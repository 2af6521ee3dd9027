#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace podkeeper::manifests {

// The bit of a capability such as NET_ADMIN, in either case and with or without CAP_; every bit for ALL.
std::optional<std::uint64_t> capability_mask(std::string_view name);
// In the order of their numbers.
std::vector<std::string_view> capability_names();

}  // namespace podkeeper::manifests
