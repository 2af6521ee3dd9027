#pragma once

#include "base/os/files.h"

namespace podkeeper::agent {

// One of our other programs: beside this one in a build tree, and under libexec when installed.
Result<Path> find_program(const std::string& name);

}  // namespace podkeeper::agent
