// Server-side apply: what an object and its owners become when a manager applies a configuration.
#pragma once

#include "coordinator/engine/managed_fields.h"

namespace podkeeper::coordinator {

struct ApplyMode {
  bool force = false;
  // For podkeeper's own manifests. The manager takes over what the last-applied annotation says was applied before it,
  // and a list may repeat a key, as it may anywhere but in a server-side apply.
  bool is_manifest = false;
};

struct Merged {
  json::value document;  // Yet to be admitted.
  ManagedFields owners;
};

// `live` is null for a new object. Fails with 409 if the configuration would change what another manager owns.
ApiResult<Merged> merge_applied(const StoredObject* live, json::value configuration, const FieldManager& manager,
                                ApplyMode mode, WallTime now);

}  // namespace podkeeper::coordinator
