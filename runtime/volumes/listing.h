// Finds the files that may have changed between two copies of a folder that is in use.
//
// rsync looks at sizes and mtimes, which a program can set back, and which a write to a dirty mmap page leaves alone.
// So a file counts as unchanged only if it has the inode and the ctime that it had before the first copy. The file
// system is synced between that listing and the copy, after which the next write to any page stamps its file.
#pragma once

#include "base/os/files.h"

namespace podkeeper::runtime {

struct ListedFile {
  std::string path;
  std::int64_t version = 0;  // A hash of its path, inode and ctime.
  bool is_settled = false;   // Its ctime is old enough for another write to give it another.

  bool operator==(const ListedFile& other) const { return version == other.version; }

  static void fields(auto& self, auto visit) {
    visit("path", self.path);
    visit("version", self.version);
    visit("isSettled", self.is_settled);
  }
};

struct Listing {
  std::vector<ListedFile> files;  // The regular ones. rsync compares all else in full.
  std::int64_t bytes = 0;         // On the disk.
  std::int64_t inodes = 0;
  bool has_holes = false;

  static void fields(auto& self, auto visit) {
    visit("files", self.files);
    visit("bytes", self.bytes);
    visit("inodes", self.inodes);
    visit("hasHoles", self.has_holes);
  }
};

// Follows no link below the folder. What vanishes meanwhile is left out.
Result<Listing> list_files(const Path& folder);
Result<void> sync_file_system(const Path& folder);

}  // namespace podkeeper::runtime
