#pragma once

#include "api/node/tasks.h"
#include "base/os/files.h"
#include "manifests/schema/field.h"
#include "manifests/values/time_window.h"

namespace podkeeper::agent {

struct RepositorySettings {
  std::string location;  // Empty if there is none.
  Path password_file;
};

struct MaintenanceSettings {
  std::vector<std::string> reboot_command;  // Empty for logind's Reboot.
  RepositorySettings volumes;
  RepositorySettings cluster;
  Path backup_environment_file;
  // These are the coordinator's.
  std::optional<manifests::TimeWindow> reboot_window;
  std::string backup_schedule;
  std::vector<api::KeepRule> backup_keep{{"daily", 7}, {"weekly", 4}};
};

MaintenanceSettings read_maintenance_settings(const manifests::Field& root);

}  // namespace podkeeper::agent
