// Hosts in network namespaces, and clients in them. Whatever fails throws.
#pragma once

#include <map>
#include <mutex>
#include <thread>

#include "tests/support/guest.h"
#include "tests/support/real_cluster.h"

namespace podkeeper::testing {

// Each has an eth0 on one switch: a, which is the test's own namespace, at 10.0.0.1; b and c at .2 and .3; and at .9,
// their router "outside", which is no node. The cluster has to listen on 10.0.0.1.
void lay_out_hosts(RealCluster& cluster);
// The same in a guest, which is itself the node at 10.0.0.1, and without c. Returns once b has joined.
void join_second_node(Guest& guest);
// The start of a command line that is to run there.
std::string on_host(const std::string& host);
// On a thread of its own, in that host's network.
void run_on_host(const std::string& host, const std::function<void()>& work);

// From this thread's network. Each wait has that limit.
Result<UniqueFd> connect_to(const std::string& address, int port, int type, Duration longest_wait = 5s);
// The body, if the status is 200.
Result<std::string> http_get(const std::string& address, int port, const std::string& path = "/");
Result<std::string> read_http_body(int socket);

// Requests without pause from each of some hosts, each on a new connection.
class Load {
 public:
  struct Source {
    std::string host;
    std::string address;
    int port;
  };

  explicit Load(const std::vector<Source>& sources);

  // Until every source has made some more.
  void await_more() const;
  // By the body of the answer.
  std::map<std::string, int> answers() const;
  std::vector<std::string> failures() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, int> answers_;
  std::vector<std::string> failures_;
  std::vector<int> counts_;
  std::vector<std::jthread> threads_;
};

}  // namespace podkeeper::testing
