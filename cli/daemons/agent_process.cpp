// The commands that run an agent, and the helpers that its units and hooks run.
#include <csignal>

#include "agent/agent.h"
#include "agent/identity.h"
#include "agent/requests/shim_requests.h"
#include "agent/runners/http_hook.h"
#include "base/os/host.h"
#include "base/os/log.h"
#include "cli/daemons/coordinator_process.h"
#include "cli/output/console.h"
#include "cli/output/terminal.h"
#include "cli/output/timeline.h"
#include "systemd/notify.h"

namespace podkeeper::cli {
namespace {

agent::AgentOptions options_for(agent::Mode mode, const Arguments& arguments) {
  return {mode,
          arguments.state,
          arguments.config,
          arguments.manifests,
          arguments.cgroup_root,
          arguments.node_name,
          arguments.join_token};
}

Outcome run_in_background(agent::Mode mode, const Arguments& arguments) {
  log::open(systemd::stderr_is_journal() ? log::Target::kJournal : log::Target::kStandardError);
  const auto ended = agent::run_agent(options_for(mode, arguments));
  return ended ? Outcome{0} : ended.error();
}

void show_output(Console& console, const agent::StateDir& state, const agent::Pod& pod, WallTime since) {
  for (const agent::ContainerState& container : pod.record().containers) {
    if (!container.current || (container.current->finished_at && container.current->finished_wall < since)) continue;
    const std::string& name = container.current->container;
    console.follow(pod.spec.display_name() + (pod.container_count() > 1 ? "/" + name : ""), state.logs(pod.uid(), name),
                   container.current->run);
  }
}

// The agent checks this too, but only after the coordinator has opened the state.
Result<void> check_state_for_run(const Arguments& arguments, agent::Settings settings) {
  const auto identity = agent::Identity::load(arguments.state);
  if (!identity) return identity.error();
  settings.manifests = std::filesystem::absolute(arguments.manifests);
  return agent::check_manifest_directory(arguments.state, *identity, settings, true);
}

}  // namespace

Outcome run_in_foreground(const Arguments& arguments) {
  if (const auto listing = list_directory(arguments.manifests); !listing)
    return Error{listing.error().message + "; `podkeeper run` takes a directory of manifests"};
  agent::SettingsFile file = agent::read_settings(arguments.config);
  // With bad settings the agent refuses to start, and says why.
  const bool has_settings = !has_errors(file.diagnostics);
  if (const auto ours = has_settings ? check_state_for_run(arguments, std::move(file.settings)) : Result<void>{}; !ours)
    return ours.error();
  auto inotify = Inotify::open();
  if (!inotify) return inotify.error();
  std::optional<Console> console{std::in_place, std::move(*inotify)};
  log::open([&](bool is_warning, const std::string& message) { console.value().show_event(is_warning, message); });
  agent::AgentOptions options = options_for(agent::Mode::kForeground, arguments);
  options.on_pod_changed = [&, since = wall_now()](const agent::Pod& pod) {
    show_output(console.value(), arguments.state, pod, since);
  };

  std::optional<LocalCoordinator> coordinator;
  if (has_settings) coordinator.emplace(arguments);
  const auto ended = agent::run_agent(std::move(options));
  // A second Ctrl-C must not suppress the timeline.
  std::signal(SIGINT, SIG_IGN);
  coordinator.reset();
  console.reset();
  if (!ended) return ended.error();
  if (const auto& report = *ended) print("\n" + draw_report(*report));
  return 0;
}

Outcome run_service(const Arguments& arguments) { return run_in_background(agent::Mode::kService, arguments); }

Outcome stop_pods(const Arguments& arguments) { return run_in_background(agent::Mode::kStopPods, arguments); }

Outcome hold_pods(const Arguments& /*arguments*/) {
  if (environment_variable("NOTIFY_SOCKET").empty()) return Error{"only podkeeper-pods.service runs this command"};
  const auto shim = agent::find_program("podkeeper-shim");
  if (!shim) return shim.error();
  // Pods run without cgroups too; the agent says what is then not enforced.
  if (const auto moved = runtime::CgroupRoot::vacate_own_cgroup(); !moved) print_failure(moved.error().message);
  systemd::notify_ready();
  ::execl(shim->c_str(), shim->c_str(), "--hold", nullptr);
  return os_error("exec", *shim);
}

Outcome http_hook(const Arguments& /*arguments*/) {
  const auto request = parse_json(environment_variable(agent::kHttpHookVariable));
  if (!request) return Error{"only a pod's shim runs this command"};
  const auto response = agent::run_http_hook(*request);
  if (!response) return response.error();
  print("HTTP " + std::to_string(response->status) + " " + response->body.substr(0, 1024) + "\n");
  return 0;
}

}  // namespace podkeeper::cli
