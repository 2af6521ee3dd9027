// podkeeper-coordinator STATE_DIR CONFIG LISTEN service|child
//
// What `podkeeper coordinator` becomes. It is a program of its own so that its code takes none of the agent's memory.
#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>

#include <csignal>

#include "agent/membership.h"
#include "agent/settings.h"
#include "api/connection.h"
#include "base/base64.h"
#include "base/host.h"
#include "base/log.h"
#include "base/state_file.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "coordinator/coordinator.h"
#include "systemd/notify.h"

namespace podkeeper::cli {
namespace {

constexpr uid_t kNobody = 65534;

// As for the agent, a slip in the settings must not leave a cluster without its coordinator.
Result<agent::Settings> settings_for(const Arguments& arguments) {
  const agent::SettingsFile file = agent::read_settings(arguments.config);
  if (!has_errors(file.diagnostics)) return file.settings;
  const auto& fault =
      *std::ranges::find(file.diagnostics, manifests::Severity::kError, &manifests::Diagnostic::severity);
  const auto last_good = read_state_file(arguments.state.last_good_settings());
  if (!last_good) return Error{fault.format(arguments.config)};
  log::warn(fault.format(arguments.config) + "; carrying on with the last good settings");
  return agent::parse_settings(JsonView{*last_good}["text"].string()).settings;
}

// Its files stay root's: it has them open, and can reach nothing else that the node keeps.
Result<void> give_up_root() {
  if (::geteuid() != 0) return {};
  const passwd* own = ::getpwnam("podkeeper");
  const uid_t user = own != nullptr ? own->pw_uid : kNobody;
  if (::setgroups(0, nullptr) != 0 || ::setgid(own != nullptr ? own->pw_gid : kNobody) != 0 || ::setuid(user) != 0 ||
      ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
    return os_error("become the user", std::to_string(user));
  return {};
}

Outcome run(const Arguments& arguments) {
  log::open(systemd::stderr_is_journal() ? log::Target::kJournal : log::Target::kStandardError);
  if (arguments.is_child) {
    log::open([](bool is_warning, const std::string& message) {
      if (is_warning) print_error("coordinator: " + message + "\n");
    });
  }
  const auto settings = settings_for(arguments);
  // The agent beside it says the same.
  if (!settings) return arguments.is_child ? Outcome{1} : settings.error();
  const auto token = api::JoinToken::parse(settings->join_token);
  if ((token && !agent::is_own_token(*token, arguments.state)) || path_exists(arguments.state.membership())) {
    log::info(
        "this node is of another machine's cluster, and so runs no coordinator; to leave that, remove the setting join "
        "and " +
        arguments.state.membership().native());
    systemd::notify_ready();
    return 0;
  }
  const auto listen = arguments.listen.empty() ? settings->listen : api::parse_address(arguments.listen);
  if (!listen && !arguments.listen.empty())
    return Error{"--listen " + quote(arguments.listen) + " must be an address and a port, like 0.0.0.0:7443"};

  raise_descriptor_limit();
  const pid_t parent = ::getppid();
  const auto on_open = [&](const std::string& pin) -> Result<void> {
    // It only guards against a slip, and is not worth failing for on a full disk.
    if (read_file(arguments.state.own_pin()).value_or("") != encode_base64(pin))
      std::ignore = write_durably(arguments.state.own_pin(), encode_base64(pin));
    if (auto dropped = give_up_root(); !dropped || !arguments.is_child) return dropped;
    // A change of user clears this.
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    return ::getppid() == parent ? Result<void>{} : Error{"its parent has gone"};
  };
  const auto on_ready = [&] {
    systemd::notify_ready();
    if (!arguments.is_child) return;
    print("ready\n");
    flush_output();
    ::dup2(STDERR_FILENO, STDOUT_FILENO);
  };
  const auto ended = coordinator::run_coordinator(
      {arguments.state.database(),
       arguments.state.coordinator_socket(),
       listen,
       {settings->node_grace, settings->eviction_timeout, settings->failover_after, settings->network},
       settings->node_certificate_lifetime,
       on_open,
       on_ready,
       systemd::notify_alive});
  return ended ? Outcome{0} : ended.error();
}

Outcome run_with(const std::vector<std::string>& words) {
  if (words.size() != 4) return Error{"this program is started by `podkeeper coordinator`"};
  return run({.state = {words[0]}, .config = words[1], .listen = words[2], .is_child = words[3] == "child"});
}

}  // namespace
}  // namespace podkeeper::cli

int main(int argc, char** argv) {
  try {
    const auto outcome = podkeeper::cli::run_with({argv + 1, argv + argc});
    if (!outcome) podkeeper::cli::print_failure(outcome.error().message);
    return outcome.value_or(1);
  } catch (const std::exception& error) {
    podkeeper::cli::print_failure(error.what());
    return 1;
  }
}
