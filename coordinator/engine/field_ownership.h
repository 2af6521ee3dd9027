// Server-side apply: what an object and its owners become when a manager applies a configuration.
#pragma once

#include "coordinator/engine/managed_fields.h"

namespace podkeeper::coordinator {

struct ApplyMode {
  bool force = false;
  // For podkeeper's own manifests. At its first apply, the manager takes over what the last-applied annotation lists. A
  // field displaces those that it excludes, whoever owns them. A list may repeat a key, as it may anywhere but in a
  // server-side apply.
  bool is_manifest = false;
};

struct Merged {
  json::value document;  // Yet to be admitted.
  ManagedFields owners;
};

// `live` is null for a new object. Fails with 409 if the configuration would change what another manager owns.
ApiResult<Merged> merge_applied(const StoredObject* live, json::value configuration, const FieldManager& manager,
                                ApplyMode mode, WallTime now);

// An object that has no owners yet, without its last-applied annotation, and with the manager owning what that listed.
Merged with_last_applied_as_owner(const StoredObject& object, const FieldManager& manager);

}  // namespace podkeeper::coordinator
