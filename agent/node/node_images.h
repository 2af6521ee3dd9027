#pragma once

#include "agent/node/declared_pods.h"

namespace podkeeper::agent {

// Takes in the results of the pods' image requests, and knows which images the node must keep.
class NodeImages {
 public:
  NodeImages(PodTable& pods, const NodeShutdown& shutdown, DeclaredPods& declared)
      : pods_{pods}, shutdown_{shutdown}, declared_{declared} {}

  // A request that is no longer awaited may be cancelled.
  bool is_awaited(const std::string& uid, const ImageRequest& request) const;
  void pull_begun(const std::string& uid, const ImageRequest& request, Moment now);
  void fetched(const std::string& uid, const ImageRequest& request, Result<ImageAnswer> answer, Moment now);
  // The name by digest of the image that the container ran before, in this pod or one that it replaces; or nothing.
  std::string image_that_ran(const std::string& uid, const ImageRequest& request) const;
  // Ends every back-off, since an image may have come another way.
  void retry_now();

  // By their ids and their names, since a pod that waits has only a name.
  std::set<std::string> in_use() const;
  bool is_kept_for_successor(const Pod& pod) const;
  void coordinator_answered(Instant now);
  void expire_successors(Instant now);

 private:
  PodTable& pods_;
  const NodeShutdown& shutdown_;
  DeclaredPods& declared_;
  std::optional<Instant> successors_due_;  // Absent from a start or a shutdown until the coordinator answers.
  bool expects_successors_ = true;
};

}  // namespace podkeeper::agent
