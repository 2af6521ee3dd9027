#include "base/json_fields.h"
#include "base/os/state_file.h"
#include "cli/clients/agent_client.h"
#include "cli/commands/get_objects.h"
#include "cli/output/shutdown_json.h"
#include "cli/output/terminal.h"
#include "cli/output/timeline.h"

namespace podkeeper::cli {
namespace {

void print_as(const Arguments& arguments, const json::value& document, const std::string& drawing) {
  arguments.output.empty() ? print(drawing) : print_document(document, arguments);
}

}  // namespace

Outcome plan_shutdown(const Arguments& arguments) {
  const auto reply = AgentClient::ask(arguments.state, Verb::kPlanShutdown);
  if (!reply) return reply.error();
  const shutdown::Plan plan = reply->plan.value_or(shutdown::Plan{});
  print_as(arguments, plan_json(plan), draw_plan(plan));
  if (!reply->node.lock.problem.empty())
    print_error("warning: a power-off may not wait for this plan: " + printable(reply->node.lock.problem) + "\n");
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
  if (!stored && stored.error().is_errno(ENOENT))
    return Error{"no shutdown has been recorded in " + arguments.state.root.native()};
  if (!stored) return stored.error();
  const auto report = from_json<shutdown::Report>(*stored);
  print_as(arguments, report_json(report), draw_report(report));
  return 0;
}

}  // namespace podkeeper::cli
