// `status`.
#include "agent/cluster/membership.h"
#include "cli/clients/agent_client.h"
#include "cli/clients/coordinator_client.h"
#include "cli/commands/commands.h"
#include "cli/commands/get_objects.h"
#include "cli/output/maintenance_display.h"

namespace podkeeper::cli {
namespace {

// A node that has joined, and has no coordinator that answers, may know only of itself.
Result<json::value> ask_for_status(const agent::StateDir& state) {
  const auto membership = agent::Membership::load(state);
  if (!membership) return membership.error();
  if (auto whole = CoordinatorClient{state}.ask_own("status"); whole || !*membership) return whole;
  const auto endpoints = (*membership)->endpoints();
  if (!endpoints) return endpoints.error();
  auto own = CoordinatorClient{state, *endpoints}.ask({.path = api::node_route((*membership)->node_name, "status")},
                                                      kShortTimeout);
  if (!own) return own.error().http_status() >= 400 ? own.error() : Error{"it does not answer"};
  array_at(own->as_object(), "notes")
      .emplace_back("This is one node. On a coordinator's machine, the command shows the whole cluster.");
  return own;
}

api::ClusterStatus status_without_coordinator(const Error& cause, const agent::StateDir& state) {
  using Topic = api::Finding::Topic;
  api::ClusterStatus status{
      .problems = {{Topic::kStore, "coordinator", "The coordinator cannot be asked: " + cause.message}}};
  const auto own = AgentClient::ask(state, Verb::kStatus, kShortTimeout);
  if (!own) status.problems.push_back({Topic::kNode, "agent", "The agent cannot be asked: " + own.error().message});
  for (const agent::FileProblem& problem : own ? own->node.problems : std::vector<agent::FileProblem>{}) {
    if (problem.diagnostic.severity != manifests::Severity::kWarning)
      status.problems.push_back({Topic::kFile, own->node.name, problem.diagnostic.format(problem.file)});
  }
  return status;
}

}  // namespace

Outcome show_status(const Arguments& arguments) {
  const auto answer = ask_for_status(arguments.state);
  if (!answer && answer.error().is_errno(EACCES)) return answer.error();
  const auto status =
      answer ? from_json<api::ClusterStatus>(*answer) : status_without_coordinator(answer.error(), arguments.state);
  arguments.output.empty() ? print(draw_status(status)) : print_document(to_json(status), arguments);
  return status.problems.empty() ? 0 : 1;
}

}  // namespace podkeeper::cli
