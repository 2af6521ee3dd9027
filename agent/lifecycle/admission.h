// Whether a pod may start on this node, and with what priority.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "agent/pod/pod.h"
#include "agent/settings/node_facts.h"

namespace podkeeper::agent {

class PriorityClasses {
 public:
  // A null document removes the class.
  void set(const std::string& name, JsonView document);
  // Absent while the pod's class is missing. `current` is that of a pod that has started, which outlasts its class.
  std::optional<std::int64_t> priority_of(const PodSpec& pod, std::optional<std::int64_t> current = {}) const;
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
  std::string port_clash;
  Resources requested;  // By the pods that are there.
  const Pressure* pressure = nullptr;
};

// Says so, if the two pods declare the same port.
std::string find_port_clash(const PodSpec& pod, const PodSpec& other);

std::optional<WaitReason> find_wait_reason(const Pod& pod, const PriorityClasses& classes, const NodeFacts& facts,
                                           const NodeCondition& node);

}  // namespace podkeeper::agent
