#pragma once

#include "runtime/volumes/listing.h"

namespace podkeeper::runtime {

// One claim's copy in a job's scratch folder, which is beside the folder that the copy may come to replace:
//
//   files/NAME     the copy
//   listings/NAME  the versions of the source's settled files, from before the first pass
//   marks/NAME     "complete"; "no folder", if the source had none; or else the boot of the copy's last write
class ScratchCopy {
 public:
  ScratchCopy(Path scratch, std::string name) : scratch_{std::move(scratch)}, name_{std::move(name)} {}

  Path folder() const { return scratch_ / "files" / name_; }

  // Before a pass that writes every file.
  Result<void> begin_afresh() const;
  // Before a pass of rsync from the source that was just listed. It makes each file that may have changed look so.
  Result<void> begin_pass(const Listing& source) const;
  // Makes the copy durable.
  Result<void> complete() const;
  // Puts a complete copy in the place of `target`, which is set aside with that suffix. It may be repeated.
  Result<void> install(const Path& target, const std::string& suffix) const;
  // Undoes as much of install() as has been done. It may be repeated, and so may the install.
  Result<void> uninstall(const Path& target, const std::string& suffix) const;

 private:
  Path mark() const { return scratch_ / "marks" / name_; }
  Path listing() const { return scratch_ / "listings" / name_; }

  Path scratch_;
  std::string name_;
};

// Durably renames the folder to FOLDER.SUFFIX, if it exists.
Result<void> set_aside(const Path& folder, const std::string& suffix);

}  // namespace podkeeper::runtime
