// The steps of server-side apply that depend on the schema, which says how each list and map is divided among owners.
// They check no types: a value of the wrong type counts as one field, and is refused when the result is conformed.
#pragma once

#include "manifests/schema/field_set.h"

namespace podkeeper::manifests {

// The fields that a configuration has an opinion on.
FieldSet fields_set_by(JsonView configuration, std::string_view type);

// The path of the first item whose key an earlier item of its list has too; or nothing.
std::string first_repeated_item(JsonView configuration, std::string_view type);

struct FieldChanges {
  FieldSet set;  // Added or modified.
  FieldSet removed;
};
FieldChanges changes_between(JsonView before, JsonView after, std::string_view type);

// The maps and lists of the object that Kubernetes has even in an empty one, emptied. Its creator does not own those.
json::value skeleton_of(JsonView object, std::string_view type);

// The configuration's items come in its order, and the others keep their places among them. Items that share a key, as
// a container's variables may, count as one that is replaced whole.
json::value merge_configuration(JsonView live, JsonView configuration, std::string_view type);

// Removes what the applier had set before, unless it is still owned. A list's item goes whole.
void remove_unowned(json::value& object, const FieldSet& applied_before, const FieldSet& owned, std::string_view type);
// Removes what may not stand beside the configuration's fields: a variable's valueFrom beside its value, a probe's
// other handler, a volume's other source.
void remove_excluded(json::value& object, JsonView configuration, std::string_view type);
// Removes each list that has lost its last item, and each map that has lost its last field unless it is to be kept. A
// map that this in turn empties stays.
void remove_emptied_maps(json::value& object, const FieldSet& removed, const FieldSet& kept, std::string_view type);

}  // namespace podkeeper::manifests
