// Facts about the machine and this process.
#pragma once

#include <string>

#include "base/files.h"

namespace podkeeper {

std::string boot_id();
std::string host_name();
std::string home_directory();
Path own_executable();
std::string random_uuid();
// Empty if unset.
std::string environment_variable(const char* name);

}  // namespace podkeeper
