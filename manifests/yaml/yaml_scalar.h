#pragma once

#include <string_view>

#include "base/json.h"

namespace podkeeper::manifests {

// What an unquoted scalar means to Kubernetes, which follows YAML 1.1: `yes` is true, and 0644 is 420.
json::value resolve_plain_scalar(std::string_view text);

}  // namespace podkeeper::manifests
