#pragma once

#include "api/net/etcd_settings.h"
#include "cli/commands/commands.h"

namespace podkeeper::cli {

// The backup comes from a coordinator if one answers and no --etcd is given, and else straight from the store.
Outcome write_backup(const Arguments& arguments, const api::EtcdSettings& etcd, const Path& file);
Outcome restore_backup(const Arguments& arguments, const api::EtcdSettings& etcd, const Path& file);

}  // namespace podkeeper::cli
