#pragma once

#include "api/http/http_server.h"
#include "coordinator/node_link/endpoint_removals.h"
#include "coordinator/store/store.h"

namespace podkeeper::coordinator {

// The streams on which the nodes learn of their pods, one for each.
class NodeStreams {
 public:
  NodeStreams(const Registry& registry, Store& store, std::string token_key)
      : registry_{registry}, store_{store}, token_key_{std::move(token_key)} {}

  void open(const std::string& node, bool takes_tokens, const api::ExchangePtr& exchange);
  void notice(const Change& change);
  // Returns whether the list has changed.
  bool announce(std::vector<std::string> coordinators);
  // Sends what is new, once it is durable.
  void publish(bool controllers_are_settled);
  std::optional<Instant> next_wake() const;
  bool is_open(const std::string& node) const { return streams_.contains(node); }
  ApiResult<void> take_report(const std::string& node, const api::NodeReport& report);
  void send_call(const std::string& node, const api::Call& call);

 private:
  struct OpenStream {
    api::ExchangePtr exchange;
    AssignmentStream assignments;
    std::size_t allowed_backlog = 0;
    bool knows_coordinators = false;
  };

  void close(const std::string& node);

  const Registry& registry_;
  Store& store_;
  std::string token_key_;
  std::map<std::string, OpenStream> streams_;
  EndpointRemovals endpoint_removals_;
  std::vector<std::string> coordinators_;
};

}  // namespace podkeeper::coordinator
