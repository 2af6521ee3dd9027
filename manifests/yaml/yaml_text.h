#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "manifests/yaml/diagnostic.h"

namespace podkeeper::manifests {

// Turns a file's bytes into text that yaml-cpp reads correctly and in bounded time, keeping its line numbers.
std::optional<std::string> prepare_yaml_text(std::string_view bytes, Diagnostics& diagnostics);

std::string nesting_limit_message();

}  // namespace podkeeper::manifests
