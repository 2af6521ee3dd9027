#include "agent/runners/task_runner.h"

#include <csignal>

#include "api/http/http_client.h"
#include "base/json_fields.h"
#include "runtime/images/image_importer.h"
#include "runtime/process/child_process.h"
#include "runtime/process/tool.h"

namespace podkeeper::agent {

TaskRunner::Helper::~Helper() {
  if (*pid != 0) ::kill(*pid, SIGKILL);
}

void TaskRunner::assign(const std::vector<api::Task>& tasks) {
  std::erase_if(runs_, [&](const auto& entry) { return std::ranges::count(tasks, entry.first, &api::Task::id) == 0; });
  for (const api::Task& task : tasks) runs_[task.id].task = task;
}

// The coordinator has seen the pods go, but one that was deleted by force may still be stopping.
bool may_begin(const api::Task& task, const Node& node) {
  const auto uses_folders = [&](const auto& entry) {
    return entry.second.may_have_processes() && task.is_used_by(entry.second.document());
  };
  const bool needs_folders_alone = task.is_last_pass || (task.verb == api::Task::Verb::kCleanUp && task.changes_node);
  return !node.shutdown().is_under_way() && !(needs_folders_alone && std::ranges::any_of(node.pods(), uses_folders));
}

void TaskRunner::follow() {
  for (auto& [id, run] : runs_) {
    // No copy may slow the pods' stops down. If the shutdown is cancelled, the task begins again.
    if (node_.shutdown().is_under_way() && run.helper) {
      run.helper.reset();
      run.has_begun = false;
    }
    if (run.has_begun || !may_begin(run.task, node_)) continue;
    run.has_begun = true;
    if (run.task.verb == api::Task::Verb::kReboot) {
      reboot(run.task);
    } else if (const auto started = start_helper(run); !started) {
      on_report_({.id = id, .is_over = true, .error = started.error().message, .may_retry = true});
    }
  }
}

void TaskRunner::reboot(const api::Task& task) {
  const auto report = [this, id = task.id](const Result<void>& asked) {
    on_report_({.id = id, .is_over = true, .error = asked ? "" : asked.error().message});
  };
  task.boot == node_.facts().boot_name() ? power_.reboot(report) : report({});
}

Result<void> TaskRunner::start_helper(Run& run) {
  const NodeFacts& facts = node_.facts();
  api::Task task = run.task;
  const auto images = ImageQuery::all_of(std::exchange(task.objects, {}), facts);
  const auto input =
      runtime::memory_file(to_text({{"node", facts.name}, {"task", to_json(task)}, {"images", to_json(images)}}));
  auto output = input ? make_pipe() : input.error();
  if (!output) return output.error();
  Helper& helper = run.helper.emplace();
  const auto pid = runtime::start_child(loop_,
                                        {.argv = {facts.own_program, "volume-task", "--state-dir", facts.state.root},
                                         .environment = runtime::registry_variables(),
                                         .descriptors = {input->get(), output->writer.get(), -1},
                                         .contained = true,
                                         .is_tool = true},
                                        [known = helper.pid] { *known = 0; });
  if (!pid) return pid.error();
  *helper.pid = *pid;
  const auto last = std::make_shared<api::TaskReport>();
  const auto on_line = [this, last](JsonView line) { on_report_(*last = from_json<api::TaskReport>(line)); };
  const auto on_closed = [this, last, &run](const Error&) {
    if (!last->is_over)
      on_report_({.id = run.task.id, .is_over = true, .error = "its helper process has died", .may_retry = true});
    run.helper.reset();
  };
  helper.output.emplace(loop_, std::move(output->reader)).handle({api::by_document(on_line), on_closed});
  return {};
}

}  // namespace podkeeper::agent
