// The checks that every write passes: those that all kinds share, and the hooks of the kind's handler.
#pragma once

#include "coordinator/model/api_error.h"
#include "coordinator/model/plan.h"
#include "coordinator/model/request_info.h"

namespace podkeeper::coordinator {

// The document as it is to be stored, with its warnings. For a new object `old` is null, and `new_uid` is to be its
// uid.
ApiResult<manifests::Object> admit(json::value written, const Kind& kind, const StoredObject* old, const User& user,
                                   const ClusterView& view, std::string_view new_uid = "");
// The old document, with the status of `written`.
ApiResult<json::value> admit_status(JsonView written, const StoredObject& old);
ApiResult<void> admit_deletion(const StoredObject& object, const Cluster& cluster);

// Drops the warnings that `document` gives by itself.
Diagnostics warnings_beyond(const json::value& document, const Kind& kind, Diagnostics warnings);

}  // namespace podkeeper::coordinator
