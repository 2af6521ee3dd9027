#include "cli/output/timeline.h"

#include <fmt/core.h>

#include "base/text.h"
#include "cli/output/bar.h"
#include "cli/output/terminal.h"

namespace podkeeper::cli {
namespace {

using shutdown::Member;
using shutdown::Tier;
using shutdown::Trace;

std::vector<Cell> trace_cells(const Trace& trace, Instant began, Duration span) {
  Bar bar{span};
  const Duration end = trace.exited ? *trace.exited - began : span;
  const auto at = [&](Instant time) { return time < began ? "earlier" : "at " + format_duration(time - began); };
  std::vector<std::string> steps;
  if (trace.hook_began) {
    bar.fill(*trace.hook_began - began, trace.hook_ended ? *trace.hook_ended - began : end, '~');
    const int code = trace.hook_exit_code.value_or(0);
    steps.push_back("preStop " + at(*trace.hook_began) + (code == 0 ? "" : fmt::format(" failed with {}", code)));
  }
  if (trace.signalled) {
    bar.fill(*trace.signalled - began, end, '=');
    steps.push_back(trace.signal + " " + at(*trace.signalled));
  }
  if (trace.killed) steps.push_back("SIGKILL " + at(*trace.killed));
  if (trace.exited) bar.mark(end, trace.killed ? 'X' : '|');
  if (!trace.exited) {
    steps.emplace_back("not seen to stop");
  } else if (!trace.killed) {
    steps.push_back(fmt::format("exit {} {}", trace.exit_code.value_or(0), at(*trace.exited)));
  }
  const Colour colour = trace.killed || !trace.exited ? Colour::kRed : Colour::kGreen;
  return {{bar.text(), colour}, join(steps, ", ")};
}

std::string summary(const shutdown::Report& report) {
  std::size_t pods = 0;
  std::size_t killed = 0;
  std::size_t left = 0;
  for (const Member& member : report.plan.members()) {
    ++pods;
    killed += member.was_killed() ? 1 : 0;
    left += member.stopped ? 0 : 1;
  }
  const std::string budget = format_duration(report.plan.budget);
  if (!report.ended) {
    const std::string why =
        report.cancelled ? "Cancelled after " + format_duration(*report.cancelled - report.began) : "Not finished";
    return fmt::format("{}, with {} of {} stopped.", why, pods - left, counted(pods, "pod"));
  }
  return fmt::format("{} stopped in {} of the {} budget{}{}.", counted(pods - left, "pod"),
                     format_duration(*report.ended - report.began), budget,
                     killed == 0 ? "" : fmt::format("; {} had to be killed", killed),
                     left == 0 ? "" : fmt::format("; {} not seen to stop, perhaps blocked on a disk", left));
}

Duration span_of(const shutdown::Report& report) {
  Instant last = report.ended.value_or(report.cancelled.value_or(report.began));
  for (const Member& member : report.plan.members()) {
    for (const Trace& trace : member.traces)
      last = std::max({last, trace.signalled.value_or(last), trace.exited.value_or(last)});
  }
  return last - report.began;
}

}  // namespace

std::string draw_plan(const shutdown::Plan& plan) {
  const std::string budget = format_duration(plan.budget);
  const std::string notice = plan.notice > 0s ? "It lasts at least " + format_duration(plan.notice) +
                                                    ", so that load balancers can leave this node first.\n"
                                              : "";
  if (plan.tiers.empty())
    return notice.empty() ? "No pod is running, so a shutdown would use none of its " + budget + " budget.\n"
                          : "A shutdown would find no pod to stop. " + notice;
  Table table;
  table.add(heading({"TIER", "PRIORITY", "POD", "GRACE", "GETS", Bar{plan.budget}.axis()}));
  std::string cuts;
  Duration longest = plan.notice;
  bool overlaps = false;
  int number = 0;
  for (const Tier& tier : plan.tiers) {
    std::string label = std::to_string(++number);
    longest = std::max(longest, tier.worst_end);
    for (const Member& member : tier.members) {
      Bar bar{plan.budget};
      bar.fill(member.worst_start, member.worst_start + member.assured, '=');
      if (member.may_straggle() && member.deadline < member.worst_start + member.assured) {
        bar.fill(member.deadline, member.worst_start + member.assured, '-');
        bar.mark(member.worst_start, '=');
        overlaps = true;
      }
      if (member.cut_short()) {
        bar.mark(member.worst_start + member.assured - 1ns, 'X');
        cuts += fmt::format("{} would be cut short: {} of its {} grace period.\n", member.name,
                            format_duration(member.assured), format_duration(member.grace));
      }
      table.add({std::exchange(label, ""),
                 std::to_string(member.priority),
                 member.name,
                 format_duration(member.grace),
                 format_duration(member.assured),
                 {bar.text(), member.cut_short() ? Colour::kRed : Colour::kGreen}});
    }
  }
  const std::string setting = plan.automatic ? "shutdownGracePeriod" : "its tier's period";
  if (!cuts.empty())
    cuts += "That is the worst case, in which earlier pods use all their time. To avoid it, raise " + setting + ".\n";
  return fmt::format(
      "{}: {}, taking at most {} of the {} budget.\n\n{}\n{}{}{}",
      plan.automatic ? "Automatic plan" : "Configured plan", counted(plan.tiers.size(), "tier"),
      format_duration(longest), budget, table.take(),
      overlaps ? paint(Colour::kFaint, "= its turn   - the rest of its grace, while the next ones stop") + "\n\n" : "",
      cuts.empty() ? "Every pod gets its whole grace period.\n" : cuts, notice);
}

std::string draw_unclean_stop(const shutdown::Boot& boot) {
  return fmt::format(
      "The last stop was not a clean one: the node was up from {}, and went down with no shutdown on record.\n"
      "That is what a hard reset, a power cut or a forced power-off leaves, or a disk that took no writes.\n",
      format_rfc3339(boot.began));
}

std::string draw_report(const shutdown::Report& report) {
  std::string title = fmt::format("Shutdown at {}: {}.\n{}\n", format_rfc3339(report.began_wall),
                                  describe(report.cause), summary(report));
  if (report.plan.tiers.empty()) return title;
  const Duration span = span_of(report);
  Table table;
  table.add(heading({"PRIORITY", "POD", Bar{span}.axis()}));
  std::string hook_output;
  for (const Member& member : report.plan.members()) {
    if (report.cancelled && !member.began && !member.stopped) {
      table.add({std::to_string(member.priority), member.name, Bar{span}.text(), "spared"});
      continue;
    }
    if (member.traces.empty())
      table.add({std::to_string(member.priority), member.name, Bar{span}.text(),
                 member.stopped ? "was not running" : "not seen to stop"});
    for (const Trace& trace : member.traces) {
      const std::string name = member.name + (member.traces.size() > 1 ? "/" + trace.container : "");
      std::vector<Cell> row{std::to_string(member.priority), name};
      std::ranges::move(trace_cells(trace, report.began, span), std::back_inserter(row));
      table.add(std::move(row));
      if (trace.hook_output.empty()) continue;
      for (const std::string_view line : split(trim(trace.hook_output), '\n'))
        hook_output += fmt::format("{} preStop: {}\n", name, printable(line));
    }
  }
  return title + "\n" + table.take() + "\n" +
         paint(Colour::kFaint, "~ preStop   = after the stop signal   | exit   X SIGKILL") + "\n" +
         (hook_output.empty() ? "" : "\n" + hook_output);
}

}  // namespace podkeeper::cli
