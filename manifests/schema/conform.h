#pragma once

#include "manifests/schema/field.h"
#include "manifests/schema/schema.h"

namespace podkeeper::manifests {

// Checks a value against a type of the schema and returns it in normal form: defaults filled in, quantities spelt
// canonically, and whatever is null, empty or in error left out. Two spellings of one meaning compare equal.
json::value conform(const Field& field, const Schema& schema, std::string_view type);

// Removes the fields that Kubernetes' schema does not have, and returns a finding of that severity for each.
Diagnostics take_unknown_fields(json::value& document, std::string_view type, Severity severity);

// Who is to act on an object.
enum class Venue : std::uint8_t { kNode, kCoordinator };

// Reports each field of a conformed value that is valid but not acted on.
void report_unsupported(const Field& field, const Schema& schema, std::string_view type, Venue venue = Venue::kNode);

}  // namespace podkeeper::manifests
