// Keeps secrets out of messages about input. A typo in YAML can move a value anywhere: without the space after its
// colon it becomes part of a key, and with too much indentation it continues the value on the line above.
#pragma once

#include <string>
#include <string_view>

#include "base/os/files.h"

namespace podkeeper::manifests {

// Whether it has only the characters of a field's name or a Secret's key.
bool is_plain_key(std::string_view key);
// "password:VALUE" becomes "password:...".
std::string key_without_value(std::string_view key);
// "Opaque password:VALUE" becomes "Opaque password:...".
std::string without_next_line(std::string_view value);

bool has_join_token(std::string_view text);
std::string without_join_tokens(std::string_view text);

// Whether the file's mode, and that of every folder above it, lets any user of this machine read it.
bool is_readable_by_all(const Path& file);
// For the log, about such a file that holds a secret.
inline std::string exposure_warning(const Path& file) {
  return file.native() + " holds a secret, and is readable by other users; run chmod 600 on it";
}

}  // namespace podkeeper::manifests
