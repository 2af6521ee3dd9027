// A cluster as a file: a line of JSON that says what it is, a line for each object, and one with a digest of all those.
#pragma once

#include "coordinator/store/database.h"

namespace podkeeper::coordinator {

std::string backup_text(std::int64_t revision, const std::vector<const json::value*>& documents, WallTime now);
std::string backup_text(std::int64_t revision, const std::map<ObjectKey, StoredObjectPtr>& objects, WallTime now);

// A new backup may take the place of an earlier one or of an empty file, and of nothing else.
Result<void> check_replaceable(const Path& path);

struct Backup {
  Snapshot snapshot;
  std::string time;
};

// Refuses what is not a whole backup. A file of another kind is not read beyond its beginning.
Result<Backup> read_backup(const Path& path);

// Prepares a backup to be stored. The cluster may have moved on since, in ways that only its nodes know of.
Snapshot for_restoring(Snapshot snapshot);

}  // namespace podkeeper::coordinator
