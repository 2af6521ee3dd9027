#pragma once

#include <list>
#include <map>

#include "base/loop/acceptor.h"
#include "runtime/protocol/network_protocol.h"

namespace podkeeper::runtime {

// Answers the health checks of outside load balancers, on every address of the host.
class HealthServer {
 public:
  explicit HealthServer(EventLoop& loop) : loop_{loop} {}

  // Returns the names of the ports that another program has. While the node is not `in_order`, every check fails.
  std::vector<std::string> serve(const std::vector<HealthCheck>& checks, bool in_order);

 private:
  struct Client {
    UniqueFd socket;
    std::string request;
    std::optional<FdWatch> watch;
    std::optional<Timer> timeout;
  };

  void accept(UniqueFd socket, int port);
  // False while more of the request is to come.
  bool answer(Client& client, int port) const;

  EventLoop& loop_;
  std::map<int, HealthCheck> checks_;
  std::map<int, Acceptor> acceptors_;
  std::list<Client> clients_;
  bool is_in_order_ = false;
};

}  // namespace podkeeper::runtime
