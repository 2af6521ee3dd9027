#include "agent/requests/shim_requests.h"

#include "agent/requests/api_access.h"
#include "agent/requests/container_limits.h"
#include "agent/requests/image_requests.h"
#include "agent/requests/log_requests.h"
#include "agent/requests/pod_names.h"
#include "agent/requests/volume_requests.h"
#include "manifests/values/signals.h"
#include "manifests/values/sysctls.h"
#include "runtime/process/tool.h"

namespace podkeeper::agent {
namespace {

std::optional<runtime::HookCommand> hook_command(JsonView container, const char* name, const Pod& pod,
                                                 const NodeFacts& node) {
  const JsonView hook = container["lifecycle"][name];
  if (hook["exec"]) return runtime::HookCommand{.argv = hook["exec"]["command"].strings()};
  if (!hook["httpGet"]) return std::nullopt;
  // Made by a child of the shim, so that the request outlives the agent like any other hook.
  const json::value request{{"httpGet", hook["httpGet"].value()},
                            {"ports", container["ports"].value()},
                            {"podIP", pod.reached_at(node.address)}};
  return runtime::HookCommand{{node.own_program, "http-hook"}, {kHttpHookVariable + ("=" + to_text(request))}};
}

// A manifest's command replaces both of the image's parts, and its args only the second.
Result<std::vector<std::string>> command_line(JsonView container, const HostImage& image, const Variables& variables) {
  std::vector<std::string> argv;
  if (!container["command"]) argv = image.command;
  if (!container["command"] && !container["args"]) argv.insert(argv.end(), image.args.begin(), image.args.end());
  for (const JsonView words : {container["command"], container["args"]}) {
    auto expanded = expand_words(words, variables);
    if (!expanded) return expanded.error();
    std::ranges::move(*expanded, std::back_inserter(argv));
  }
  if (argv.empty()) return Error{"no command is specified, by the container or by its image"};
  return argv;
}

// The image's own variables count least, and expansion does not see them. HOME is added with the account.
std::vector<std::string> environment_block(Variables variables, const HostImage& image, const std::string& host_name) {
  variables.insert(image.environment.begin(), image.environment.end());
  variables.insert({{"PATH", runtime::kSystemPath}, {"HOSTNAME", host_name}});
  std::vector<std::string> block;
  for (const auto& [name, value] : variables) block.push_back(std::string{name}.append("=").append(value));
  return block;
}

// On the host's network too, a StatefulSet's pods commonly tell their ordinal by it.
std::string host_name_variable(const Pod& pod, const PodInputs& inputs) {
  const JsonView spec = pod.spec_document();
  const bool is_member =
      pod.is_assigned() && spec["hostname"].text() == pod.spec.key.name && !spec["hostNetwork"].is_true();
  return pod.spec.has_own_address || is_member ? host_name_of(pod, inputs) : inputs.node.host_name;
}

std::optional<runtime::ConsoleOptions> console_options(JsonView container) {
  const runtime::ConsoleOptions options{container["stdin"].is_true(), container["stdinOnce"].is_true(),
                                        container["tty"].is_true()};
  return options.has_input || options.has_terminal ? std::optional{options} : std::nullopt;
}

// Only the node knows whether the pod has IPC of its own, since that depends on hostImages.
Result<void> add_sysctls(const Pod& pod, StartRequest& request) {
  for (const JsonView sysctl : pod.spec_document()["securityContext"]["sysctls"].items()) {
    std::string path = sysctl["name"].string();
    const bool is_own = manifests::is_network_sysctl(path) ? pod.spec.has_own_address : request.has_own_ipc;
    if (!is_own || !manifests::is_safe_sysctl(path))
      return Error{"the sysctl " + quote(path) + " would be set for the whole host, whose namespace the pod is in"};
    std::ranges::replace(path, '.', '/');
    request.sysctls.push_back({std::move(path), sysctl["value"].string()});
  }
  return {};
}

Result<StartRequest> configure(const Pod& pod, std::size_t index, const PodVolumes& volumes, const PodInputs& inputs) {
  const NodeFacts& node = inputs.node;
  const JsonView container = pod.container_document(index);
  const ContainerSpec& spec = pod.spec.containers[index];
  const HostImage* served = node.settings.host_images.find(spec.image);
  const runtime::Image* pulled = spec.has_image ? &pod.live.fetches.at(spec.name).answer.value().image : nullptr;
  const HostImage image = served != nullptr ? *served : (pulled != nullptr ? defaults_of(*pulled) : HostImage{});
  const HostImage* named = spec.image == "host" ? nullptr : &image;
  if (served != nullptr && wants_seccomp(pod.document(), container))
    return Error{"seccompProfile is not supported for an image that hostImages serves"};

  auto environment = resolve_environment(container, pod, inputs);
  if (!environment) return environment.error();
  auto argv = command_line(container, image, environment->variables);
  if (!argv) return argv.error();
  auto credentials = credentials_of(container, pod, named, node);
  if (!credentials) return credentials.error();
  auto mounts = resolve_mounts(container, environment->variables, pod, volumes, node.state);
  if (!mounts) return mounts.error();

  StartRequest request{
      .container = spec.name,
      .run = pod.container(index).next_run(),
      .argv = std::move(*argv),
      .environment = environment_block(environment->variables, image, host_name_variable(pod, inputs)),
      .working_dir =
          absolute_path(container["workingDir"].text().empty() ? image.working_dir : container["workingDir"].text()),
      .log = log_options(pod, index, node),
      .stop_signal = manifests::signal_number(spec.stop_signal).value_or(SIGTERM),
      .grace = pod.spec.grace,
      .storage = {.secrets = {environment->secrets.begin(), environment->secrets.end()}},
      .sandbox = {.mounts = std::move(*mounts),
                  .read_only_root = container["securityContext"]["readOnlyRootFilesystem"].is_true(),
                  .scratch = node.state.scratch(pod.uid()),
                  .message = runtime::Mount{.source = node.state.termination_message(pod.uid(), spec.name),
                                            .target = absolute_path(container["terminationMessagePath"].text())}},
      .credentials = std::move(*credentials),
      .privileges = privileges_of(container, named),
      .post_start = hook_command(container, "postStart", pod, node),
      .has_own_ipc = pod.spec.has_image() && !pod.spec_document()["hostIPC"].is_true(),
      .message_from_log = container["terminationMessagePolicy"].text() == "FallbackToLogsOnError",
      .console = console_options(container)};
  request.privileges.oom_score_adj = oom_score_adj(pod.spec, spec, node.capacity.memory);
  request.sandbox.working_dir = request.working_dir;
  request.sandbox.make_working_dir = served != nullptr;
  if (served != nullptr) request.sandbox.copy_on_write = {"/run", "/tmp"};
  request.sandbox.file_overrides = file_overrides_for(pod, inputs);
  if (const auto address = Ipv4::parse(pod.record().address))
    request.network = {*address, host_name_of(pod, inputs), node.state.network_socket()};
  if (pod.spec.lease) request.lease = {pod.live.lease, pod.record().cgroups};
  if (!pod.record().cgroups.empty()) {
    request.cgroup = pod.record().cgroups.at(index);
    request.cgroup_settings = cgroup_settings(spec, node);
  }
  if (const auto added = add_sysctls(pod, request); !added) return added.error();
  if (const auto put = pulled != nullptr ? put_into(*pulled, pod, index, node, request) : Result<void>{}; !put)
    return put.error();
  return request;
}

}  // namespace

std::variant<StartRequest, WaitReason> start_request(const Pod& pod, std::size_t index, const PodInputs& inputs) {
  PodVolumes volumes = resolve_volumes(pod, inputs, token_mount_problem(pod, index, inputs.node).empty());
  if (!volumes.missing.empty() && !pod.has_run_under_this_shim()) return mount_wait_reason(volumes.missing);
  auto request = configure(pod, index, volumes, inputs);
  if (!request) return WaitReason{"CreateContainerConfigError", request.error().message};
  std::ranges::move(volumes.request.volumes, std::back_inserter(request->storage.volumes));
  std::ranges::move(volumes.request.secrets, std::back_inserter(request->storage.secrets));
  return std::move(*request);
}

runtime::StopRequest stop_request(const Pod& pod, const StopContainer& stop, const NodeFacts& node) {
  runtime::StopRequest request{.container = pod.spec.containers[stop.container].name,
                               .run = stop.run,
                               .times = stop.times,
                               .unhealthy = stop.unhealthy};
  if (stop.run_pre_stop) request.pre_stop = hook_command(pod.container_document(stop.container), "preStop", pod, node);
  return request;
}

}  // namespace podkeeper::agent
