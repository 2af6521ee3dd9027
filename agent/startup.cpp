#include "agent/startup.h"

#include <fcntl.h>
#include <sys/file.h>

#include "agent/housekeeper.h"
#include "base/host.h"
#include "base/log.h"
#include "base/state_file.h"
#include "base/unix_socket.h"
#include "manifests/names.h"

namespace podkeeper::agent {
namespace {

Result<UniqueFd> lock_state(const StateDir& state, const char* advice) {
  auto lock = [&]() -> Result<UniqueFd> {
    if (auto made = make_directories(state.root); !made) return made.error();
    return open_file(state.lock(), O_RDONLY | O_CREAT);
  }();
  if (!lock)
    return Error{lock.error().message +
                 (lock.error().code == EACCES ? "; run as root, or choose another --state-dir" : "")};
  if (::flock(lock->get(), LOCK_EX | LOCK_NB) != 0) {
    return Error{"another agent is using " + state.root.native() + "; stop it, or choose another --state-dir" + advice};
  }
  return lock;
}

// A node that has run before must not be left without an agent by a slip in its settings.
Result<void> load_settings(Startup& startup) {
  const AgentOptions& options = startup.options;
  SettingsFile file = read_settings(options.settings_file);
  std::vector<std::string> lines;
  for (const manifests::Diagnostic& diagnostic : file.diagnostics) {
    startup.settings_problems.push_back({options.settings_file, diagnostic});
    lines.push_back(diagnostic.format(options.settings_file.native()));
  }
  const auto last_good = read_state_file(options.state.last_good_settings());
  if (!last_good && last_good.error().code == ENOTSUP) return last_good.error();
  const JsonView last = last_good ? JsonView{*last_good} : JsonView{};
  if (has_errors(file.diagnostics)) {
    const bool has_run = last_good || path_exists(options.state.pods());
    if (options.mode == Mode::kForeground || (options.mode == Mode::kService && !has_run)) {
      return Error{"the settings are not valid\n" + join(lines, "\n")};
    }
    file = parse_settings(last["text"].string());
    lines.emplace_back("carrying on with the last good settings");
  } else if (options.mode != Mode::kStopPods &&
             (last["text"].text() != file.bytes || last["nodeName"].text() != options.node_name)) {
    const auto saved = write_durably(options.state.last_good_settings(),
                                     state_file_text({{"text", file.bytes}, {"nodeName", options.node_name}}));
    if (!saved) lines.push_back(saved.error().message);
  }
  for (const std::string& line : lines) log::warn(line);
  startup.settings = std::move(file.settings);
  if (!options.manifests.empty()) startup.settings.manifests = std::filesystem::absolute(options.manifests);
  if (!options.join_token.empty()) startup.settings.join_token = options.join_token;
  if (!options.cgroup_root.empty()) startup.settings.cgroup_root = options.cgroup_root;
  return {};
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
  const auto& wanted = startup.settings.pids_limit;
  if (startup.enforces("pids")) return std::min(wanted.value_or(most_tasks() / 2), most_tasks());
  return 0;
}

}  // namespace

NodeFacts gather_facts(const Startup& startup) {
  const Levels levels = read_levels(startup.options.state);
  const auto capacity = [&](Supply supply) { return levels.at(static_cast<std::size_t>(supply)).capacity; };
  return {.settings = startup.settings,
          .state = startup.options.state,
          .own_program = own_executable(),
          .name = startup.options.node_name,
          .host_name = host_name(),
          .address = node_address(startup),
          .boot_id = boot_id(),
          .is_root = ::geteuid() == 0,
          .capabilities = bounding_capabilities(),
          .cgroup_prefix = startup.cgroup_prefix(),
          .enforces_cpu = startup.enforces("cpu"),
          .enforces_memory = startup.enforces("memory"),
          .pids_limit = pids_limit(startup),
          .capacity = {processor_count() * 1000, capacity(Supply::kMemory), capacity(Supply::kDisk)},
          .name_files = {read_file("/etc/resolv.conf").value_or(""), read_file("/etc/hosts").value_or(""),
                         read_file("/etc/nsswitch.conf").value_or("")},
          .has_joined = startup.memberships.any()};
}

Result<Path> find_program(const std::string& name) {
  const Path beside = own_executable().parent_path();
  const Path installed = beside.parent_path() / "libexec/podkeeper" / name;
  for (const Path& candidate : {beside / name, installed}) {
    if (::access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  return Error{installed.native() + " is missing; install podkeeper again"};
}

Result<Startup> prepare_startup(AgentOptions options) {
  if (const auto fault = manifests::dns_subdomain_fault(options.node_name);
      !fault.empty() && !options.node_name.empty()) {
    return Error{"the node name " + quote(options.node_name) + " " + std::string{fault}};
  }
  const auto stored = Membership::load(options.state);
  if (!stored) return stored.error();
  // Its certificate has the name that it joined by, whatever the host is called since.
  if (options.node_name.empty()) options.node_name = *stored ? (*stored)->node_name : lower_case(host_name());
  Startup startup{.options = std::move(options)};
  const StateDir& state = startup.options.state;

  auto shim = find_program("podkeeper-shim");
  if (!shim) return shim.error();
  startup.shim_program = std::move(*shim);
  auto lock = lock_state(state, startup.options.join_token.empty()
                                    ? ""
                                    : ". For the service to join, put `join: TOKEN` in its settings, and restart it");
  if (!lock) return lock.error();
  startup.lock = std::move(*lock);
  if (auto loaded = load_settings(startup); !loaded) return loaded.error();
  raise_descriptor_limit();
  startup.memberships.held = *stored;
  if (auto prepared = prepare_to_join(startup); !prepared) return prepared.error();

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
