#pragma once

#include <gmock/gmock.h>

#include "api/kube/paths.h"
#include "tests/simulator/simulated_cluster.h"

namespace podkeeper::testing {

// A cluster whose pods run until the test ends them.
class TaskTest : public ::testing::Test {
 protected:
  static PodBuilder task(const std::string& name = "work") { return PodBuilder{name, {"run"}}.with("image", "v1"); }

  // Oldest first.
  std::vector<std::string> running() {
    std::vector<std::string> names = cluster.names();
    std::erase_if(names, [&](const std::string& name) {
      return !cluster.registry().cluster().find<coordinator::Pod>("default", name)->is_active();
    });
    return names;
  }
  // `more` is YAML for its status.
  void end(const std::string& pod, int code = 0, const std::string& more = "") {
    cluster.set_status(pod, std::string{"{phase: "} + (code == 0 ? "Succeeded" : "Failed") +
                                ", containerStatuses: [{name: main, state: {terminated: {exitCode: " +
                                std::to_string(code) + "}}}], " + more + "}");
  }
  int evict(const std::string& pod, const std::string& options = "{}") {
    const auto answer = serve_operator(cluster.registry(),
                                       api::json_request("POST", api::object_path(key_of("pod/" + pod)) + "/eviction",
                                                         {{"deleteOptions", from_yaml(options)}}));
    cluster.look_at_everything();
    return answer ? answer->status : answer.error().code;
  }

  SimulatedCluster cluster;
};

}  // namespace podkeeper::testing
