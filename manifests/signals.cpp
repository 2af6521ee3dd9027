#include "manifests/signals.h"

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

}  // namespace

std::optional<int> signal_number(std::string_view name) {
  for (const auto& [known, number] : kSignals) {
    if (known == name) return number;
  }
  for (int offset = 0; offset <= 15; ++offset) {
    if (name == "SIGRTMIN" + (offset == 0 ? "" : "+" + std::to_string(offset))) return SIGRTMIN + offset;
    if (offset < 15 && name == "SIGRTMAX" + (offset == 0 ? "" : "-" + std::to_string(offset))) return SIGRTMAX - offset;
  }
  return std::nullopt;
}

std::optional<std::string> usual_signal_name(std::string_view spelling) {
  std::string name{spelling};
  for (char& letter : name) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  if (!name.starts_with("SIG")) name.insert(0, "SIG");
  if (const auto number = parse_integer(spelling)) {
    const auto* known = std::ranges::find(kSignals, *number, [](const auto& signal) { return signal.second; });
    const std::int64_t offset = std::clamp<std::int64_t>(*number, 0, NSIG) - SIGRTMIN;
    name = known != kSignals.end() ? known->first : "SIGRTMIN" + (offset == 0 ? "" : "+" + std::to_string(offset));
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
