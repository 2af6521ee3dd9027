#pragma once

#include <functional>
#include <memory>

#include "coordinator/model/cluster.h"

namespace podkeeper::coordinator {

// Where the cluster is kept. Its methods block, and are called from one thread at a time.
class Database {
 public:
  virtual ~Database() = default;

  // With other coordinators, one of which may have taken over.
  virtual bool is_shared() const { return false; }

  // Comes before the first commit.
  virtual Result<Snapshot> load() = 0;
  // Compare and swap: writes the changes durably if it is at the revision before the first, and else none. Only a
  // shared one may fail with some of the first written; and it takes no changes as the question whether this is still
  // its writer.
  virtual Result<void> commit(const std::vector<Change>& changes) = 0;
  // Unless it fails, it is then this cluster. With kStoreNotEmpty, it holds one already and is unchanged.
  virtual Result<void> fill(const Snapshot& snapshot) = 0;
};

// Whether a store may be served. It gets the authority's document, which an empty store lacks.
using StoreCheck = std::function<Result<void>(JsonView authority, std::int64_t revision)>;

// Makes it if there is none. Fails, having changed nothing, if it is another program's or a later release's, or if the
// check does.
Result<std::shared_ptr<Database>> open_sqlite(const Path& path, const StoreCheck& check = nullptr);

}  // namespace podkeeper::coordinator
