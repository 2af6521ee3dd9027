// `volume`. Its jobs live in the coordinator, and these commands only begin them and show them.
#include <cstdio>
#include <thread>

#include "api/maintenance/volume_job.h"
#include "cli/clients/coordinator_client.h"
#include "cli/commands/commands.h"
#include "cli/commands/get_objects.h"
#include "cli/output/terminal.h"

namespace podkeeper::cli {
namespace {

using api::Operation;
using JobStep = api::VolumeJob::Step;

constexpr Duration kJobPollPeriod = 50ms;
// The nodes have two minutes to measure their volumes, or to read their repositories.
constexpr Duration kNodesReplyTimeout = 150s;
constexpr std::int64_t kProgressWidth = 30;

// From NAME, pvc/NAME, or NAMESPACE/NAME as `volume list` shows it.
std::vector<manifests::ObjectKey> claims_in(const Arguments& arguments) {
  const manifests::Kind& kind = *manifests::kind_called("pvc");
  std::vector<manifests::ObjectKey> claims;
  for (const std::string& operand : arguments.operands) {
    const std::size_t slash = operand.find('/');
    const bool has_namespace = slash != std::string::npos && manifests::kind_called(operand.substr(0, slash)) != &kind;
    claims.push_back(
        {std::string{kind.name}, has_namespace ? operand.substr(0, slash) : arguments.ns, operand.substr(slash + 1)});
  }
  return claims;
}

std::string activity_of(const api::VolumeJob& job) {
  if (job.step == JobStep::kCatchingUp) return "Copying what has changed";
  if (job.step == JobStep::kStopping && job.stopped_pods > 0) return "Stopping " + counted(job.stopped_pods, "pod");
  if (job.step != JobStep::kCopying) return "";
  if (job.operation == Operation::kMove)
    return fmt::format("Copying {} from {} to {}", job.subject(), job.from, job.to);
  return job.operation == Operation::kRestore ? "Fetching " + job.subject() + " to " + job.to : "";
}

std::string progress_of(const api::VolumeJob& job) {
  if (!job.message.empty()) return "waiting for " + job.message;
  if (job.step != JobStep::kCopying) return "";
  if (job.operation != Operation::kMove || job.total_bytes <= 0) return "working on " + job.subject();
  const double share = std::clamp(static_cast<double>(job.bytes) / static_cast<double>(job.total_bytes), 0.0, 1.0);
  return fmt::format("[{:{}}] {} of {}", std::string(static_cast<std::size_t>(share * kProgressWidth), '='),
                     kProgressWidth, format_bytes(job.bytes), format_bytes(job.total_bytes));
}

std::string outcome_of(const api::VolumeJob& job) {
  const std::string pause = job.pause > 0s ? ", after a pause of " + format_duration(job.pause) : "";
  const std::string old_files = " The old files stay until `podkeeper volume prune`.";
  switch (job.operation) {
    case Operation::kMove:
      return job.subject() + " is on " + job.to + pause + "." + (job.from == job.to ? "" : old_files);
    case Operation::kRestore:
      return fmt::format("Restored {} on {} from the snapshot {}{}.{}", job.subject(), job.to, job.snapshot, pause,
                         old_files);
    case Operation::kPrune: return "Deleted " + job.subject() + (job.from.empty() ? "" : " on " + job.from) + ".";
    default: return "Saved " + job.subject() + " as the snapshot " + job.snapshot + pause + ".";
  }
}

// No failure to reach the coordinator ends this, since the job outlasts a restart of that.
Result<void> follow_job(CoordinatorClient& coordinator, const std::string& id) {
  ProgressLine line;
  for (std::string activity;; std::this_thread::sleep_for(kJobPollPeriod)) {
    const auto answer = coordinator.ask_own("volume-jobs/" + id, nullptr, kShortTimeout);
    if (!answer && answer.error().is_http(404)) return answer.error();
    const auto job = answer ? from_json<api::VolumeJob>(*answer) : api::VolumeJob{.message = "the coordinator"};
    if (job.is_over() && !job.error.empty()) return Error{printable(job.subject() + ": " + job.error)};
    if (job.is_over()) {
      line.print_above(outcome_of(job));
      return {};
    }
    if (const std::string now = activity_of(job); !now.empty() && std::exchange(activity, now) != now)
      line.print_above(now);
    line.show(progress_of(job));
  }
}

Outcome run_volume_jobs(const api::VolumeRequest& request, const Arguments& arguments) {
  CoordinatorClient coordinator{arguments.state};
  const auto answer = coordinator.ask_own("volume-jobs", to_json(request));
  if (!answer) return answer.error();
  const auto jobs = from_json<std::vector<api::VolumeJob>>(*answer);
  if (jobs.empty()) print("There is nothing to back up.\n");
  if (!jobs.empty() && output_is_terminal())
    print_error("Interrupting this command ends only the display; see `podkeeper volume cancel`.\n");
  int status = 0;
  for (const api::VolumeJob& job : jobs) {
    const auto done = follow_job(coordinator, job.id);
    if (!done) print_failure(done.error().message);
    if (!done) status = 1;
  }
  return status;
}

Result<api::Inventory> ask_for_inventory(const Arguments& arguments) {
  const auto answer = CoordinatorClient{arguments.state}.ask_own("volumes", nullptr, kNodesReplyTimeout);
  if (!answer) return answer.error();
  auto inventory = from_json<api::Inventory>(*answer);
  print_warnings(inventory.warnings);
  return inventory;
}

std::string draw_leftovers(const std::vector<api::Leftover>& leftovers) {
  Table table;
  table.add(heading({"LEFT BEHIND", "NODE", "SIZE", "CLAIM", "WHY"}));
  for (const api::Leftover& each : leftovers) {
    table.add({each.folder.path, each.node.empty() ? "-" : each.node, format_bytes(each.bytes),
               each.folder.claim.name.empty() ? "-" : each.folder.claim_name(),
               each.origin + (each.kept_for.empty() ? "" : "; kept, since " + each.kept_for)});
  }
  return table.take();
}

json::value inventory_json(const api::Inventory& inventory) {
  json::array claims;
  for (const api::ClaimRow& row : inventory.claims) {
    claims.push_back({{"namespace", row.folder.claim.ns},
                      {"claim", row.folder.claim.name},
                      {"volume", row.folder.volume},
                      {"node", row.node},
                      {"bytes", to_json(row.bytes)},
                      {"lastBackup", row.last_backup ? json::value(format_rfc3339(*row.last_backup)) : json::value{}}});
  }
  json::array left;
  for (const api::Leftover& each : inventory.leftovers) {
    left.push_back({{"namespace", each.folder.claim.ns},
                    {"claim", each.folder.claim.name},
                    {"folder", each.folder.path},
                    {"node", each.node},
                    {"bytes", each.bytes},
                    {"origin", each.origin},
                    {"keptFor", each.kept_for}});
  }
  return {{"claims", std::move(claims)}, {"leftBehind", std::move(left)}};
}

bool is_confirmed(const std::string& question) {
  flush_output();
  print_error(question + " [y/N] ");
  std::array<char, 16> answer{};
  return std::fgets(answer.data(), answer.size(), stdin) != nullptr &&
         has_word("y yes", lower_case(trim(answer.data())));
}

}  // namespace

Outcome list_volumes(const Arguments& arguments) {
  const auto inventory = ask_for_inventory(arguments);
  if (!inventory) return inventory.error();
  if (!arguments.output.empty()) {
    print_document(inventory_json(*inventory), arguments);
    return 0;
  }
  Table table;
  table.add(heading({"CLAIM", "NODE", "SIZE", "LAST BACKUP", "COPIES LEFT"}));
  for (const api::ClaimRow& row : inventory->claims) {
    const auto copies = std::ranges::count(inventory->leftovers, row.folder.volume,
                                           [](const api::Leftover& each) { return each.folder.volume; });
    table.add({row.folder.claim_name(), row.node.empty() ? "any" : row.node,
               row.bytes ? format_bytes(*row.bytes) : "unknown",
               row.last_backup ? format_age(wall_now() - *row.last_backup) + " ago" : "never", std::to_string(copies)});
  }
  inventory->claims.empty() ? print_error("No claim has a volume.\n") : print(table.take());
  if (!inventory->leftovers.empty()) print("\n" + draw_leftovers(inventory->leftovers));
  return 0;
}

Outcome move_volume(const Arguments& arguments) {
  if (arguments.to_node.empty()) return Error{"--to must name a node"};
  return run_volume_jobs({Operation::kMove, claims_in(arguments), arguments.to_node}, arguments);
}

Outcome back_up_volumes(const Arguments& arguments) {
  if (arguments.operands.empty() && !arguments.all) return Error{"name the claims to back up, or give --all"};
  return run_volume_jobs({Operation::kBackup, claims_in(arguments)}, arguments);
}

Outcome restore_volume(const Arguments& arguments) {
  // A script's unset variable must not choose the latest.
  if (arguments.snapshot && arguments.snapshot->empty())
    return Error{"--snapshot must name one; leave it out for the latest"};
  return run_volume_jobs(
      {Operation::kRestore, claims_in(arguments), arguments.to_node, arguments.snapshot.value_or("")}, arguments);
}

Outcome list_snapshots(const Arguments& arguments) {
  const auto answer = CoordinatorClient{arguments.state}.ask_own("snapshots", nullptr, kNodesReplyTimeout);
  if (!answer) return answer.error();
  auto snapshots = from_json<api::Snapshots>(*answer);
  for (const manifests::ObjectKey& claim : claims_in(arguments))
    std::erase_if(snapshots.list, [&](const api::Snapshot& each) {
      return std::ranges::count(each.claims, claim.ns + "/" + claim.name) == 0;
    });
  Table table;
  table.add(heading({"ID", "TIME", "BY", "CLAIMS"}));
  for (const api::Snapshot& each : snapshots.list)
    table.add({each.id, format_rfc3339(parse_rfc3339(each.time).value_or(WallTime{})),
               each.is_scheduled ? "schedule" : "command", join(each.claims, ", ")});
  if (!arguments.output.empty()) {
    print_document(to_json(snapshots), arguments);
  } else {
    snapshots.list.empty() ? print_error("No snapshots found.\n") : print(table.take());
  }
  for (const std::string& error : snapshots.errors) print_failure(printable(error));
  return snapshots.errors.empty() ? 0 : 1;
}

Outcome prune_volumes(const Arguments& arguments) {
  auto inventory = ask_for_inventory(arguments);
  if (!inventory) return inventory.error();
  std::vector<api::Leftover>& leftovers = inventory->leftovers;
  if (!leftovers.empty()) print(draw_leftovers(leftovers));
  std::erase_if(leftovers, [](const api::Leftover& each) { return !each.kept_for.empty(); });
  if (leftovers.empty()) {
    print("There is nothing to prune.\n");
    return 0;
  }
  std::int64_t bytes = 0;
  for (const api::Leftover& each : leftovers) bytes += each.bytes;
  if (!arguments.is_confirmed && !is_confirmed(fmt::format("Delete {}, with {}, for good?",
                                                           counted(leftovers.size(), "folder"), format_bytes(bytes))))
    return Error{"nothing was deleted; answer y, or give --yes"};
  return run_volume_jobs({.operation = Operation::kPrune, .leftovers = std::move(leftovers)}, arguments);
}

Outcome cancel_volume_jobs(const Arguments& arguments) {
  if (arguments.operands.empty() && !arguments.all) return Error{"name the claims whose work is to end, or give --all"};
  const auto answer = CoordinatorClient{arguments.state}.ask_own(
      "cancel-volume-jobs", to_json(api::VolumeRequest{.claims = claims_in(arguments)}));
  if (!answer) return answer.error();
  const auto jobs = from_json<std::vector<api::VolumeJob>>(*answer);
  for (const api::VolumeJob& job : jobs) {
    const char* outcome = job.step >= JobStep::kSwitching ? " is in place already\n" : ": the work is cancelled\n";
    if (job.operation == api::Operation::kRestore && job.step == JobStep::kInstalling)
      outcome = " is being put in place. Only if that fails is it given up, with the old files back\n";
    print(printable(job.subject()) + outcome);
  }
  if (jobs.empty()) print("There is no work to cancel.\n");
  return 0;
}

}  // namespace podkeeper::cli
