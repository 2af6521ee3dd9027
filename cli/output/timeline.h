// Draws a shutdown's plan or report as text.
#pragma once

#include <string>

#include "shutdown/boot_record.h"

namespace podkeeper::cli {

std::string draw_plan(const shutdown::Plan& plan);
std::string draw_report(const shutdown::Report& report);
// Of a boot that ended with no shutdown on record.
std::string draw_unclean_stop(const shutdown::Boot& boot);

}  // namespace podkeeper::cli
