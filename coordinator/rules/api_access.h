// What lets a pod use the API: its ServiceAccount, the volume for its token, and the objects that every namespace has.
#pragma once

#include "coordinator/model/kind_handler.h"

namespace podkeeper::coordinator {

// The authority's, as PEM text.
std::string_view root_certificate(const Cluster& cluster);

// Makes the ServiceAccount `default`, the ConfigMap with the root certificate and, in the default namespace, the
// Service `kubernetes`.
void provide_api_access(const StoredObject& ns, const Cluster& cluster, Plan& plan);
// Whether the object is one of those.
bool is_provided_for_api_access(const ObjectKey& key);
// The slices of the Service `kubernetes`, without their metadata: one for each port that a coordinator has.
std::vector<json::object> api_endpoints(const std::vector<std::string>& coordinators);

// Gives a new pod its account, that account's imagePullSecrets, and the volume. In an update they stay.
void admit_api_access(const Admission& pod);
// For a node that takes no tokens.
json::value without_api_access(json::value pod);

}  // namespace podkeeper::coordinator
