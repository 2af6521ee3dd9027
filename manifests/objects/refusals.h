#pragma once

#include "manifests/objects/manifest_file.h"

namespace podkeeper::manifests {

// An upgrade must start no pod that an earlier release refused for a field. `known` is the pod as it was stored, and
// `checked` the same as it is read today. This adds to it the refusals that it lacks, and returns those. `remedy` says
// what lifts them.
Diagnostics keep_refusals(const Object& known, Object& checked, std::string_view remedy);

}  // namespace podkeeper::manifests
