#pragma once

#include "coordinator/server/filter.h"
#include "coordinator/server/renderer.h"
#include "coordinator/store/store.h"

namespace podkeeper::coordinator {

// The clients that follow changes.
class Watches {
 public:
  Watches(EventLoop& loop, const Registry& registry, Store& store, Renderer& renderer)
      : loop_{loop}, registry_{registry}, store_{store}, renderer_{renderer} {}

  void start(const Filter& filter, const api::Request& request, const api::ExchangePtr& exchange);
  void broadcast(const std::vector<Change>& changes);

 private:
  struct Watch {
    Filter filter;
    api::ExchangePtr exchange;
    std::size_t allowed_backlog = 0;
    std::optional<Timer> timeout;
  };

  struct Ending {
    std::optional<std::int64_t> seconds;
    bool has_bookmark = false;
  };

  void open(const Filter& filter, const api::ExchangePtr& exchange, const std::string& opening, std::int64_t after,
            Ending ending);

  EventLoop& loop_;
  const Registry& registry_;
  Store& store_;
  Renderer& renderer_;
  std::list<Watch> watches_;
};

}  // namespace podkeeper::coordinator
