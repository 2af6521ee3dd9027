// `reboot`. The roll lives in the coordinator, and this only begins it and shows it.
#include <thread>

#include "cli/clients/agent_client.h"
#include "cli/clients/coordinator_client.h"
#include "cli/commands/commands.h"
#include "cli/output/maintenance_display.h"
#include "cli/output/terminal.h"

namespace podkeeper::cli {
namespace {

constexpr Duration kRollPollPeriod = 200ms;

Outcome report_end_of(const api::Roll& roll) {
  print("\n" + draw_roll(roll));
  if (roll.phase == api::Roll::Phase::kStopped)
    return Error{"the roll has stopped, and has lifted its cordons: " + printable(roll.message)};
  if (roll.phase == api::Roll::Phase::kCancelled)
    return Error{"the roll was cancelled" + (roll.message.empty() ? "" : ": " + printable(roll.message))};
  const auto count = std::ranges::count(roll.turns, api::Turn::Step::kDone, &api::Turn::step);
  print(fmt::format("\nRebooted {} in {}.\n", counted(count, "node"), format_duration(roll.ended - roll.began)));
  return 0;
}

// With no id, the latest. The coordinator is away while its own machine reboots, so no failure to reach it ends this.
Outcome follow_roll(CoordinatorClient& coordinator, std::string id) {
  ProgressLine line;
  for (std::size_t printed = 0;; std::this_thread::sleep_for(kRollPollPeriod)) {
    const auto answer = coordinator.ask_own("reboot", nullptr, kShortTimeout);
    if (!answer && id.empty())
      return answer.error().is_http(404) ? Error{"there has been no roll; name the nodes to reboot, or give --all"}
                                         : answer.error();
    if (!answer && answer.error().is_http(404)) return answer.error();
    if (!answer) {
      line.show("waiting for the coordinator");
      continue;
    }
    const auto roll = from_json<api::Roll>(*answer);
    if (!id.empty() && id != roll.id) return Error{"the roll has ended, and another has begun"};
    id = roll.id;
    for (; printed < roll.log.size(); ++printed)
      line.print_above(
          fmt::format("{:>8}  {}", format_duration(roll.log[printed].time - roll.began), roll.log[printed].text));
    line.show(roll.is_over() || roll.message.empty() ? "" : "waiting for " + roll.message);
    if (roll.is_over()) return report_end_of(roll);
  }
}

Outcome cancel_roll(CoordinatorClient& coordinator) {
  const auto answer = coordinator.ask_own("cancel-reboot", json::object{});
  if (!answer && !answer.error().is_http(404)) return answer.error();
  const std::string message = answer ? from_json<api::Roll>(*answer).message : "";
  print(answer ? "The roll is cancelled, and its cordons are lifted." +
                     (message.empty() ? "" : " Note: " + printable(message) + ".") + "\n"
               : "There is no roll to cancel.\n");
  return 0;
}

Result<api::RollRequest> roll_request_from(const Arguments& arguments) {
  api::RollRequest request{.nodes = arguments.operands,
                           .if_needed = arguments.if_needed,
                           .moves_volumes = arguments.moves_volumes,
                           .allows_outage = arguments.allows_outage,
                           .is_dry_run = arguments.is_dry_run};
  for (std::string& name : request.nodes) {
    if (name.starts_with("node/")) name.erase(0, name.find('/') + 1);
  }
  if (arguments.timeout) {
    request.timeout = parse_duration(*arguments.timeout).value_or(0s);
    if (request.timeout < 1s)
      return Error{"--timeout " + quote(*arguments.timeout) + " must be a duration like 90s or 20m"};
  }
  if (const auto own = AgentClient::ask(arguments.state, Verb::kStatus, kShortTimeout))
    request.last_node = own->node.name;
  return request;
}

}  // namespace

Outcome reboot(const Arguments& arguments) {
  CoordinatorClient coordinator{arguments.state};
  if (arguments.cancel) return cancel_roll(coordinator);
  if (arguments.operands.empty() && !arguments.all) {
    const bool has_option = arguments.if_needed || arguments.moves_volumes || arguments.allows_outage ||
                            arguments.is_dry_run || arguments.timeout;
    return has_option ? Error{"name the nodes to reboot, or give --all"} : follow_roll(coordinator, "");
  }
  const auto request = roll_request_from(arguments);
  const auto reply = request ? coordinator.ask_own("reboot", to_json(*request)) : request.error();
  if (!reply) return reply.error();
  const auto answer = from_json<api::RollAnswer>(*reply);
  int place = 0;
  for (const api::RebootImpact& impact : answer.plan)
    print(paint(Colour::kBold, fmt::format("{}. {}", ++place, printable(impact.node))) + "\n" + draw_impact(impact));
  if (!answer.refusal.empty()) return Error{printable(answer.refusal)};
  if (answer.plan.empty()) print("No node needs a reboot.\n");
  if (answer.id.empty()) return 0;
  print("\nThe roll goes on without this command. `podkeeper reboot` follows it again, and --cancel ends it.\n");
  if (std::ranges::count(answer.plan, request->last_node, &api::RebootImpact::node) > 0)
    print("This machine is among its nodes, so the command will end with it.\n");
  print("\n");
  return follow_roll(coordinator, answer.id);
}

}  // namespace podkeeper::cli
