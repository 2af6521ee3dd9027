// What crun is to make of a container, in the words of the OCI runtime specification.
#pragma once

#include "agent/requests/environment.h"
#include "runtime/protocol/shim_protocol.h"

namespace podkeeper::agent {

// `request` is complete but for this.
Result<runtime::ImageSpec> image_spec(const runtime::StartRequest& request, const runtime::Identity& identity,
                                      JsonView container, const Pod& pod, const NodeFacts& node);

}  // namespace podkeeper::agent
