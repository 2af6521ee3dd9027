// The helper process that an agent starts for a task on volumes or images. It reads the task from its standard input,
// and prints TaskReports, one a line.
#pragma once

#include "agent/pod/image_query.h"
#include "agent/settings/settings.h"
#include "agent/settings/state_dir.h"
#include "api/node/tasks.h"
#include "runtime/volumes/room.h"
#include "runtime/volumes/scratch_copy.h"

namespace podkeeper::cli {

// Those that the running agent was started with.
agent::Settings settings_in_force(const agent::StateDir& state);

struct VolumeTask {
  agent::StateDir state;
  agent::Settings settings;
  std::string node;
  api::Task task;
  std::vector<agent::ImageQuery> images;
  UniqueFd lock;  // The job's. Programs that write get it too, so that the next task waits for the last of them.
  api::TaskReport report;
  Instant reported_at;

  Result<Path> path_of(const api::VolumeFolder& folder) const;
  // The same for a folder that is to be read. It is empty if the folder has never been made, and an error if the files
  // may be on a disk that is not mounted.
  Result<Path> source_of(const api::VolumeFolder& folder) const;
  // The same for a folder that is to be replaced. Its parent is made.
  Result<Path> target_of(const api::VolumeFolder& folder) const;
  Path scratch_in(const Path& parent) const { return parent / (std::string{api::kScratchPrefix} + task.job); }
  runtime::Room room_in(const Path& folder) const;
  // Prints the report, unless it has just done so.
  void show_progress(std::int64_t bytes, std::int64_t total);
};

// In volume_transfer.cpp.
Result<void> send_folders(VolumeTask& work);
Result<void> receive_folders(VolumeTask& work);

// In volume_backup.cpp.
Result<void> back_up_folders(VolumeTask& work);
Result<void> back_up_cluster(VolumeTask& work);
Result<void> fetch_snapshot(VolumeTask& work);
Result<void> forget_snapshots(VolumeTask& work);

// The answers to api::kFoldersCall and api::kSnapshotsCall.
std::vector<api::FolderSize> measure_folders(const agent::StateDir& state, const std::vector<std::string>& own_paths);
api::Snapshots list_snapshots_here(const agent::StateDir& state);

}  // namespace podkeeper::cli
