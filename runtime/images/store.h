// A node's images. Each is a folder that appears and goes by one rename, so none is ever seen in part. Any number of
// processes may use the store at once, and every call blocks.
#pragma once

#include <map>

#include "base/os/files.h"
#include "base/time.h"
#include "runtime/images/image.h"

namespace podkeeper::runtime {

// A folder for work in progress. It goes with this object or, if the process is killed, at the next sweep.
class Draft {
 public:
  Draft(Path path, UniqueFd lock) : path_{std::move(path)}, lock_{std::move(lock)} {}
  Draft(Draft&&) = default;
  ~Draft();

  const Path& path() const { return path_; }
  // A sweep spares the folder for as long as any process has this open.
  int lock() const { return lock_.get(); }

 private:
  Path path_;
  UniqueFd lock_;
};

struct StoredImage {
  std::string id;
  std::vector<std::string> names;
  std::int64_t bytes = 0;
  WallTime last_used;
  bool is_running = false;
  bool is_imported = false;  // It came from an archive, so it cannot be pulled again.
};

class ImageStore {
 public:
  explicit ImageStore(Path root) : root_{std::move(root)} {}

  // A container holds a shared lock on it, and has its files from "rootfs" in it.
  Path folder(const std::string& id) const { return root_ / id; }
  bool has(const std::string& id) const { return path_exists(folder(id)); }

  // By the text of a reference. To find it counts as a use.
  Result<std::optional<Image>> find(const std::string& name) const;
  // Those that were used longest ago come first.
  Result<std::vector<StoredImage>> list() const;

  Result<Draft> begin_draft() const;
  // Takes `unpacked`, a folder in a draft that holds its "rootfs".
  Result<void> add(const Image& image, const Path& unpacked) const;
  Result<void> mark_imported(const std::string& id) const;
  Result<void> give_names(const std::string& id, const std::vector<std::string>& names) const;
  Result<void> drop_name(const std::string& name) const;
  // Needs no free space. Fails with kInUse while a container runs on it.
  Result<void> remove(const std::string& id) const;

  bool has_drafts() const { return !list_directory(drafts()).value_or({}).empty(); }
  void sweep() const;

 private:
  using Names = std::map<std::string, std::string>;  // The id for each.

  Path drafts() const { return root_ / "drafts"; }
  Path names_file() const { return root_ / "names.json"; }
  Result<Image> read_image(const std::string& id) const;
  Result<Names> read_names() const;
  // An empty id drops the names.
  Result<void> change_names(const std::string& id, const std::vector<std::string>& names) const;

  Path root_;
};

}  // namespace podkeeper::runtime
