#pragma once

#include <deque>

#include "api/kube/continue_token.h"
#include "coordinator/server/filter.h"
#include "coordinator/store/store.h"

namespace podkeeper::coordinator {

// Chooses the revision and the page that a list shows. All the pages of one list show the same revision.
class Lists {
 public:
  Lists(EventLoop& loop, const Registry& registry, Store& store)
      : registry_{registry}, store_{store}, expiry_{loop, [this] { paged_.clear(); }} {}

  // The result owns all that it reads, so it may run on another thread.
  ApiResult<std::function<api::Response()>> prepare(const Filter& filter, const api::Request& request);

 private:
  using Objects = std::shared_ptr<const std::vector<StoredObjectPtr>>;

  // The objects of a list that is being read in pages. A busy cluster's history may be over before its last page.
  struct Paged {
    ObjectKey scope;
    std::int64_t revision;
    Objects objects;
  };

  // Null if that revision is no longer known.
  Objects objects_at(const Filter& filter, std::int64_t revision) const;
  void keep(Paged list);

  const Registry& registry_;
  Store& store_;
  std::deque<Paged> paged_;
  Timer expiry_;
};

// The resourceVersion that a list or a watch names, or 0. Fails if an option that both take is invalid.
ApiResult<std::int64_t> wanted_revision(const api::Request& request);
ApiError revision_too_new(std::int64_t wanted, std::int64_t current);

}  // namespace podkeeper::coordinator
