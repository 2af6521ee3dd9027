// `get` for every kind but pods, and what the two share.
#pragma once

#include "cli/coordinator_client.h"

namespace podkeeper::cli {

// As documents they go into `gathered`, if that is given.
Outcome get_objects(const Arguments& arguments, const Selection& selection, json::array* gathered,
                    bool is_one_of_several);

void print_document(const json::value& document, const Arguments& arguments);
void print_none_found(const manifests::Kind& kind, const Arguments& arguments);

}  // namespace podkeeper::cli
