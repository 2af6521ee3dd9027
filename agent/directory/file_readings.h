#pragma once

#include "agent/directory/catalog.h"

namespace podkeeper::agent {

struct FileReading {
  std::string name;
  std::string known_digest;
  bool gone = false;
  bool is_readable_by_all = false;
  std::string digest;                              // Empty if the file could not be read.
  std::optional<manifests::ManifestFile> content;  // Absent if nothing is to change.

  // It blocks for as long as the file system does.
  void read_from(const Path& directory);
};

// Enters files that were read together as one change: an object that has left one of them for another has moved,
// whichever comes first. `vanished` are the other files that have just disappeared.
void enter_readings(std::vector<FileReading> readings, std::set<std::string> vanished, Catalog& catalog);

}  // namespace podkeeper::agent
