#include "agent/settings/maintenance_settings.h"

#include "manifests/values/cron_schedule.h"

namespace podkeeper::agent {
namespace {

using manifests::Field;

Path read_absolute_path(const Field& field) {
  if (!field.text().empty() && !field.text().starts_with('/')) field.error("must be an absolute path");
  return field.text();
}

RepositorySettings read_repository(const Field& location, const Field& password_file) {
  const std::string_view text = location.text();
  if (!text.empty() && !text.starts_with('/') && text.find(':') == std::string_view::npos)
    location.error("must be an absolute path, or a remote repository like s3:https://example.com/bucket");
  if (!text.empty() && password_file.text().empty())
    location.error("needs " + std::string{password_file.key()} + " too");
  return {std::string{text}, read_absolute_path(password_file)};
}

std::vector<api::KeepRule> read_keep_rules(const Field& keep) {
  std::vector<api::KeepRule> rules;
  for (const Field& count : keep.children()) {
    count.require_range(0, INT32_MAX);
    if (count.integer() > 0) rules.push_back({std::string{count.key()}, count.integer().value_or(0)});
  }
  if (rules.empty()) keep.error("must keep some snapshots, like {daily: 7, weekly: 4}");
  return rules;
}

}  // namespace

MaintenanceSettings read_maintenance_settings(const Field& root) {
  MaintenanceSettings settings{
      .reboot_command = root["rebootCommand"].strings(),
      .volumes = read_repository(root["backupRepository"], root["backupPasswordFile"]),
      .cluster = read_repository(root["clusterBackupRepository"], root["clusterBackupPasswordFile"]),
      .backup_environment_file = read_absolute_path(root["backupEnvironmentFile"]),
      .backup_schedule = root["backupSchedule"].string()};
  if (root["rebootCommand"] && (settings.reboot_command.empty() || settings.reboot_command.front().empty()))
    root["rebootCommand"].error("must be a program and its arguments, like [/usr/bin/systemctl, kexec]");
  if (const Field text = root["rebootWindow"]; !text.text().empty()) {
    const auto window = manifests::TimeWindow::parse(text.text());
    window ? void(settings.reboot_window = *window)
           : text.error(text.quoted(text.text()) + " " + window.error().message);
  }
  if (const Field text = root["backupSchedule"]; !text.text().empty()) {
    if (const auto schedule = manifests::CronSchedule::parse(text.text()); !schedule)
      text.error(schedule.error().message);
  }
  if (root["backupKeep"]) settings.backup_keep = read_keep_rules(root["backupKeep"]);
  const RepositorySettings& cluster = settings.cluster;
  if (!cluster.location.empty() &&
      (cluster.location == settings.volumes.location || cluster.password_file == settings.volumes.password_file))
    root["clusterBackupRepository"].error(
        "needs a repository and a password of its own: it holds the cluster's key, which no node may read");
  return settings;
}

}  // namespace podkeeper::agent
