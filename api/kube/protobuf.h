#pragma once

#include "base/json.h"

namespace podkeeper::api {

inline constexpr std::string_view kProtobuf = "application/vnd.kubernetes.protobuf";

// The JSON that a body from `kubectl create` stands for. Fails on a field that it does not know, unless that is empty.
Result<json::value> decode_protobuf(std::string_view body);

}  // namespace podkeeper::api
