#pragma once

#include "coordinator/model/kind_handler.h"

namespace podkeeper::coordinator {

std::span<const KindHandler* const> all_handlers();
// A kind that has no handler of its own gets one with no hooks.
const KindHandler& handler_for(std::string_view kind);

// An object of the class that its kind's handler names.
StoredObjectPtr make_object(json::value document, Instant now);
std::vector<json::value> built_in_objects();

}  // namespace podkeeper::coordinator
