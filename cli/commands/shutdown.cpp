#include <fmt/core.h>

#include "agent/cluster/membership.h"
#include "base/json_fields.h"
#include "base/os/host.h"
#include "base/os/state_file.h"
#include "cli/clients/agent_client.h"
#include "cli/clients/coordinator_client.h"
#include "cli/commands/get_objects.h"
#include "cli/output/maintenance_display.h"
#include "cli/output/shutdown_json.h"
#include "cli/output/terminal.h"
#include "cli/output/timeline.h"
#include "shutdown/boot_record.h"
#include "systemd/manager.h"

namespace podkeeper::cli {
namespace {

constexpr std::string_view kCutOffNote =
    "The last stop was not a clean one: the machine went down before this shutdown had finished.\n";

void print_as(const Arguments& arguments, const json::value& document, const std::string& drawing) {
  arguments.output.empty() ? print(drawing) : print_document(document, arguments);
}

// Null on a machine that is in no cluster.
Result<json::value> ask_about_node(const agent::StateDir& state, const std::string& node, const char* route) {
  const bool has_joined = path_exists(state.membership());
  if (!has_joined && !path_exists(state.coordinator_socket())) return json::value{};
  auto endpoints = agent::endpoints_of_node(state);
  if (!endpoints) return endpoints.error();
  auto answer =
      CoordinatorClient{state, std::move(*endpoints)}.ask({.path = api::node_route(node, route)}, kShortTimeout);
  return answer || !has_joined ? answer : Error{"the coordinator does not answer"};
}

std::string draw_own_status(const api::ClusterStatus& status) {
  std::string text;
  for (const api::NodeSummary& node : status.nodes) {
    if (!node.reboot.pods.empty())
      text += "\nWith `podkeeper reboot " + printable(node.name) + "`:\n" + draw_impact(node.reboot);
  }
  for (const api::Finding& problem : status.problems)
    text += (&problem == &status.problems.front() ? "\n" : "") + printable(problem.message) + "\n";
  return text;
}

std::string draw_budgets(JsonView broken) {
  std::string lines;
  for (const api::BrokenBudget& budget : from_json<std::vector<api::BrokenBudget>>(broken)) {
    lines +=
        fmt::format("The disruption budget {}/{} would be broken: it needs {}, and the other nodes have {}.\n",
                    printable(budget.ns), printable(budget.name), counted(budget.desired, "healthy pod"), budget.left);
  }
  return lines.empty() ? "" : "\n" + lines + "A shutdown waits for no budget. `kubectl drain` does.\n";
}

}  // namespace

Outcome plan_shutdown(const Arguments& arguments) {
  const auto reply = AgentClient::ask(arguments.state, Verb::kPlanShutdown);
  if (!reply) return reply.error();
  const shutdown::Plan plan = reply->plan.value_or(shutdown::Plan{});
  const auto budgets = ask_about_node(arguments.state, reply->node.name, "budgets");
  const auto status = from_json<api::ClusterStatus>(
      (budgets ? ask_about_node(arguments.state, reply->node.name, "status") : budgets).value_or({}));
  json::value document = plan_json(plan);
  if (budgets) document.as_object()["brokenBudgets"] = to_json(from_json<std::vector<api::BrokenBudget>>(*budgets));
  if (!status.nodes.empty())
    document.as_object().insert(
        {{"reboot", to_json(status.nodes.front().reboot)}, {"problems", to_json(status.problems)}});
  print_as(arguments, document, draw_plan(plan) + (budgets ? draw_budgets(*budgets) : "") + draw_own_status(status));
  if (!budgets)
    print_error("warning: disruption budgets are not checked: " + printable(budgets.error().message) + "\n");
  if (!reply->node.lock.problem.empty())
    print_error("warning: a power-off may not wait for this plan: " + printable(reply->node.lock.problem) + "\n");
  if (const auto problem = systemd::job_timeout_problem(plan.budget)) print_error("warning: " + *problem + "\n");
  return 0;
}

Outcome start_shutdown(const Arguments& arguments) {
  auto client = AgentClient::send(arguments.state, Verb::kStartShutdown);
  if (!client) return client.error();
  if (output_is_terminal()) print_error("Stopping pods by priority. Interrupting this command does not cancel that.\n");
  const auto reply = client->receive();
  if (!reply) return reply.error();
  const shutdown::Report report = reply->report.value_or(shutdown::Report{});
  print_as(arguments, report_json(report), draw_report(report));
  if (!reply->warning.empty()) print_error("warning: " + printable(reply->warning) + "\n");
  if (!report.ended) return Error{"the shutdown was cancelled"};
  if (arguments.output.empty()) print("\nNo pod starts until the next boot, or `podkeeper shutdown cancel`.\n");
  return 0;
}

Outcome cancel_shutdown(const Arguments& arguments) {
  const auto reply = AgentClient::ask(arguments.state, Verb::kCancelShutdown);
  if (!reply) return reply.error();
  const bool cancelled = reply->node.shutting_down;
  print_as(arguments, {{"cancelled", cancelled}},
           cancelled ? "Cancelled. Pods start again, highest priority first.\n" : "There is no shutdown to cancel.\n");
  return 0;
}

Outcome report_shutdown(const Arguments& arguments) {
  const auto stored = read_state_file(arguments.state.shutdown_report());
  shutdown::History history;
  if (stored) history.report = from_json<shutdown::Report>(*stored);
  if (const auto last_boot = read_state_file(arguments.state.boot_record()))
    history.last_boot = from_json<shutdown::BootRecord>(*last_boot);
  if (!stored && !stored.error().is_errno(ENOENT)) return stored.error();

  const shutdown::BootRecord record = history.record_for({boot_id(), systemd::soft_reboots()});
  if (const auto& report = history.report; report && record.is_latest(*report)) {
    const bool was_cut_off = record.unclean && !record.boot.has(*report);
    print_as(arguments, report_json(*report), (was_cut_off ? std::string{kCutOffNote} : "") + draw_report(*report));
  } else if (record.unclean) {
    print_as(arguments, unclean_stop_json(*record.unclean), draw_unclean_stop(*record.unclean));
  } else {
    return Error{"no shutdown has been recorded in " + arguments.state.root.native()};
  }
  return 0;
}

}  // namespace podkeeper::cli
