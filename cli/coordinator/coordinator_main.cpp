// podkeeper-coordinator service|child STATE_DIR CONFIG ETCD LISTEN
// podkeeper-coordinator backup|restore STATE_DIR CONFIG ETCD FILE
//
// `podkeeper coordinator`, `backup` and `restore` exec this program. It is a program of its own so that its code takes
// none of the agent's memory.
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sysexits.h>

#include <csignal>

#include "agent/cluster/membership.h"
#include "agent/settings/node_facts.h"
#include "base/os/host.h"
#include "base/os/log.h"
#include "base/os/state_file.h"
#include "cli/coordinator/backups.h"
#include "cli/coordinator/coordinator_home.h"
#include "cli/output/terminal.h"
#include "coordinator/auth/audit_file.h"
#include "coordinator/server/coordinator.h"
#include "systemd/notify.h"

namespace podkeeper::cli {
namespace {

constexpr uid_t kNobody = 65534;

// As for the agent, a mistake in the settings must not leave a cluster without its coordinator.
Result<agent::Settings> settings_for(const Arguments& arguments, bool is_daemon) {
  const agent::SettingsFile file = agent::read_settings(arguments.config);
  if (!has_errors(file.diagnostics)) return file.settings;
  const auto& fault =
      *std::ranges::find(file.diagnostics, manifests::Severity::kError, &manifests::Diagnostic::severity);
  const auto last_good = read_state_file(arguments.state.last_good_settings());
  if (!last_good || !is_daemon) return Error{fault.format(arguments.config)};
  log::warn(fault.format(arguments.config) + "; carrying on with the last good settings");
  return agent::parse_settings(JsonView{*last_good}["text"].string()).settings;
}

Result<api::EtcdSettings> etcd_for(const Arguments& arguments, api::EtcdSettings etcd) {
  if (arguments.etcd.empty()) return etcd;
  etcd.members.clear();
  for (const std::string_view url : split(arguments.etcd, ',')) {
    if (const auto added = etcd.add_member(trim(url)); !added) return Error{"--etcd " + added.error().message};
  }
  return etcd;
}

bool has_joined(const agent::StateDir& state, const agent::Settings& settings) {
  const auto token = api::JoinToken::parse(settings.join_token);
  return (token && !agent::is_own_token(*token, state)) || path_exists(state.membership());
}

Result<void> prepare_for_etcd(const agent::StateDir& state, const agent::Settings& settings,
                              coordinator::Options& options) {
  const auto expected = ExpectedCluster::of(state, settings);
  const auto machine = expected ? machine_name(state) : expected.error();
  if (!machine) return machine.error();
  options.machine = *machine;
  options.check_cluster = [expected](const std::string& pin) { return expected->check(pin); };
  options.on_coordinators = std::bind_front(&KnownCoordinators::note, std::make_shared<KnownCoordinators>(state));
  return {};
}

// Its files stay root's: it has them open, and can reach nothing else that the node keeps. Only the audit log becomes
// its own, since it must make new files there.
Result<void> give_up_root(const UniqueFd& audit_folder) {
  if (::geteuid() != 0) return {};
  const passwd* own = ::getpwnam("podkeeper");
  const uid_t user = own != nullptr ? own->pw_uid : kNobody;
  const gid_t group = own != nullptr ? own->pw_gid : kNobody;
  for (const char* name : {".", coordinator::kAuditFiles[0]}) {
    if (audit_folder && ::fchownat(audit_folder.get(), name, user, group, AT_SYMLINK_NOFOLLOW) != 0 && errno != ENOENT)
      log::warn(os_error("take over the audit log's", name).message);
  }
  if (::setgroups(0, nullptr) != 0 || ::setgid(group) != 0 || ::setuid(user) != 0 ||
      ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
    return os_error("become the user", std::to_string(user));
  return {};
}

// A cluster is not left without its coordinator for want of an audit log.
UniqueFd open_audit_folder(const Path& folder) {
  const auto made = make_directories(folder);
  auto opened = made ? open_file(folder, O_RDONLY | O_DIRECTORY) : made.error();
  if (!opened) log::warn(opened.error().message + "; there is no audit log");
  return opened ? std::move(*opened) : UniqueFd{};
}

Outcome serve(const Arguments& arguments, const agent::Settings& settings, const api::EtcdSettings& etcd) {
  const agent::StateDir& state = arguments.state;
  if (etcd.members.empty() && has_joined(state, settings)) {
    const std::string remedy = "to leave that, remove the setting join and " + state.membership().native();
    log::info("this node is of another machine's cluster, and so runs no coordinator; " + remedy);
    systemd::notify_ready();
    return 0;
  }
  const auto listen = arguments.listen.empty() ? settings.listen : api::parse_address(arguments.listen);
  if (!listen && !arguments.listen.empty())
    return Error{"--listen " + quote(arguments.listen) + " must be an address and a port, like 0.0.0.0:7443"};
  const auto lock = lock_coordinator_folder(state);
  if (!lock) return lock.error();

  raise_descriptor_limit();
  const UniqueFd audit_folder = settings.audit_log_bytes > 0 ? open_audit_folder(state.audit_log()) : UniqueFd{};
  coordinator::Options options{
      .database = state.database(),
      .etcd = etcd,
      .socket = state.coordinator_socket(),
      .listen = listen,
      .node_address = settings.node_address,
      .settings = {settings.node_grace, settings.eviction_timeout, settings.failover_after, settings.network,
                   settings.maintenance.reboot_window, settings.maintenance.backup_schedule,
                   settings.maintenance.backup_keep, agent::system_info().release},
      .node_certificate_lifetime = settings.node_certificate_lifetime,
      .audit_folder = audit_folder.get(),
      .audit_size = audit_folder ? settings.audit_log_bytes : 0,
      .on_tick = systemd::notify_alive};
  LastRevision last_revision{state, !etcd.members.empty()};
  options.on_revision = std::bind_front(&LastRevision::note, &last_revision);
  options.check_store = [&](JsonView authority, std::int64_t revision) {
    const Result<void> is_own = etcd.members.empty() ? check_own_database(state, authority) : Result<void>{};
    return is_own ? last_revision.check(authority, revision) : is_own;
  };
  options.on_open = [&](const std::string& pin, const api::Credentials& access, const api::Address& own) {
    const pid_t parent = ::getppid();
    Result<void> done = remember_cluster(state, pin, access, own);
    if (done) done = give_up_root(audit_folder);
    // A change of user clears the parent-death signal.
    if (arguments.is_child) die_with_parent(parent);
    return done;
  };
  options.on_ready = [&] {
    systemd::notify_ready();
    if (!arguments.is_child) return;
    print("ready\n");
    flush_output();
    ::dup2(STDERR_FILENO, STDOUT_FILENO);
  };
  Result<void> done = etcd.members.empty() ? check_never_used_etcd(state) : prepare_for_etcd(state, settings, options);
  if (done) done = coordinator::run_coordinator(options);
  return done ? Outcome{0} : done.error();
}

Outcome run_with(const std::vector<std::string>& words) {
  if (words.size() != 5) return Error{"this program is started by `podkeeper coordinator`"};
  const std::string& job = words[0];
  const Arguments arguments{
      .state = {words[1]}, .config = words[2], .listen = words[4], .etcd = words[3], .is_child = job == "child"};
  log::open(systemd::stderr_is_journal() ? log::Target::kJournal : log::Target::kStandardError);
  if (arguments.is_child) {
    log::open([](bool is_warning, const std::string& message) {
      if (is_warning) print_error("coordinator: " + message + "\n");
    });
  }
  const auto settings = settings_for(arguments, job == "service" || arguments.is_child);
  if (!settings) return settings.error();
  const auto etcd = etcd_for(arguments, settings->etcd);
  if (!etcd) return etcd.error();
  if (job == "backup") return write_backup(arguments, *etcd, words[4]);
  if (job == "restore") return restore_backup(arguments, *etcd, words[4]);
  return serve(arguments, *settings, *etcd);
}

}  // namespace
}  // namespace podkeeper::cli

int main(int argc, char** argv) {
  try {
    const auto outcome = podkeeper::cli::run_with({argv + 1, argv + argc});
    if (!outcome) podkeeper::cli::print_failure(outcome.error().message);
    return outcome ? *outcome : (outcome.error().is(podkeeper::ErrorKind::kWrongCluster) ? EX_CONFIG : 1);
  } catch (const std::exception& error) {
    podkeeper::cli::print_failure(error.what());
    return 1;
  }
}
