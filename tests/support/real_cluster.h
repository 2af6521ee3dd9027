#pragma once

#include <map>

#include "api/http/http_client.h"
#include "tests/support/real_node.h"

namespace podkeeper::testing {

Result<api::Response> request_at(const api::Endpoint& endpoint, const api::Request& request, Duration timeout);

// A real coordinator on the node "a", and any other nodes joined to it over TLS.
class RealCluster {
 public:
  explicit RealCluster(std::string settings = "", const Path& parent = std::filesystem::temp_directory_path());

  RealNode& operator[](const std::string& name);
  RealNode& first() { return (*this)["a"]; }

  // Returns once it answers.
  void start_coordinator();
  void kill_coordinator();
  Process& coordinator() { return coordinator_.value(); }
  // Returns once the node is Ready.
  void start_node(const std::string& name);
  std::string token(Argv flags = {});
  std::string logs();

  // On the socket of that machine's coordinator.
  Result<api::Response> send(const api::Request& request, const std::string& machine = "a");
  json::value get(const std::string& path) { return must(api::document_of(send({.path = path}))); }
  void apply(const std::string& yaml);

  // Its puppet writes to the first node's journal, by the pod's name.
  PodBuilder pod(const std::string& name, Argv options = {});
  Journal journal() { return first().journal(); }
  Path shared_root() const { return shared_.path(); }

 private:
  std::string settings_;
  Path parent_;
  TempDir shared_;
  std::map<std::string, RealNode> nodes_;
  std::optional<Process> coordinator_;
};

}  // namespace podkeeper::testing
