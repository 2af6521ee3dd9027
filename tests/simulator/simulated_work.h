#pragma once

#include "api/node/tasks.h"
#include "tests/simulator/simulated_node.h"
#include "tests/simulator/simulated_time.h"

namespace podkeeper::testing {

// The local volumes of every machine. A folder's content is a number, which each write raises.
class SimulatedDisks {
 public:
  // Throws unless the machine's folder has every write so far.
  void write(const std::string& machine, const std::string& volume);
  int moves() const { return moves_; }

 private:
  friend class SimulatedTasks;
  using Place = std::pair<std::string, std::string>;  // A machine, and the name of a folder.

  std::map<Place, int> folders_;
  std::map<std::string, int> latest_;                     // By volume.
  std::map<std::string, class SimulatedTasks*> senders_;  // By task.
  int moves_ = 0;
};

// What an agent's TaskRunner and its helpers do, on SimulatedDisks. It ends with its agent.
class SimulatedTasks {
 public:
  struct Machine {
    std::string name;
    const SimulatedNode& node;
    std::function<bool()> is_connected;
    std::function<void(std::function<void()>)> on_agent;  // Runs it as an event of the agent's.
    std::function<void(const api::TaskReport&)> report;
    std::function<void()> reboot;
  };

  SimulatedTasks(SimulatedTime& time, SimulatedDisks& disks, Machine machine)
      : time_{time}, disks_{disks}, machine_{std::move(machine)} {}
  SimulatedTasks(const SimulatedTasks&) = delete;
  ~SimulatedTasks() { assign({}); }

  void assign(const std::vector<api::Task>& tasks);
  void follow();

 private:
  struct Run {
    api::Task task;
    bool has_begun = false;
    bool is_over = false;
  };

  void work_on(Run& run);
  void receive(Run& run);
  void pull(Run& run);
  void end(Run& run, const std::string& passing_error = "");

  SimulatedTime& time_;
  SimulatedDisks& disks_;
  Machine machine_;
  std::map<std::string, std::shared_ptr<Run>> runs_;
};

}  // namespace podkeeper::testing
