#pragma once

#include "api/http/http_client.h"
#include "api/node/node_protocol.h"

namespace podkeeper::testing {

// It reports every pod that it is given as running, with as full a status as a real agent's, and renews as one does.
class SimulatedAgent {
 public:
  // `on_pods` is told how many have been assigned, and how many more the coordinator knows to be running.
  SimulatedAgent(EventLoop& loop, const api::Endpoint& endpoint, std::string name,
                 std::function<void(std::size_t assigned, std::size_t running)> on_pods);

 private:
  void send();

  std::string name_;
  std::function<void(std::size_t, std::size_t)> on_pods_;
  api::HttpClient feed_;
  api::HttpClient requests_;
  Timer renewal_;
  api::NodeReport report_;
  bool is_busy_ = false;
};

}  // namespace podkeeper::testing
