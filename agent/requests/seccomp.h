#pragma once

#include "base/json.h"

namespace podkeeper::agent {

// It comes with skopeo, and is Podman's too.
inline constexpr const char* kSeccompProfile = "/usr/share/containers/seccomp.json";

// From a profile, whose rules depend on the processor and the container's capabilities, to what crun takes.
Result<json::value> seccomp_filter(std::string_view profile, const std::vector<std::string>& capabilities);

}  // namespace podkeeper::agent
