// Finds the pods that a command line names.
#pragma once

#include "agent/control/control.h"
#include "api/http/http.h"
#include "cli/clients/arguments.h"
#include "cli/output/terminal.h"
#include "manifests/values/selector.h"

namespace podkeeper::cli {

inline std::string uid_of(const agent::PodListing& pod) { return JsonView{pod.document}["metadata"]["uid"].string(); }

struct PodQuery {
  std::vector<std::string> names;
  std::string ns;  // Empty for all.
  manifests::Selector selector;
  bool include_gone = false;

  static Result<PodQuery> parse(const Arguments& arguments, std::vector<std::string> names);

  bool matches(const agent::PodListing& pod) const;
  // One version of each pod, in the order of their names. Fails if a name matches none.
  Result<std::vector<agent::PodListing>> select(const std::vector<agent::PodListing>& pods) const;
};

// In the order of PodListing::containers, which has the init containers first. Absent before a node has the pod.
std::vector<JsonView> container_statuses(const agent::PodListing& pod);

// The first operand is the pod, or a set or a Service that has it.
Result<agent::PodListing> find_pod(const std::vector<agent::PodListing>& pods, const Arguments& arguments);

// Moves this thread into the network of a pod of this node. Returns a socket that becomes readable when the pod ends.
Result<UniqueFd> enter_network_of(const agent::PodListing& pod, const agent::StateDir& state);

// The target container of `logs` or `exec`.
struct ContainerChoice {
  agent::PodListing pod;
  std::size_t index = 0;

  // The pod is find_pod()'s. With no `name` it is the default container, or the first that is not an init one.
  static Result<ContainerChoice> find(const std::vector<agent::PodListing>& pods, const Arguments& arguments,
                                      std::string_view name);

  // The pod is on another node.
  bool is_remote() const { return pod.containers.empty(); }
  api::Request request_for(std::string_view subresource) const;
  JsonView status() const { return container_statuses(pod).at(index); }
  const agent::ContainerState& state() const { return pod.containers.at(index); }
  std::string name() const { return manifests::containers_of(pod.document).at(index)["name"].string(); }
  // ": REASON", or nothing.
  std::string why_waiting() const;
};

// The stopped pod that `pod` replaced, if the agent still has it.
const agent::PodListing* replaced_version(const agent::PodListing& pod, const std::vector<agent::PodListing>& all);

// This node's pods, from the agent or, if none runs, from its state files.
Result<agent::Reply> live_or_recorded_pods(const agent::StateDir& state);

// A pod as the coordinator has it. Nothing for one from the directory of `own_node`, whose agent knows better.
std::optional<agent::PodListing> cluster_listing(JsonView document, const std::string& own_node);

enum class Detail : std::uint8_t { kAsInCluster, kAsOnNode };
// This node's pods and, if the coordinator can be reached, all the others. Fails only if neither knows of any.
Result<agent::Reply> with_cluster_pods(Result<agent::Reply> own, const Arguments& arguments, Detail detail);

}  // namespace podkeeper::cli
