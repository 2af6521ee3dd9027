// Formats a pod's status, and manifest errors.
#pragma once

#include "agent/control/control.h"
#include "cli/output/terminal.h"

namespace podkeeper::cli {

// kubectl's STATUS column.
Cell status_cell(const agent::PodListing& pod);

std::string format_problems(const std::vector<agent::FileProblem>& problems);
// With a heading; empty if there are none.
std::string file_errors(const agent::NodeStatus& node, Colour heading);

}  // namespace podkeeper::cli
