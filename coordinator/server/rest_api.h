#pragma once

#include "coordinator/engine/registry.h"
#include "coordinator/server/filter.h"

namespace podkeeper::coordinator {

// Kubernetes' verbs, the same for every kind; all but watching, logs and exec.
ApiResult<api::Response> serve_object(Registry& registry, const Target& target, const api::Request& request);

// JSON, YAML or protobuf; null if there is none.
ApiResult<json::value> read_body(const api::Request& request);

api::Response with_warnings(api::Response response, const manifests::Diagnostics& warnings);

}  // namespace podkeeper::coordinator
