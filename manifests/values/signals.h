#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace podkeeper::manifests {

// The names that `lifecycle.stopSignal` takes: SIGINT, SIGRTMIN+3.
std::optional<int> signal_number(std::string_view name);
// An image may also say INT, int or 2.
std::optional<std::string> usual_signal_name(std::string_view spelling);
// Without the real-time ones.
std::vector<std::string_view> signal_names();

}  // namespace podkeeper::manifests
