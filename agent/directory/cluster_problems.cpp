#include "agent/directory/cluster_problems.h"

#include "base/os/log.h"

namespace podkeeper::agent {

void ClusterProblems::set_refused(std::vector<api::Problem> problems) {
  refused_ = std::move(problems);
  log_new();
}

void ClusterProblems::set_no_cluster(std::optional<manifests::Diagnostic> why) {
  no_cluster_ = std::move(why);
  log_new();
}

std::vector<FileProblem> ClusterProblems::list() const {
  std::vector<FileProblem> found;
  for (const auto& [object, file] : catalog_.all_but_pods()) {
    const manifests::ObjectKey key = object->key();
    const auto refusal = std::ranges::find(refused_, key, &api::Problem::object);
    if (no_cluster_ && key.traits().use == manifests::Use::kInCluster) {
      found.push_back(
          {directory_ / file, {no_cluster_->severity, object->line, "", key.describe() + " " + no_cluster_->message}});
    } else if (refusal != refused_.end()) {
      found.push_back({directory_ / file, {.line = object->line, .message = refusal->message}});
    }
  }
  return found;
}

void ClusterProblems::log_new() {
  const std::set<std::string> before = std::exchange(logged_, {});
  for (const auto& [file, diagnostic] : list()) {
    if (const std::string& line = *logged_.insert(diagnostic.format(file)).first; !before.contains(line))
      log::warn(line);
  }
}

}  // namespace podkeeper::agent
