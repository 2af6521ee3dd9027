#pragma once

#include "runtime/process/tool.h"

namespace podkeeper::runtime {

// Copies a tar file without the kinds of entry that containerd takes and umoci 0.4 refuses. A PAX global header, as
// from `git archive`, is left out; a GNU sparse file and a contiguous file become regular ones. Returns the copy's
// digest.
Result<std::string> simplify_tar(const Path& source, const Path& target, const Supervisor& supervise);

}  // namespace podkeeper::runtime
