// What a node may learn and change: its own pods, what they name, and itself. No I/O.
#pragma once

#include "coordinator/plan.h"
#include "coordinator/registry.h"

namespace podkeeper::coordinator {

// With no uid it gets a new one.
void register_node(Registry& registry, const std::string& name, const std::string& uid);

// What it says of a pod that is not its own is passed over.
Answer<api::Receipt> take_report(Registry& registry, const std::string& node, const api::NodeReport& report,
                                 const Settings& settings);

// Keeps track of what one node has been told.
class Briefing {
 public:
  explicit Briefing(std::string node) : node_{std::move(node)} {}

  void notice(const Change& change);
  // Everything at first, and then what has changed, if anything has.
  std::optional<api::Assignments> next(const Cluster& cluster);

 private:
  std::string node_;
  std::optional<std::map<ObjectKey, ItemPtr>> told_;  // Null for what a pod names and does not exist.
  bool is_behind_ = true;
};

}  // namespace podkeeper::coordinator
