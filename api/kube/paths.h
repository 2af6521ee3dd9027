#pragma once

#include "manifests/objects/manifest_file.h"

namespace podkeeper::api {

// /api/v1 or /apis/apps/v1
std::string group_path(const manifests::Kind& kind);
// Without a name it is the collection's; without a namespace, that of all namespaces.
std::string object_path(const manifests::ObjectKey& key);

}  // namespace podkeeper::api
