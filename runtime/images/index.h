#pragma once

#include <functional>

#include "base/json.h"

namespace podkeeper::runtime {

// Gives the manifest or the index that has a digest.
using ReadManifest = std::function<Result<json::value>(const std::string& digest)>;

// The descriptor of this machine's image in a multi-architecture index, which may hold further indexes. skopeo 1.9
// enters none of those, and does not know that amd64/v1 is amd64.
Result<json::value> choose_from_index(JsonView index, const ReadManifest& read);

}  // namespace podkeeper::runtime
