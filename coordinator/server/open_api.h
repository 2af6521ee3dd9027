#pragma once

#include "base/json.h"

namespace podkeeper::coordinator {

// /openapi/v3, or the page of a group under it. It is as much as `kubectl explain` reads, and shows kubectl that the
// server checks fields itself.
std::optional<json::value> open_api_page(std::string_view path);

}  // namespace podkeeper::coordinator
