#pragma once

#include "coordinator/model/cluster.h"

namespace podkeeper::coordinator {

// Where the cluster is kept. Its methods block, and are called from one thread at a time.
class Database {
 public:
  virtual ~Database() = default;

  // Whether other coordinators use it too. One of them may have taken over.
  virtual bool is_shared() const { return false; }

  // Must be called before the first commit.
  virtual Result<Snapshot> load() = 0;
  // Writes the changes durably, if the database is at the revision before the first of them. Only a shared database may
  // fail after writing the first few. With no changes, it checks that this is still its writer.
  virtual Result<void> commit(const std::vector<Change>& changes) = 0;
  // Stores a whole cluster. Fails with kStoreNotEmpty, and changes nothing, if there is one already.
  virtual Result<void> fill(const Snapshot& snapshot) = 0;
};

// Whether a store may be served. It gets the authority's document, which an empty store lacks.
using StoreCheck = std::function<Result<void>(JsonView authority, std::int64_t revision)>;

// Makes the file if it is missing. Fails, and changes nothing, if it is another program's or a later release's, or if
// the check fails.
Result<std::shared_ptr<Database>> open_sqlite(const Path& path, const StoreCheck& check = nullptr);

// The refusal of a store or a backup whose format is too new.
inline Error from_later_release(const std::string& what, std::int64_t version, std::int64_t latest_known) {
  return {what + " has the format version " + std::to_string(version) +
          ", from a later release of podkeeper; this one reads up to " + std::to_string(latest_known)};
}

}  // namespace podkeeper::coordinator
