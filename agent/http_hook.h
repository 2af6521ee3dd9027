#pragma once

#include "api/http_get.h"
#include "base/json.h"

namespace podkeeper::agent {

// Makes the request that a hook's `httpGet` describes. As in Kubernetes, any status is a success.
Result<api::HttpResponse> run_http_hook(JsonView http_get);

}  // namespace podkeeper::agent
