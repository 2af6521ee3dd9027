// A shutdown, planned or past, for programs. Unlike the stored form, these shapes are promised to users.
#pragma once

#include "base/json.h"
#include "shutdown/report.h"

namespace podkeeper::cli {

json::value plan_json(const shutdown::Plan& plan);
json::value report_json(const shutdown::Report& report);

}  // namespace podkeeper::cli
