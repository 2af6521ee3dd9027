// What podkeeper keeps on disk: a JSON object with a format version.
#pragma once

#include "base/files.h"
#include "base/json.h"

namespace podkeeper {

std::string state_file_text(json::value record);

// Fails with ENOENT if there is none, and with ENOTSUP if a later release wrote it in a format that we do not know.
Result<json::value> read_state_file(const Path& path);

}  // namespace podkeeper
