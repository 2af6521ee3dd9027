// Makes an object match a manifest, for `podkeeper apply` and for the manifest directory.
#pragma once

#include "coordinator/engine/writer.h"

namespace podkeeper::coordinator {

struct Applied {
  std::string outcome;  // "created", "configured" or "unchanged"
  // Only the warnings that the manifest alone does not give. Its sender has the others, with their lines.
  Diagnostics warnings;
};

// A server-side apply by the manager "podkeeper", which forces its conflicts. It leaves no last-applied annotation, by
// which `kubectl apply --prune` would take the object for its own.
ApiResult<Applied> apply_manifest(Writer& writer, json::value manifest);
// Release 0.1 did leave one. This makes that manager the owner of what it lists, and changes nothing else.
void convert_last_applied(Writer& writer);

// Each coordinator's machine has a directory.
struct DirectorySource {
  std::string node_uid;
  bool is_beside_sqlite = true;  // With one coordinator it is the same directory, even if its node was renamed.
};

// Applies the objects that have changed since they were last applied, and removes what no directory declares any more.
// Each refusal is also an event.
std::vector<api::Problem> apply_directory(Writer& writer, const DirectorySource& source,
                                          const api::Directory& directory);

// For a restore, which brings no files back: a directory may remove nothing that it has not declared again since.
void detach_from_directories(json::value& document);

}  // namespace podkeeper::coordinator
