#pragma once

#include "coordinator/model/request_info.h"
#include "coordinator/node_link/node_streams.h"

namespace podkeeper::coordinator {

// Relays logs, exec, attach and port-forward to a pod's node, and fetches what only a node knows. The node is asked to
// call back, and so needs no open port.
class Calls {
 public:
  using Fetched = std::function<void(Result<std::string>)>;
  struct Limits {
    Duration time;
    std::size_t bytes;
  };

  Calls(EventLoop& loop, const Cluster& cluster, NodeStreams& streams)
      : loop_{loop}, cluster_{cluster}, streams_{streams} {}

  ApiResult<void> start(const RequestInfo& target, const api::Request& request, const api::ExchangePtr& client);
  // Unless this fails, `done` later gets all that the node sends for the request. An error calls the node "it".
  Result<void> fetch(const std::string& node, api::Request asked, Limits limits, Fetched done);
  ApiResult<void> accept_callback(const std::string& node, std::string id, const api::ExchangePtr& from_node);

 private:
  struct Relay {
    std::string node;
    api::ExchangePtr client;
    std::string subresource;
    std::optional<Result<std::string>> protocol;  // Absent for logs over plain HTTP.
    std::string websocket_key;
    std::optional<Timer> timeout;
    std::unique_ptr<api::Connection> from_node;
    std::string received;
    std::optional<api::Splice> splice;
  };

  struct Fetch {
    std::string node;
    std::size_t most_bytes = 0;
    Fetched done;
    std::optional<Timer> timeout;
    std::unique_ptr<api::Connection> from_node;
    std::string received;
  };

  ApiResult<void> receive(const std::string& id, bool knows_protocols, const api::ExchangePtr& from_node);
  void end_fetch(const std::string& id, Result<std::string> outcome);
  void relay_logs(const std::string& id, Relay& relay);
  void relay_upgraded(const std::string& id, Relay& relay);
  void give_up(const std::string& id);
  void refuse(const std::string& id, const ApiError& error);

  EventLoop& loop_;
  const Cluster& cluster_;
  NodeStreams& streams_;
  std::map<std::string, Relay> relays_;
  std::map<std::string, Fetch> fetches_;
};

}  // namespace podkeeper::coordinator
