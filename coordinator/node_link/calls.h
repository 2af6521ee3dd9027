#pragma once

#include "coordinator/model/request_info.h"
#include "coordinator/node_link/node_streams.h"

namespace podkeeper::coordinator {

// Relays `logs` and `exec` to a pod's node. The node is asked to call back, and so needs no open port.
class Calls {
 public:
  Calls(EventLoop& loop, const Cluster& cluster, NodeStreams& streams)
      : loop_{loop}, cluster_{cluster}, streams_{streams} {}

  ApiResult<void> start(const RequestInfo& target, api::Request request, const api::ExchangePtr& client);
  ApiResult<void> accept_callback(const std::string& node, const std::string& id, const api::ExchangePtr& from_node);

 private:
  struct Relay {
    std::string node;
    api::ExchangePtr client;
    std::string handshake;  // For the node to answer, if it is an exec.
    std::optional<Timer> timeout;
    std::unique_ptr<api::Connection> from_node;
    std::string received;
    std::optional<api::Splice> splice;
  };

  void relay_logs(const std::string& id, Relay& relay);
  void relay_exec(const std::string& id, Relay& relay);
  void give_up(const std::string& id);

  EventLoop& loop_;
  const Cluster& cluster_;
  NodeStreams& streams_;
  std::map<std::string, Relay> relays_;
};

}  // namespace podkeeper::coordinator
