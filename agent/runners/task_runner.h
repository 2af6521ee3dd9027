#pragma once

#include "agent/runners/power.h"
#include "api/net/connection.h"
#include "api/node/tasks.h"

namespace podkeeper::agent {

// Whether the state of the node's pods allows that.
bool may_begin(const api::Task& task, const Node& node);

// Carries out the coordinator's tasks. Each but a reboot has a helper process, which dies with the agent, so that no
// slow disk or repository can hold the loop up.
class TaskRunner {
 public:
  using OnReport = std::function<void(const api::TaskReport&)>;

  TaskRunner(EventLoop& loop, const Node& node, Power& power, OnReport on_report)
      : loop_{loop}, node_{node}, power_{power}, on_report_{std::move(on_report)} {}

  // These are all the node's tasks; any other is abandoned.
  void assign(const std::vector<api::Task>& tasks);
  // After each step of a node that knows its pods. Starts what may start.
  void follow();

 private:
  // Destruction kills it.
  struct Helper {
    Helper() : pid{std::make_shared<pid_t>()} {}
    Helper(const Helper&) = delete;
    ~Helper();

    std::shared_ptr<pid_t> pid;  // 0 once it has been reaped.
    std::optional<api::Connection> output;
  };

  struct Run {
    api::Task task;
    bool has_begun = false;
    std::optional<Helper> helper;
  };

  void reboot(const api::Task& task);
  Result<void> start_helper(Run& run);

  EventLoop& loop_;
  const Node& node_;
  Power& power_;
  OnReport on_report_;
  std::map<std::string, Run> runs_;  // By id.
};

}  // namespace podkeeper::agent
