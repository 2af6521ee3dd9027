#pragma once

#include "agent/startup.h"
#include "shutdown/report.h"

namespace podkeeper::agent {

// Runs until a signal or the mode ends it. Returns the shutdown that it ended with, if any.
Result<std::optional<shutdown::Report>> run_agent(AgentOptions options);

}  // namespace podkeeper::agent
