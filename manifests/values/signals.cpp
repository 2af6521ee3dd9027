#include "manifests/values/signals.h"

#include <algorithm>
#include <array>
#include <csignal>

#include "base/text.h"

namespace podkeeper::manifests {
namespace {

constexpr auto kSignals = std::to_array<std::pair<std::string_view, int>>({
    {"SIGABRT", SIGABRT}, {"SIGALRM", SIGALRM}, {"SIGBUS", SIGBUS},       {"SIGCHLD", SIGCHLD},
    {"SIGCLD", SIGCHLD},  {"SIGCONT", SIGCONT}, {"SIGFPE", SIGFPE},       {"SIGHUP", SIGHUP},
    {"SIGILL", SIGILL},   {"SIGINT", SIGINT},   {"SIGIO", SIGIO},         {"SIGIOT", SIGIOT},
    {"SIGKILL", SIGKILL}, {"SIGPIPE", SIGPIPE}, {"SIGPOLL", SIGPOLL},     {"SIGPROF", SIGPROF},
    {"SIGPWR", SIGPWR},   {"SIGQUIT", SIGQUIT}, {"SIGSEGV", SIGSEGV},     {"SIGSTKFLT", SIGSTKFLT},
    {"SIGSTOP", SIGSTOP}, {"SIGSYS", SIGSYS},   {"SIGTERM", SIGTERM},     {"SIGTRAP", SIGTRAP},
    {"SIGTSTP", SIGTSTP}, {"SIGTTIN", SIGTTIN}, {"SIGTTOU", SIGTTOU},     {"SIGURG", SIGURG},
    {"SIGUSR1", SIGUSR1}, {"SIGUSR2", SIGUSR2}, {"SIGVTALRM", SIGVTALRM}, {"SIGWINCH", SIGWINCH},
    {"SIGXCPU", SIGXCPU}, {"SIGXFSZ", SIGXFSZ},
});

// Counted from the nearer end.
std::string real_time_name(int number) {
  if (number - SIGRTMIN <= 15) return "SIGRTMIN" + (number == SIGRTMIN ? "" : "+" + std::to_string(number - SIGRTMIN));
  return "SIGRTMAX" + (number == SIGRTMAX ? "" : "-" + std::to_string(SIGRTMAX - number));
}

}  // namespace

std::optional<int> signal_number(std::string_view name) {
  for (const auto& [known, number] : kSignals) {
    if (known == name) return number;
  }
  for (int number = SIGRTMIN; number <= SIGRTMAX; ++number) {
    if (name == real_time_name(number)) return number;
  }
  return std::nullopt;
}

std::optional<std::string> usual_signal_name(std::string_view spelling) {
  std::string name = upper_case(spelling);
  if (!name.starts_with("SIG")) name.insert(0, "SIG");
  if (const auto number = parse_integer(spelling)) {
    const auto* known = std::ranges::find(kSignals, *number, [](const auto& signal) { return signal.second; });
    if (known != kSignals.end()) name = known->first;
    if (*number >= SIGRTMIN && *number <= SIGRTMAX) name = real_time_name(static_cast<int>(*number));
  }
  return signal_number(name) ? std::optional{name} : std::nullopt;
}

std::vector<std::string_view> signal_names() {
  std::vector<std::string_view> names;
  names.reserve(kSignals.size());
  for (const auto& [name, number] : kSignals) names.push_back(name);
  return names;
}

}  // namespace podkeeper::manifests
