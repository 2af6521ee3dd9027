// What the server adds to an object, and the rules that need the rest of the cluster or the version before.
#pragma once

#include "coordinator/model/api_error.h"
#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

inline constexpr std::string_view kClaimProtection = "kubernetes.io/pvc-protection";
inline constexpr std::string_view kVolumeProtection = "kubernetes.io/pv-protection";
inline constexpr const char* kLeaseNamespace = "kube-node-lease";

// Those of the warnings that `document` does not give by itself.
manifests::Diagnostics warnings_beyond(const json::value& document, const manifests::Kind& kind,
                                       manifests::Diagnostics warnings);

// The document as it is to be stored, with its warnings. `old` is null for a new object.
ApiResult<manifests::Object> admit(json::value written, const manifests::Kind& kind, const StoredObject* old,
                                   const ClusterView& view);
ApiResult<json::value> admit_status(JsonView written, const StoredObject& old);
ApiResult<void> admit_deletion(const StoredObject& item, const Cluster& cluster);

// What every cluster has, and gets back if it is removed.
std::vector<json::value> built_in_objects();

}  // namespace podkeeper::coordinator
