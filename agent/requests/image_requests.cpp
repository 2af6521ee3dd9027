#include "agent/requests/image_requests.h"

#include "agent/requests/container_limits.h"
#include "agent/requests/oci_config.h"
#include "manifests/values/signals.h"

namespace podkeeper::agent {
namespace {

constexpr std::int64_t kSharedMemoryBytes = 64 << 20;

Result<runtime::Account> account_in(const runtime::Image& image, runtime::Credentials credentials, JsonView container,
                                    const Pod& pod) {
  const auto colon = image.user.find(':');
  if (!credentials.group && colon != std::string::npos && !security_setting(container, pod, "runAsUser")) {
    const auto group = runtime::find_group(image.user.substr(colon + 1), image.accounts);
    if (!group) return group.error();
    credentials.group = *group;
  }
  if (credentials.user.empty()) credentials.user = "0";
  auto account = runtime::find_account(credentials, image.accounts);
  if (account && account->identity.user == 0 && security_setting(container, pod, "runAsNonRoot").is_true())
    return Error{"container has runAsNonRoot and image will run as root; set runAsUser"};
  return account;
}

// The pod's containers share it, unless they have a volume there.
void add_shared_memory(const Pod& pod, const StateDir& state, StartRequest& request) {
  const std::string path = "/dev/shm";
  const auto covers_it = [&](const runtime::Mount& mount) { return mount.target == path || mount.target == "/dev"; };
  if (std::ranges::any_of(request.sandbox.mounts, covers_it)) return;
  const std::string source = request.has_own_ipc ? state.shared_memory(pod.uid()).native() : path;
  request.sandbox.mounts.push_back({.source = source, .target = path});
  if (!request.has_own_ipc) return;
  request.storage.volumes.push_back({.name = path,
                                     .kind = runtime::VolumeKind::kMemory,
                                     .path = source,
                                     .memory_bytes = kSharedMemoryBytes,
                                     .is_sticky = true,
                                     .is_data_only = true});
}

}  // namespace

HostImage defaults_of(const runtime::Image& image) {
  HostImage defaults{image.command, image.args, {}, image.working_dir, image.user.substr(0, image.user.find(':'))};
  for (const std::string& variable : image.environment) {
    if (const auto equals = variable.find('='); equals != std::string::npos && equals > 0)
      defaults.environment[variable.substr(0, equals)] = variable.substr(equals + 1);
  }
  return defaults;
}

Result<std::string> stop_signal_of(const Pod& pod, std::size_t index, const runtime::Image& image) {
  if (image.stop_signal.empty() || pod.container_document(index)["lifecycle"]["stopSignal"])
    return pod.spec.containers[index].stop_signal;
  if (auto name = manifests::usual_signal_name(image.stop_signal)) return *name;
  return Error{"the image's stop signal " + quote(image.stop_signal) + " is unknown; set lifecycle.stopSignal"};
}

Result<void> put_into(const runtime::Image& image, const Pod& pod, std::size_t index, const NodeFacts& node,
                      StartRequest& request) {
  const JsonView container = pod.container_document(index);
  const auto signal = stop_signal_of(pod, index, image);
  if (!signal) return signal.error();
  request.stop_signal = manifests::signal_number(*signal).value();
  const auto account = account_in(image, request.credentials, container, pod);
  if (!account) return account.error();
  if (std::ranges::none_of(request.environment, [](const std::string& entry) { return entry.starts_with("HOME="); }))
    request.environment.push_back("HOME=" + account->home);
  add_shared_memory(pod, node.state, request);
  auto spec = image_spec(request, account->identity, container, pod, node);
  if (!spec) return spec.error();
  request.sandbox.image = std::move(*spec);
  return {};
}

}  // namespace podkeeper::agent
