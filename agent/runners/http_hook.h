#pragma once

#include "api/http/http_probe.h"
#include "base/json.h"

namespace podkeeper::agent {

// Where the `httpGet`, `tcpSocket` or `grpc` of a container's hook or probe goes.
Result<api::Address> handler_address(JsonView container, JsonView handler, const std::string& pod_address);
Result<api::ProbeRequest> http_request_for(JsonView http_get, api::Address address, const char* user_agent);

// `hook` has an `httpGet`, its container's `ports` and the `podIP`. As in Kubernetes, any status is a success.
Result<api::Response> run_http_hook(JsonView hook);

}  // namespace podkeeper::agent
