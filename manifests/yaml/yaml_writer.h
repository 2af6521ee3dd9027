#pragma once

#include <string>

#include "base/json.h"

namespace podkeeper::manifests {

// Reads back as the same value.
std::string to_yaml(JsonView value);

}  // namespace podkeeper::manifests
