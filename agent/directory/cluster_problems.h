#pragma once

#include "agent/directory/catalog.h"
#include "agent/directory/file_problem.h"
#include "api/node/node_protocol.h"
#include "base/os/files.h"

namespace podkeeper::agent {

// Why objects of the manifest directory have no effect in the cluster. Each problem is logged once.
class ClusterProblems {
 public:
  ClusterProblems(const Catalog& catalog, const Path& directory) : catalog_{catalog}, directory_{directory} {}

  // The objects that the coordinator has refused.
  void set_refused(std::vector<api::Problem> problems);
  // Why no coordinator gets the objects; nothing once one does.
  void set_no_cluster(std::optional<manifests::Diagnostic> why);
  std::vector<FileProblem> list() const;
  void log_new();

 private:
  const Catalog& catalog_;
  const Path& directory_;
  std::vector<api::Problem> refused_;
  std::optional<manifests::Diagnostic> no_cluster_;
  std::set<std::string> logged_;
};

}  // namespace podkeeper::agent
