// Whether a pod may start on this node, and with what priority.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "agent/pod.h"

namespace podkeeper::agent {

class PriorityClasses {
 public:
  // A null document removes the class.
  void set(const std::string& name, JsonView document);
  // Absent while the pod's class is missing.
  std::optional<std::int64_t> priority_of(const PodSpec& pod) const;
  std::vector<std::string_view> names() const;

 private:
  struct Class {
    std::int64_t value;
    bool is_default;
  };
  std::map<std::string, Class> classes_;
};

struct NodeCondition {
  bool shutting_down = false;
  bool predecessor_running = false;
  bool full = false;
};

std::optional<Hold> find_hold(const Pod& pod, const PriorityClasses& classes, NodeCondition node);

}  // namespace podkeeper::agent
