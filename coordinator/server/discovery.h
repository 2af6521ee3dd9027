#pragma once

#include "api/http/http.h"
#include "coordinator/model/stored_object.h"

namespace podkeeper::coordinator {

// The pages from which a client learns what is served. Nothing for any other path.
std::optional<api::Response> discovery_page(std::string_view path);

bool has_subresource(const Kind& kind, std::string_view name);

}  // namespace podkeeper::coordinator
