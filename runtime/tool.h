#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace podkeeper::runtime {

// Runs a program of the system, blocks until it ends, and returns its output. If it fails, the error has its first
// line of complaint; if there is no such program, the code ENOENT.
Result<std::string> run_tool(const std::vector<std::string>& argv, std::string_view input = "");

}  // namespace podkeeper::runtime
