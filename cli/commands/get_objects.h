// `get` for every kind but pods, and what the two share.
#pragma once

#include "cli/clients/coordinator_client.h"
#include "cli/commands/commands.h"

namespace podkeeper::cli {

// Prints the objects, or adds them to `list_items` if that is given.
Outcome get_objects(const Arguments& arguments, const Selection& selection, json::array* list_items,
                    bool is_one_of_several);

void print_document(const json::value& document, const Arguments& arguments);
bool has_headed_table(const Arguments& arguments);
// Prints after a table, or to standard error if it would break JSON or YAML output.
void print_section(const std::string& section, bool with_table);
void print_none_found(const manifests::Kind& kind, const Arguments& arguments);

}  // namespace podkeeper::cli
