// Non-blocking stream sockets, at paths of any length.
#pragma once

#include "base/os/files.h"

namespace podkeeper {

// Replaces a socket that was left behind. Only the owner may connect.
Result<UniqueFd> listen_unix(const Path& path);
Result<UniqueFd> connect_unix(const Path& path);
bool is_listening(int socket);
// Empty when nobody is waiting.
UniqueFd accept_connection(int listener);

}  // namespace podkeeper
