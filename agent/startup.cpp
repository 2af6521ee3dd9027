#include "agent/startup.h"

#include <fcntl.h>
#include <sys/file.h>

#include "agent/identity.h"
#include "base/json_fields.h"
#include "base/os/host.h"
#include "base/os/log.h"
#include "base/os/state_file.h"
#include "base/os/unix_socket.h"
#include "manifests/yaml/secrecy.h"
#include "systemd/manager.h"

namespace podkeeper::agent {
namespace {

Result<UniqueFd> lock_state(const StateDir& state, const char* advice) {
  const auto made = make_directories(state.root);
  auto lock = made ? open_file(state.lock(), O_RDONLY | O_CREAT) : made.error();
  if (!lock)
    return Error{lock.error().message +
                 (lock.error().is_errno(EACCES) ? "; run as root, or choose another --state-dir" : "")};
  if (::flock(lock->get(), LOCK_EX | LOCK_NB) != 0)
    return Error{"another agent is using " + state.root.native() + "; stop it, or choose another --state-dir" + advice};
  return lock;
}

// A node that has run before must not be left without an agent by a typo in its settings. Returns the text in force.
Result<std::string> load_settings(Startup& startup) {
  const AgentOptions& options = startup.options;
  SettingsFile file = read_settings(options.settings_file);
  std::vector<std::string> lines;
  for (const manifests::Diagnostic& diagnostic : file.diagnostics) {
    startup.settings_problems.push_back({options.settings_file, diagnostic});
    lines.push_back(diagnostic.format(options.settings_file.native()));
  }
  for (const Path& exposed : exposed_secrets(options.settings_file, file))
    log::warn(manifests::exposure_warning(exposed));
  const auto last_good = read_state_file(options.state.last_good_settings());
  if (!last_good && last_good.error().is(ErrorKind::kNewerFormat)) return last_good.error();
  const JsonView last = last_good ? JsonView{*last_good} : JsonView{};
  if (has_errors(file.diagnostics)) {
    const bool has_run = last_good || path_exists(options.state.pods());
    if (options.mode == Mode::kForeground || (options.mode == Mode::kService && !has_run))
      return Error{"the settings are not valid\n" + join(lines, "\n")};
    file = parse_settings(last["text"].string());
    lines.emplace_back("carrying on with the last good settings");
  }
  for (const std::string& line : lines) log::warn(line);
  startup.settings = std::move(file.settings);
  if (!options.manifests.empty()) startup.settings.manifests = std::filesystem::absolute(options.manifests);
  if (!options.join_token.empty()) startup.settings.join_token = options.join_token;
  if (!options.cgroup_root.empty()) startup.settings.cgroup_root = options.cgroup_root;
  if (!startup.settings.pod_logs && options.mode == Mode::kService && ::geteuid() == 0)
    startup.settings.pod_logs = kDefaultPodLogs;
  return std::move(file.bytes);
}

Result<void> choose_directory(Startup& startup, const Identity& identity) {
  const AgentOptions& options = startup.options;
  Settings& settings = startup.settings;
  if (options.mode == Mode::kStopPods || (options.manifests.empty() && settings.names_manifests)) return {};
  const bool is_foreground = options.mode == Mode::kForeground;
  const auto allowed = check_manifest_directory(options.state, identity, settings, is_foreground);
  if (allowed) {
    settings.replaces_directory =
        is_foreground && !identity.manifests.empty() && !is_same_directory(identity.manifests, settings.manifests);
    return {};
  }
  if (!options.manifests.empty() || identity.is_foreground) return allowed.error();
  // The line may have been lost from the settings, which must not leave the node without an agent.
  settings.manifests = identity.manifests;
  const manifests::Diagnostic problem{.message = "staticPodPath is not set, and the last directory stays in use: " +
                                                 allowed.error().message};
  startup.settings_problems.push_back({options.settings_file, problem});
  log::warn(problem.format(options.settings_file.native()));
  return {};
}

// A node keeps its name whatever the host is called since: a member has it in its certificate, and on any node pods and
// volumes are bound to it. Only a first join starts afresh.
Result<void> choose_name(Startup& startup, const Identity& identity) {
  std::string& name = startup.options.node_name;
  auto& [held, sought] = startup.memberships;
  if (!name.empty()) return held || sought ? Result<void>{} : check_node_name(startup.options.state, identity, name);
  if (held) name = held->node_name;
  if (name.empty() && (held || !sought)) name = identity.node_name;
  if (name.empty()) name = lower_case(host_name());
  if (sought) sought->node_name = name;
  return {};
}

// Stores the settings and the identity. A full disk only gives a warning, since the agent must still start.
void remember_start(const Startup& startup, const Identity& last, const std::string& settings_text) {
  const AgentOptions& options = startup.options;
  const auto keep = [](const Path& path, const json::value& record) {
    const std::string text = state_file_text(record);
    if (read_file(path).value_or("") == text) return;
    if (const auto saved = write_durably(path, text); !saved) log::warn(saved.error().message);
  };
  keep(options.state.last_good_settings(), {{"text", settings_text}, {"nodeName", options.node_name}});
  // A `podkeeper run` on a service's own directory leaves the state the service's.
  const bool is_services = !last.manifests.empty() && !last.is_foreground;
  const bool keeps_name = startup.memberships.any() && !last.node_name.empty();
  keep(options.state.identity(),
       to_json(Identity{keeps_name ? last.node_name : options.node_name, startup.settings.manifests,
                        options.mode == Mode::kForeground && !is_services}));
}

Result<void> prepare_to_join(Startup& startup) {
  const AgentOptions& options = startup.options;
  if (startup.settings.join_token.empty() || options.mode == Mode::kStopPods) return {};
  const auto token = api::JoinToken::parse(startup.settings.join_token);
  if (!token) return Error{"--join " + token.error().message};
  const auto& held = startup.memberships.held;
  if (held && held->token_digest == short_hash(token->text())) return {};
  if (is_own_token(*token, options.state)) {
    log::warn("the join token is from this machine's own coordinator, and is not needed here");
    return {};
  }
  auto sought = Membership::apply_with(*token, options.node_name, options.state);
  if (!sought) return sought.error();
  startup.memberships.sought = std::move(*sought);
  return {};
}

// The network that the coordinator is on is the likeliest to reach the other nodes, and to be private.
std::string node_address(const Startup& startup) {
  if (!startup.settings.node_address.empty()) return startup.settings.node_address;
  const auto& [held, sought] = startup.memberships;
  const auto coordinator =
      held || sought ? api::parse_address((held ? held : sought)->address) : startup.settings.listen;
  const Ipv4 peer = Ipv4::parse(coordinator ? coordinator->host : "").value_or(Ipv4{});
  const std::string facing = peer == Ipv4{} || peer.is_loopback() ? "" : address_toward(peer);
  return facing.empty() ? host_address() : facing;
}

// By default a fork bomb leaves half of the machine's tasks to the other pods' hooks, and to the operator.
std::int64_t pids_limit(const Startup& startup) {
  return startup.enforces("pids") ? std::min(startup.settings.pids_limit.value_or(most_tasks() / 2), most_tasks()) : 0;
}

}  // namespace

NodeFacts gather_facts(const Startup& startup, const Levels& levels) {
  const auto capacity = [&](Supply supply) { return levels.at(static_cast<std::size_t>(supply)).capacity; };
  return {.settings = startup.settings,
          .state = startup.options.state,
          .own_program = own_executable(),
          .name = startup.options.node_name,
          .host_name = host_name(),
          .address = node_address(startup),
          .boot_id = boot_id(),
          .soft_reboots = startup.soft_reboots,
          .is_root = ::geteuid() == 0,
          .capabilities = bounding_capabilities(),
          .cgroup_prefix = startup.cgroup_prefix(),
          .enforces_cpu = startup.enforces("cpu"),
          .enforces_memory = startup.enforces("memory"),
          .pids_limit = pids_limit(startup),
          .capacity = {processor_count() * 1000, capacity(Supply::kMemory), capacity(Supply::kDisk)},
          .name_files = {read_file("/etc/resolv.conf").value_or(""), read_file("/etc/hosts").value_or(""),
                         read_file("/etc/nsswitch.conf").value_or("")},
          .has_joined = startup.memberships.any(),
          .started = monotonic_now(),
          .system = system_info()};
}

Result<Startup> prepare_startup(AgentOptions options) {
  if (const auto problem = manifests::dns_subdomain_problem(options.node_name);
      !problem.empty() && !options.node_name.empty()) {
    return Error{"the node name " + quote(options.node_name) + " " + std::string{problem}};
  }
  const auto stored = Membership::load(options.state);
  if (!stored) return stored.error();
  Startup startup{.options = std::move(options), .soft_reboots = systemd::soft_reboots()};
  const StateDir& state = startup.options.state;

  auto shim = find_program("podkeeper-shim");
  if (!shim) return shim.error();
  startup.shim_program = std::move(*shim);
  auto lock = lock_state(state, startup.options.join_token.empty()
                                    ? ""
                                    : ". For the service to join, put `join: TOKEN` in its settings, and restart it");
  if (!lock) return lock.error();
  startup.lock = std::move(*lock);
  const auto settings_text = load_settings(startup);
  if (!settings_text) return settings_text.error();
  const auto identity = Identity::load(state);
  if (!identity) return identity.error();
  if (auto chosen = choose_directory(startup, *identity); !chosen) return chosen.error();
  raise_descriptor_limit();
  startup.memberships.held = *stored;
  if (auto prepared = prepare_to_join(startup); !prepared) return prepared.error();
  if (auto chosen = choose_name(startup, *identity); !chosen) return chosen.error();
  if (startup.options.mode != Mode::kStopPods) remember_start(startup, *identity, *settings_text);

  // Pods can be watched over and stopped without it, on a disk that is full or read-only.
  if (auto listener = listen_unix(state.socket())) {
    startup.listener = std::move(*listener);
  } else {
    log::warn(listener.error().message + "; commands will not reach this agent");
  }
  if (auto cgroups =
          runtime::CgroupRoot::open(startup.settings.cgroup_root, "podkeeper-" + short_hash(state.root.native()))) {
    startup.cgroups = std::move(*cgroups);
  } else {
    startup.cgroup_error = cgroups.error().message;
    log::warn(startup.cgroup_error + "; pods are tracked by process group, and no limit is enforced");
  }
  if (startup.settings.pids_limit > 0 && !startup.enforces("pids"))
    log::warn("podPidsLimit is not enforced: there is no cgroup v2 pids controller to use");
  return startup;
}

}  // namespace podkeeper::agent
