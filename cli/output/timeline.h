// Draws a shutdown's plan or report as text.
#pragma once

#include <string>

#include "shutdown/report.h"

namespace podkeeper::cli {

std::string draw_plan(const shutdown::Plan& plan);
std::string draw_report(const shutdown::Report& report);

}  // namespace podkeeper::cli
