#pragma once

#include "base/json.h"
#include "manifests/schema/schema.h"

namespace podkeeper::api {

inline constexpr std::string_view kProtobuf = "application/vnd.kubernetes.protobuf";

// Turns a body from one of Go's clients into JSON, by the field numbers in the schema. Fails if a field that has no
// number there is not empty.
Result<json::value> decode_protobuf(std::string_view body,
                                    const manifests::Schema& schema = manifests::kubernetes_schema());

}  // namespace podkeeper::api
