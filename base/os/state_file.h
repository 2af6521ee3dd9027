// What podkeeper keeps on disk: a JSON object with a format version and a checksum.
#pragma once

#include "base/json.h"
#include "base/os/files.h"

namespace podkeeper {

std::string state_file_text(json::value record);

// Fails with kNewerFormat if a later release wrote it in a format that we do not know. `name` is for errors.
Result<json::value> parse_state_file(std::string_view text, const std::string& name);
// The same; fails with ENOENT if there is none.
Result<json::value> read_state_file(const Path& path);

}  // namespace podkeeper
