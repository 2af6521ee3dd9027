// The manifests that a command line names.
#pragma once

#include "manifests/objects/manifest_file.h"

namespace podkeeper::cli {

// The manifests in a directory, or else the operand itself. A directory that has none is an error.
Result<std::vector<std::string>> manifest_names(const std::string& operand, bool is_recursive);
// `name` may be a pipe, or - for standard input.
manifests::ManifestFile read_manifests(const std::string& name, const manifests::Reading& reading);

}  // namespace podkeeper::cli
