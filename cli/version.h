#pragma once

namespace podkeeper::cli {

// Such as "podkeeper 0.2.0 (commit 1f7b855c01d3)". version.cmake writes its definition at each build.
extern const char* const kVersion;

}  // namespace podkeeper::cli
