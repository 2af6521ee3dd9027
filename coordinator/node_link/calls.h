#pragma once

#include "coordinator/node_link/node_streams.h"
#include "coordinator/server/filter.h"

namespace podkeeper::coordinator {

// Puts `logs` and `exec` through to a pod's node. The node is asked to call back, and so needs no open port.
class Calls {
 public:
  Calls(EventLoop& loop, const Cluster& cluster, NodeFeeds& feeds) : loop_{loop}, cluster_{cluster}, feeds_{feeds} {}

  ApiResult<void> place(const Target& target, api::Request request, const std::shared_ptr<api::Exchange>& client);
  ApiResult<void> pick_up(const std::string& node, const std::string& id,
                          const std::shared_ptr<api::Exchange>& from_node);

 private:
  struct Line {
    std::string node;
    std::shared_ptr<api::Exchange> client;
    std::string handshake;  // For the node to answer, if it is an exec.
    std::optional<Timer> timeout;
    std::unique_ptr<api::Connection> from_node;
    std::string heard;
    std::optional<api::Splice> splice;
  };

  void relay_logs(const std::string& id, Line& line);
  void relay_exec(const std::string& id, Line& line);
  void give_up(const std::string& id);

  EventLoop& loop_;
  const Cluster& cluster_;
  NodeFeeds& feeds_;
  std::map<std::string, Line> lines_;
};

}  // namespace podkeeper::coordinator
