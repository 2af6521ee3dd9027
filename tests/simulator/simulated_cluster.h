#pragma once

#include "coordinator/engine/control_loop.h"
#include "coordinator/node_link/node_reports.h"
#include "tests/support/pod_builder.h"

namespace podkeeper::testing {

// Of "sts/db"; "pods" gives one with no name.
manifests::ObjectKey key_of(const std::string& object);

inline constexpr const char* kSimulatedTokenKey = "the key of tokens";
// Once it is stored, namespaces get their accounts, and pods their tokens.
json::value simulated_authority();

// Answers a request about objects as the leader does, for an administrator named "operator".
coordinator::ApiResult<api::Response> serve_operator(coordinator::Registry& registry, const api::Request& request);

// The real API, controllers and scheduler on a simulated clock, with nodes that do at once as they are told.
// A pod with the image "broken" never gets ready.
class SimulatedCluster {
 public:
  explicit SimulatedCluster(const std::string& nodes = "a b c");

  // These run until nothing is left to do. The first two throw if they are refused.
  void apply(const std::string& yaml);
  void patch(const std::string& object, const std::string& merge_yaml);
  void remove(const std::string& object, const std::string& options_yaml = "{}");
  api::Response request(const std::string& method, const std::string& object, const json::value& body = nullptr);
  void advance(Duration duration);
  // As after a failed commit that had made the object.
  void take_back(const std::string& object);
  // As a new coordinator does, which remembers nothing of what was under way.
  void look_at_everything();
  void confirm_stop(const std::string& pod);
  void set_status(const std::string& pod, const std::string& status_yaml);

  // An object is named like "sts/db", and "pods" is all of them. Absent reads as "".
  std::string field(const std::string& object, const std::string& path) const;
  std::vector<std::string> column(const std::string& kind, const std::string& path) const;
  std::vector<std::string> names(const std::string& kind = "pods") const { return column(kind, "metadata.name"); }
  std::vector<std::string> event_messages(const std::string& reason) const;
  // "start db-0" and "stop db-0", since the last call.
  std::vector<std::string> take_timeline() { return std::exchange(timeline_, {}); }
  coordinator::Registry& registry() { return registry_; }
  coordinator::Writer& writer() { return writer_; }

  bool nodes_are_silent = false;
  bool stops_are_held = false;
  bool starts_are_slow = false;  // No new pod gets ready by itself.
  std::string refusing_node;
  std::function<void()> after_each_change;
  std::map<manifests::ObjectKey, std::vector<std::string>> authors;  // Of each object's changes, in order.

 private:
  const coordinator::StoredObject* find(const std::string& object) const;
  void settle();
  bool act_as_node(const coordinator::Pod& pod);
  void report(const std::string& node, std::vector<api::PodReport> pods);

  Moment now_{Instant{} + 1h, WallTime{} + 24h * 20000};
  coordinator::Registry registry_;
  coordinator::Writer writer_{registry_, {"test"}};
  coordinator::ControlLoop control_{registry_};
  std::set<std::string> stopping_;
  std::vector<std::string> timeline_;
};

}  // namespace podkeeper::testing
