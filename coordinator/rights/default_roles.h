// view, edit, admin and cluster-admin, and the roles that the first three gather their rules from.
#pragma once

#include "base/json.h"

namespace podkeeper::coordinator {

const std::vector<json::value>& default_roles();
// Absent if the ClusterRole is not built in.
JsonView default_role(std::string_view name);

}  // namespace podkeeper::coordinator
