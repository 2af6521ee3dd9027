// `get` for every kind but pods, and what the two share.
#pragma once

#include "cli/clients/coordinator_client.h"
#include "cli/commands/commands.h"

namespace podkeeper::cli {

// As documents they go into `gathered`, if that is given.
Outcome get_objects(const Arguments& arguments, const Selection& selection, json::array* gathered,
                    bool is_one_of_several);

void print_document(const json::value& document, const Arguments& arguments);
bool has_headed_table(const Arguments& arguments);
// Beside a table it is part of the answer. Beside a document, which it would break, it goes to standard error.
void print_section(const std::string& section, bool with_table);
void print_none_found(const manifests::Kind& kind, const Arguments& arguments);

}  // namespace podkeeper::cli
