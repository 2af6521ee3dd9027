#pragma once

#include "base/os/files.h"

namespace podkeeper::runtime {

inline constexpr std::size_t kWireGuardKeySize = 32;

// Each half is kWireGuardKeySize raw bytes.
struct WireGuardKey {
  std::string node_name;
  std::string private_half;
  std::string public_half;

  // The key in the file, or a new one if that is missing, damaged or another node's, as on a copy of a disk image. A
  // new key serves even if the disk is too full to store it, since the other nodes learn whichever key is in use.
  static Result<WireGuardKey> load_or_make(const Path& file, const std::string& node_name);
};

}  // namespace podkeeper::runtime
