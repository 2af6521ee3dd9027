#include "cli/output/shutdown_json.h"

namespace podkeeper::cli {
namespace {

json::value seconds(Duration duration) {
  if (duration % 1s == 0s) return duration / 1s;
  return std::chrono::duration<double>{std::chrono::round<std::chrono::microseconds>(duration)}.count();
}

json::value seconds_since(Instant began, std::optional<Instant> time) {
  return time ? seconds(*time - began) : nullptr;
}

json::value code(std::optional<int> exit_code) { return exit_code ? json::value(*exit_code) : nullptr; }

json::object member_json(const shutdown::Member& member) {
  const auto slash = member.name.find('/');
  return {{"name", member.name.substr(slash + 1)},
          {"namespace", slash == std::string::npos ? "default" : member.name.substr(0, slash)},
          {"uid", member.id},
          {"priority", member.priority},
          {"gracePeriodSeconds", seconds(member.grace)}};
}

json::object trace_json(const shutdown::Trace& trace, Instant began) {
  json::object container{{"name", trace.container},
                         {"preStop", nullptr},
                         {"stopSignal", trace.signal},
                         {"signalSeconds", seconds_since(began, trace.signalled)},
                         {"killSeconds", seconds_since(began, trace.killed)},
                         {"exitSeconds", seconds_since(began, trace.exited)},
                         {"exitCode", code(trace.exit_code)}};
  if (trace.hook_began) {
    container["preStop"] = {{"startSeconds", seconds_since(began, trace.hook_began)},
                            {"endSeconds", seconds_since(began, trace.hook_ended)},
                            {"exitCode", code(trace.hook_exit_code)},
                            {"output", trace.hook_output}};
  }
  return container;
}

}  // namespace

json::value plan_json(const shutdown::Plan& plan) {
  json::array tiers;
  for (const shutdown::Tier& tier : plan.tiers) {
    json::array pods;
    for (const shutdown::Member& member : tier.members) {
      json::object pod = member_json(member);
      pod["startSeconds"] = seconds(member.worst_start);
      pod["turnEndSeconds"] = seconds(std::min(member.worst_end(), member.deadline));
      pod["assuredSeconds"] = seconds(member.assured);
      pod["cutShort"] = member.cut_short();
      pods.push_back(std::move(pod));
    }
    tiers.push_back({{"priority", tier.members.front().priority},
                     {"startSeconds", seconds(tier.worst_start)},
                     {"endSeconds", seconds(tier.worst_end)},
                     {"deadlineSeconds", seconds(tier.deadline)},
                     {"pods", std::move(pods)}});
  }
  return {{"budgetSeconds", seconds(plan.budget)}, {"automatic", plan.automatic}, {"tiers", std::move(tiers)}};
}

json::value unclean_stop_json(const shutdown::Boot& boot) {
  return {{"cause", "Unclean"},         {"bootTime", format_rfc3339_nano(boot.began)},
          {"startTime", nullptr},       {"budgetSeconds", nullptr},
          {"finished", false},          {"cancelled", false},
          {"durationSeconds", nullptr}, {"tiers", json::array{}}};
}

json::value report_json(const shutdown::Report& report) {
  json::array tiers;
  for (const shutdown::Tier& tier : report.plan.tiers) {
    json::array pods;
    for (const shutdown::Member& member : tier.members) {
      json::object pod = member_json(member);
      pod["stopped"] = member.stopped;
      json::array& containers = pod["containers"].emplace_array();
      for (const shutdown::Trace& trace : member.traces) containers.push_back(trace_json(trace, report.began));
      pods.push_back(std::move(pod));
    }
    tiers.push_back({{"priority", tier.members.front().priority},
                     {"startSeconds", seconds_since(report.began, tier.began)},
                     {"endSeconds", seconds_since(report.began, tier.ended)},
                     {"deadlineSeconds", seconds(tier.deadline)},
                     {"pods", std::move(pods)}});
  }
  return {{"cause", names_of(report.cause).at(static_cast<std::size_t>(report.cause))},
          {"startTime", format_rfc3339_nano(report.began_wall)},
          {"budgetSeconds", seconds(report.plan.budget)},
          {"finished", report.ended.has_value()},
          {"cancelled", report.cancelled && !report.ended},
          {"durationSeconds", seconds_since(report.began, report.ended)},
          {"tiers", std::move(tiers)}};
}

}  // namespace podkeeper::cli
