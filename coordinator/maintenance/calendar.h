// Starts what backupSchedule and rebootWindow ask for, and keeps the outcome of each backup.
#pragma once

#include "coordinator/model/maintenance.h"

namespace podkeeper::coordinator {

// A backup that has not succeeded so long after it was due counts as missed, unless it is still at work.
inline constexpr Duration kBackupLateness = 10min;

// The plan stores the Calendar, if the settings need one and there is none.
void provide_calendar(const ClusterView& view, Plan& plan);
// For a job that has just ended: an event, and for a backup its BackupRecord.
void record_outcome(const api::VolumeJob& job, const ClusterView& view, Plan& plan);
// The BackupRecords that a job writes.
std::vector<std::string> backup_subjects_of(const api::VolumeJob& job);

}  // namespace podkeeper::coordinator
