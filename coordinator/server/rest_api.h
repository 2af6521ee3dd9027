#pragma once

#include "coordinator/engine/writer.h"
#include "coordinator/server/filter.h"

namespace podkeeper::coordinator {

// Kubernetes' verbs, which are the same for every kind: all but list and watch, and the subresources log and exec.
ApiResult<api::Response> serve_object(Writer& writer, const RequestInfo& target, const api::Request& request);

// JSON, YAML or protobuf; null if there is none.
ApiResult<json::value> read_body(const api::Request& request);

api::Response with_warnings(api::Response response, const Diagnostics& warnings);

}  // namespace podkeeper::coordinator
