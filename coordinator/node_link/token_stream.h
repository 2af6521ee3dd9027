#pragma once

#include "base/agenda.h"
#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

// Sends one node the tokens of its own pods, and renews them. A node has no way to ask for any. No I/O.
class TokenStream {
 public:
  TokenStream(std::string node, std::string key) : node_{std::move(node)}, key_{std::move(key)} {}

  // The pod is being sent to the node.
  void add(const Pod& pod);
  void notice(const Change& change);
  std::vector<api::PodTokens> next(const ClusterView& view);
  std::optional<Instant> next_wake() const { return renewals_.next(); }

 private:
  api::PodTokens tokens_for(const Pod& pod, const ClusterView& view);

  std::string node_;
  std::string key_;
  Agenda renewals_;               // By the pods' uids.
  std::set<ObjectKey> accounts_;  // Those that have come or gone.
};

}  // namespace podkeeper::coordinator
