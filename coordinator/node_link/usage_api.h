#pragma once

#include "api/node/usage.h"
#include "base/loop/worker.h"
#include "coordinator/node_link/calls.h"

namespace podkeeper::coordinator {

// Serves metrics.k8s.io. It keeps no figures: each request has the nodes that it concerns measure themselves, and
// requests that overlap share a node's measurement.
class UsageApi {
 public:
  UsageApi(EventLoop& loop, const Cluster& cluster, Calls& calls) : cluster_{cluster}, calls_{calls}, renderer_{loop} {}

  // For an authorized request whose group is api::kMetricsGroup. Unless this fails, the client is answered later.
  ApiResult<void> serve(const RequestInfo& info, const api::Request& request, const api::ExchangePtr& client);

 private:
  using Report = Result<std::shared_ptr<const std::string>>;

  // All that an answer is made from, so that another thread can make it.
  struct Survey {
    bool is_of_pods = false;
    bool is_list = false;
    std::vector<StoredObjectPtr> objects;
    std::map<std::string, Report> reports;  // By node.

    api::Response render(WallTime now) const;
  };
  struct Waiting {
    api::ExchangePtr client;
    Survey survey;
    std::set<std::string> awaited_nodes;
  };

  void take_report(const std::string& node, Result<std::string> text);
  void answer(std::int64_t id);

  const Cluster& cluster_;
  Calls& calls_;
  std::map<std::int64_t, Waiting> waiting_;
  std::int64_t last_id_ = 0;
  std::set<std::string> measuring_nodes_;
  Worker renderer_;
};

}  // namespace podkeeper::coordinator
