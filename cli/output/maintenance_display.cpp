#include "cli/output/maintenance_display.h"

#include "base/text.h"
#include "cli/output/bar.h"
#include "cli/output/terminal.h"

namespace podkeeper::cli {
namespace {

constexpr std::size_t kMostWorkloadRows = 12;
constexpr std::size_t kMostNamesInACell = 3;

std::string name_with_namespace(const manifests::ObjectKey& key) { return key.ns + "/" + key.name; }

std::string some_of(std::vector<std::string> names) {
  if (const std::size_t count = names.size(); count > kMostNamesInACell) {
    names.resize(kMostNamesInACell - 1);
    names.push_back(fmt::format("and {} more", count - names.size()));
  }
  return join(names, ", ");
}

Cell cost_of(const api::RebootImpact& impact) {
  std::vector<std::string> pods;
  for (const api::PodFate& fate : impact.pods) {
    if (fate.way == api::PodFate::Way::kInterrupted && !fate.is_daemon) pods.push_back(name_with_namespace(fate.pod));
  }
  std::vector<std::string> costs;
  if (!pods.empty()) costs.push_back("interrupt " + some_of(pods));
  if (!impact.outages.empty())
    costs.push_back(std::string{"take down the Service"} + (impact.outages.size() > 1 ? "s " : " ") +
                    some_of(impact.outages));
  if (!impact.budgets.empty()) costs.push_back("break " + counted(impact.budgets.size(), "disruption budget"));
  if (costs.empty()) return {"interrupt nothing", Colour::kGreen};
  return {join(costs, "; "), impact.is_safe() ? Colour::kYellow : Colour::kRed};
}

std::string draw_nodes(const std::vector<api::NodeSummary>& nodes) {
  Table table;
  table.add(heading({"NODE", "STATUS", "RELEASE", "PODS", "A REBOOT WOULD"}));
  for (const api::NodeSummary& node : nodes) {
    table.add({node.name + (node.has_coordinator ? " (coordinator)" : ""),
               {node.state + (node.needs_reboot ? ",RebootDue" : ""),
                node.state.starts_with("Ready") ? Colour::kPlain : Colour::kRed},
               node.release,
               std::to_string(node.reboot.pods.size()),
               cost_of(node.reboot)});
  }
  return nodes.empty() ? "" : table.take() + "\n";
}

std::string draw_workloads(std::vector<api::WorkloadSummary> workloads) {
  const auto is_short = [](const api::WorkloadSummary& each) { return each.available < each.wanted; };
  std::ranges::stable_partition(workloads, is_short);
  Table table;
  table.add(heading({"WORKLOAD", "KIND", "AVAILABLE"}));
  for (const api::WorkloadSummary& each : workloads | std::views::take(kMostWorkloadRows)) {
    table.add({name_with_namespace(each.key),
               each.key.kind,
               {fmt::format("{}/{}", each.available, each.wanted), is_short(each) ? Colour::kRed : Colour::kPlain}});
  }
  const std::string rest =
      workloads.size() > kMostWorkloadRows ? fmt::format("and {} more\n", workloads.size() - kMostWorkloadRows) : "";
  return workloads.empty() ? "" : table.take() + rest + "\n";
}

std::string draw_gaps(const api::Roll& roll) {
  Table table;
  table.add(heading({"SERVICE", "LONGEST TIME WITHOUT A POD"}));
  for (const api::ServiceGap& gap : roll.gaps) {
    const Duration longest = std::max(gap.longest, roll.ended - gap.since.value_or(roll.ended));
    table.add({name_with_namespace(gap.service),
               longest == 0s && !gap.since ? "none"
                                           : format_duration(longest) + (gap.since ? ", and it still had none" : "")});
  }
  return roll.gaps.empty() ? "" : "\n" + table.take();
}

}  // namespace

std::string draw_status(const api::ClusterStatus& status) {
  std::string text = draw_nodes(status.nodes) + draw_workloads(status.workloads);
  for (const api::Finding& problem : status.problems)
    text += paint(Colour::kRed, "problem  ") + printable(problem.message) + "\n";
  for (const std::string& note : status.notes) text += paint(Colour::kYellow, "note     ") + printable(note) + "\n";
  return text + (status.problems.empty() ? paint(Colour::kGreen, "All is well.") + "\n" : "");
}

std::string draw_impact(const api::RebootImpact& impact) {
  using enum api::PodFate::Way;
  Table table{"  "};
  for (const api::PodFate& fate : impact.pods) {
    const std::string name = name_with_namespace(fate.pod);
    if (fate.way == kReplaced) table.add({name, "is replaced first"});
    if (fate.way == kHandedOver) table.add({name, "is handed over"});
    if (fate.way == kMoved) table.add({name, "is moved to " + fate.to + ", with its claims"});
    if (fate.way == kInterrupted)
      table.add({name, {"stops: " + fate.why, fate.is_daemon ? Colour::kPlain : Colour::kYellow}});
  }
  std::string text = impact.pods.empty() ? "  It has no pods.\n" : table.take();
  for (const std::string& service : impact.outages)
    text += paint(Colour::kRed, "  The Service " + printable(service) + " would be down.") + "\n";
  for (const api::BrokenBudget& budget : impact.budgets)
    text += paint(Colour::kRed, fmt::format("  The disruption budget {}/{} would be broken.", printable(budget.ns),
                                            printable(budget.name))) +
            "\n";
  return text;
}

std::string draw_roll(const api::Roll& roll) {
  constexpr std::string_view kMarks = "-=#+";
  const Duration span = roll.ended - roll.began;
  Table table;
  std::vector<Cell> top = heading({"NODE", "CHECK -", "DRAIN =", "REBOOT #", "START +"});
  top.emplace(top.begin() + 1, Bar{span}.axis(), Colour::kBold);
  table.add(std::move(top));
  for (const api::Turn& turn : roll.turns) {
    Bar bar{span};
    std::vector<Cell> row{turn.node};
    const std::vector<WallTime>& times = turn.step_times;
    const std::size_t steps = turn.is_over() ? times.size() - 1 : times.size();
    for (std::size_t step = 0; step < std::min(steps, kMarks.size()) && turn.step != api::Turn::Step::kSkipped;
         ++step) {
      const WallTime end = step + 1 < times.size() ? times[step + 1] : roll.ended;
      bar.fill(times[step] - roll.began, end - roll.began, kMarks[step]);
      row.emplace_back(format_duration(end - times[step]));
    }
    if (row.size() == 1) row.emplace_back("not rebooted");
    row.emplace(row.begin() + 1, bar.text());
    table.add(std::move(row));
  }
  return roll.turns.empty() ? "" : table.take() + draw_gaps(roll);
}

}  // namespace podkeeper::cli
