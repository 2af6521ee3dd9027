#pragma once

#include "api/http/http_server.h"
#include "coordinator/model/api_error.h"
#include "coordinator/model/cluster.h"

namespace podkeeper::coordinator {

// Joins the two nodes of a volume's move. Each connects to the coordinator as it always does, so the stream is
// authenticated and encrypted, and no node needs an open port.
class Transfers {
 public:
  Transfers(EventLoop& loop, const Cluster& cluster) : loop_{loop}, cluster_{cluster} {}

  // `id` is that of the node's task, a dot, and the number of a folder. The node is answered once the other has come.
  ApiResult<void> accept(const std::string& node, const std::string& id, const api::ExchangePtr& exchange);

 private:
  struct WaitingEnd {
    std::string node;
    std::int64_t folder = 0;
    api::ExchangePtr exchange;
  };

  // Either node's agent may have restarted, and begun its task again after the other has finished.
  void drop_hopeless_ends();

  EventLoop& loop_;
  const Cluster& cluster_;
  std::map<std::string, WaitingEnd> waiting_;  // By task.
  std::list<std::optional<api::Splice>> splices_;
  Timer check_{loop_, [this] { drop_hopeless_ends(); }};
};

}  // namespace podkeeper::coordinator
