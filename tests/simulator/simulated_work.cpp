#include "tests/simulator/simulated_work.h"

#include "agent/runners/task_runner.h"
#include "tests/simulator/simulated_workloads.h"

namespace podkeeper::testing {
namespace {

using TaskVerb = api::Task::Verb;

constexpr Duration kLongestTask = 3s;
// A sender that no receiver has met by then gives up.
constexpr Duration kSenderTimeout = 6s;

std::string scratch_name(const api::Task& task, const api::VolumeFolder& folder) {
  return task.job + "/" + folder.volume;
}

}  // namespace

void SimulatedDisks::write(const std::string& machine, const std::string& volume) {
  require(folders_[{machine, volume}] == latest_[volume], volume, "is used on a node whose copy lacks a write");
  folders_[{machine, volume}] = ++latest_[volume];
}

void SimulatedTasks::assign(const std::vector<api::Task>& tasks) {
  std::erase_if(runs_, [&](const auto& entry) { return std::ranges::count(tasks, entry.first, &api::Task::id) == 0; });
  std::erase_if(disks_.senders_,
                [this](const auto& entry) { return entry.second == this && !runs_.contains(entry.first); });
  for (const api::Task& task : tasks) runs_.try_emplace(task.id, std::make_shared<Run>(Run{task}));
}

void SimulatedTasks::follow() {
  for (const auto& [id, run] : runs_) {
    if (run->has_begun || !agent::may_begin(run->task, machine_.node.node())) continue;
    run->has_begun = true;
    const bool is_sender = run->task.verb == TaskVerb::kSend;
    if (is_sender) disks_.senders_[id] = this;
    const Duration takes = run->task.verb == TaskVerb::kReboot ? 0s : time_.up_to(kLongestTask);
    time_.after(is_sender ? kSenderTimeout : takes, [this, weak = std::weak_ptr{run}] {
      if (const auto own = weak.lock(); own && !own->is_over && machine_.node.agent_runs()) work_on(*own);
    });
  }
}

void SimulatedTasks::end(Run& run, const std::string& passing_error) {
  run.is_over = true;
  machine_.on_agent(
      [report = machine_.report, ended = api::TaskReport{run.task.id, true, passing_error, true}] { report(ended); });
}

void SimulatedTasks::work_on(Run& run) {
  const api::Task& task = run.task;
  if (task.verb == TaskVerb::kReceive) return receive(run);
  if (task.verb == TaskVerb::kPull) return pull(run);
  if (task.verb == TaskVerb::kSend) return end(run, "no receiver has come");
  if (task.verb == TaskVerb::kReboot && task.boot == machine_.node.node().facts().boot_name()) machine_.reboot();
  auto& folders = disks_.folders_;
  for (const api::VolumeFolder& folder : task.folders) {
    if (task.verb != TaskVerb::kInstall && task.verb != TaskVerb::kCleanUp) continue;
    const auto copy = folders.extract({machine_.name, scratch_name(task, folder)});
    if (task.verb == TaskVerb::kInstall && copy) folders[{machine_.name, folder.volume}] = copy.mapped();
    if (task.changes_node) disks_.moves_ += static_cast<int>(folders.erase({machine_.name, folder.volume}));
  }
  end(run);
}

void SimulatedTasks::pull(Run& run) {
  for (const agent::ImageQuery& query : agent::ImageQuery::all_of(run.task.objects, machine_.node.node().facts())) {
    if (!machine_.node.registry.contains(query.pull.name)) return end(run, "manifest unknown");
  }
  end(run);
}

void SimulatedTasks::receive(Run& run) {
  const auto found = disks_.senders_.find(run.task.id);
  SimulatedTasks* sender = found != disks_.senders_.end() ? found->second : nullptr;
  if (sender == nullptr || !sender->machine_.is_connected() || !machine_.is_connected() ||
      sender->runs_.at(run.task.id)->is_over)
    return end(run, "the stream has broken");
  const std::string& source = sender->machine_.name;
  for (const api::VolumeFolder& folder : run.task.folders) {
    disks_.folders_[{machine_.name, scratch_name(run.task, folder)}] = disks_.folders_[{source, folder.volume}];
    // A pod that is running writes on, just too late for this copy.
    for (const auto& pod : sender->machine_.node.running_pods()) {
      if (pod.folder.ends_with(folder.volume)) disks_.write(source, folder.volume);
    }
  }
  const auto sending = sender->runs_.at(run.task.id);
  sender->end(*sending);
  end(run);
}

}  // namespace podkeeper::testing
