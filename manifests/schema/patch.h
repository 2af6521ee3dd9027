// The three ways to say how a document is to change.
#pragma once

#include "base/json.h"

namespace podkeeper::manifests {

// RFC 7386: maps merge, null removes, and anything else replaces.
json::value merge_patch(json::value target, JsonView patch);

// The same with Kubernetes' directives, and with lists merged where the schema of `type` says so.
Result<json::value> strategic_patch(json::value target, JsonView patch, std::string_view type);

// RFC 6902: a list of operations.
Result<json::value> json_patch(json::value target, JsonView operations);

}  // namespace podkeeper::manifests
