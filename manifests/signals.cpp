#include "manifests/signals.h"

#include <array>
#include <csignal>
#include <string>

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

std::vector<std::string_view> signal_names() {
  std::vector<std::string_view> names;
  names.reserve(kSignals.size());
  for (const auto& [name, number] : kSignals) names.push_back(name);
  return names;
}

}  // namespace podkeeper::manifests
