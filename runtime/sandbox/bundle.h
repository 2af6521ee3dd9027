#pragma once

#include "base/os/files.h"
#include "runtime/protocol/sandbox_spec.h"

namespace podkeeper::runtime {

inline constexpr const char* kBundleCrun = "crun";
inline constexpr const char* kBundleReaper = "reaper";

// Lays out an OCI bundle on the spec's scratch folder, in the mount namespace that this process is in: the overlay of
// its image, and its volumes. The rest is in memory, since its configuration may hold secrets. Returns the lock that
// keeps the image from being removed.
Result<UniqueFd> lay_out_bundle(const SandboxSpec& spec);

}  // namespace podkeeper::runtime
