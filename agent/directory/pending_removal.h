#pragma once

#include "base/time.h"
#include "manifests/objects/manifest_file.h"

namespace podkeeper::agent {

// An object that no file declares any more, and that has not been removed yet.
struct PendingRemoval {
  manifests::ObjectKey object;
  std::string file;
  std::optional<Duration> time_left;  // None while it is not known whether a file declares it.
  std::string broken_file;            // One that may.
  std::string successor;              // Another file that defines it differently.

  // "db.yaml no longer declares it; it goes in 8s"
  std::string explanation() const;

  static void fields(auto& self, auto visit) {
    visit("object", self.object);
    visit("file", self.file);
    visit("timeLeft", self.time_left);
    visit("brokenFile", self.broken_file);
    visit("successor", self.successor);
  }
};

}  // namespace podkeeper::agent
