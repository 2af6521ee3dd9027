// The `-o json` output of `shutdown`. Unlike the stored form, it is a stable interface.
#pragma once

#include "base/json.h"
#include "shutdown/boot_record.h"

namespace podkeeper::cli {

json::value plan_json(const shutdown::Plan& plan);
json::value report_json(const shutdown::Report& report);
json::value unclean_stop_json(const shutdown::Boot& boot);

}  // namespace podkeeper::cli
