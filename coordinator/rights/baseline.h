#pragma once

#include "base/json.h"

namespace podkeeper::coordinator {

// The first thing in a pod, or in a template, that Kubernetes' baseline Pod Security Standard forbids; or nothing.
std::string beyond_baseline(JsonView pod);

}  // namespace podkeeper::coordinator
