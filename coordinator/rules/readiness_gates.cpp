#include "coordinator/rules/readiness_gates.h"

#include <fmt/core.h>

namespace podkeeper::coordinator {
namespace {

constexpr const char* kGatesNotReady = "ReadinessGatesNotReady";

// In the kubelet's words; empty if there is none.
std::string shut_gates(const Pod& pod, JsonView conditions) {
  std::vector<std::string> gates;
  for (const JsonView gate :
       pod.annotation(kGatedAnnotation) ? pod.readiness_gates().items() : std::vector<JsonView>{}) {
    const std::string_view type = gate["conditionType"].text();
    if (const auto condition = ConditionView::in(conditions, type); !condition) {
      gates.push_back(fmt::format(R"(corresponding condition of pod readiness gate "{}" does not exist.)", type));
    } else if (!condition.is_true()) {
      gates.push_back(
          fmt::format(R"(the status of pod readiness gate "{}" is not "True", but {})", type, condition.status));
    }
  }
  return join(gates, ", ");
}

}  // namespace

json::value with_gates_applied(const Pod& pod, JsonView conditions, WallTime now) {
  const std::string shut = shut_gates(pod, conditions);
  const auto ready = ConditionView::in(conditions, "Ready");
  if (!shut.empty() && (ready.is_true() || ConditionView::in(conditions, "ContainersReady").is_true()))
    return with_condition(conditions, {"Ready", "False", kGatesNotReady, shut}, now);
  if (shut.empty() && ready.reason == kGatesNotReady) return with_condition(conditions, {"Ready", "True"}, now);
  return conditions.value();
}

json::value with_gates_kept_shut(const Pod& old, JsonView conditions) {
  if (old.is_ready() || shut_gates(old, conditions).empty()) return conditions.value();
  const ConditionView before = old.condition("Ready");
  return with_gates_applied(old, conditions, (before ? before : ConditionView::in(conditions, "Ready")).since());
}

}  // namespace podkeeper::coordinator
