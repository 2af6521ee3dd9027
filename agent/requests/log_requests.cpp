#include "agent/requests/log_requests.h"

#include <climits>

#include <fmt/core.h>

namespace podkeeper::agent {

std::string run_id(const Pod& pod, std::size_t index, int run) {
  std::string id;
  while (id.size() < 64)
    id += short_hash(fmt::format("{}/{}/{}/{}", id, run, pod.spec.containers[index].name, pod.uid()));
  return id;
}

runtime::LogOptions log_options(const Pod& pod, std::size_t index, const NodeFacts& node) {
  const std::string& container = pod.spec.containers[index].name;
  runtime::LogOptions options{node.state.logs(pod.uid(), container), node.settings.log_max_bytes,
                              node.settings.log_max_files};
  const Path pods = node.settings.pod_logs.value_or("");
  if (pods.empty()) return options;
  // A pod's name may be too long for a file's. It is cut, since shippers need all the other parts whole.
  const auto around_name = [name = pod.listed_name(node.name)](const std::string& before, const std::string& after) {
    return before + name.substr(0, NAME_MAX - before.size() - after.size()) + after;
  };
  const std::string& ns = pod.spec.key.ns;
  const std::string id = run_id(pod, index, pod.container(index).next_run());
  options.published_directory = pods / around_name(ns + "_", "_" + pod.uid()) / container;
  options.published_link = Path{kContainerLogLinks} / around_name("", fmt::format("_{}_{}-{}.log", ns, container, id));
  return options;
}

}  // namespace podkeeper::agent
