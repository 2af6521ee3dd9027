#pragma once

#include "agent/control/control.h"
#include "agent/node/node.h"
#include "api/http/http_server.h"
#include "base/loop/worker.h"

namespace podkeeper::agent {

// Serves /metrics in Prometheus' text format.
class Metrics {
 public:
  struct Sources {
    const Node& node;
    std::function<NodeStatus()> status;
    std::function<const shutdown::Report*()> last_shutdown;
  };

  Metrics(EventLoop& loop, Sources sources) : loop_{loop}, sources_{std::move(sources)}, reader_{loop} {}

  void serve(UniqueFd listener);

 private:
  void scrape();

  EventLoop& loop_;
  Sources sources_;
  std::vector<std::shared_ptr<api::Exchange>> waiting_;  // Scrapes that overlap share one reading.
  std::list<api::HttpServer> servers_;
  Worker reader_;
};

}  // namespace podkeeper::agent
