// Draws the cluster's status, and a roll's plan and timeline, as text.
#pragma once

#include "api/maintenance/status.h"

namespace podkeeper::cli {

std::string draw_status(const api::ClusterStatus& status);
// A line for each of the node's pods, and for each Service and budget that would suffer.
std::string draw_impact(const api::RebootImpact& impact);
std::string draw_roll(const api::Roll& roll);

}  // namespace podkeeper::cli
