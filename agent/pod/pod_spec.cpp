#include "agent/pod/pod_spec.h"

namespace podkeeper::agent {
namespace {

Duration seconds_in(JsonView count) { return clamped_seconds(count.integer().value_or(0)); }

HookSpec hook_spec(JsonView hook) { return {hook["exec"] || hook["httpGet"], seconds_in(hook["sleep"]["seconds"])}; }

std::optional<ProbeSpec> probe_spec(JsonView probe, Duration pod_grace) {
  if (!probe) return std::nullopt;
  const JsonView grace = probe["terminationGracePeriodSeconds"];
  return ProbeSpec{seconds_in(probe["initialDelaySeconds"]), seconds_in(probe["periodSeconds"]),
                   grace ? seconds_in(grace) : pod_grace,
                   static_cast<int>(probe["successThreshold"].integer().value_or(1)),
                   static_cast<int>(probe["failureThreshold"].integer().value_or(1))};
}

ContainerSpec container_spec(JsonView container, Role role, Duration pod_grace, const HostImages& images) {
  const JsonView lifecycle = container["lifecycle"];
  ContainerSpec spec{.name = container["name"].string(),
                     .image = container["image"].string(),
                     .has_image = !images.serves(container["image"].text()),
                     .role = role,
                     .stop_signal = lifecycle["stopSignal"].string(),
                     .post_start = hook_spec(lifecycle["postStart"]),
                     .pre_stop = hook_spec(lifecycle["preStop"]),
                     .requests = Resources::of(container["resources"]["requests"]),
                     .limits = Resources::of(container["resources"]["limits"])};
  if (const HostImage* image = images.find(spec.image); image != nullptr && spec.stop_signal.empty())
    spec.stop_signal = image->stop_signal;
  if (spec.stop_signal.empty()) spec.stop_signal = "SIGTERM";
  for (const ProbeKind kind : kProbeKinds) spec.probes[kind] = probe_spec(container[kProbeFields[kind]], pod_grace);
  return spec;
}

RestartPolicy restart_policy_named(std::string_view name) {
  if (name == "Never") return RestartPolicy::kNever;
  return name == "OnFailure" ? RestartPolicy::kOnFailure : RestartPolicy::kAlways;
}

}  // namespace

PodSpec PodSpec::of(JsonView pod, const HostImages& images) {
  const JsonView spec = pod["spec"];
  PodSpec view{
      .key = ObjectKey::of(pod),
      .priority_class = spec["priorityClassName"].string(),
      .priority = spec["priority"].integer(),
      .restart_policy = restart_policy_named(spec["restartPolicy"].text()),
      // As in the kubelet, no stop has less than a second, so a preStop hook always gets to start.
      .grace = clamped_seconds(std::max<std::int64_t>(spec["terminationGracePeriodSeconds"].integer().value_or(0), 1)),
      .has_own_address = manifests::has_own_address(pod),
      .has_volumes = static_cast<bool>(spec["volumes"])};
  if (const JsonView deadline = spec["activeDeadlineSeconds"]) view.active_deadline = seconds_in(deadline);

  const std::size_t init_count = spec["initContainers"].items().size();
  for (const JsonView container : containers_of(pod)) {
    Role role = Role::kApp;
    if (view.containers.size() < init_count)
      role = container["restartPolicy"].text() == "Always" ? Role::kSidecar : Role::kInit;
    view.containers.push_back(container_spec(container, role, view.grace, images));
  }
  view.host_ports = manifests::host_ports_of(pod);
  view.qos = manifests::qos_class_of(pod);
  view.requests = manifests::peak_resources(pod, "requests");
  view.disk_limit = manifests::peak_resources(pod, "limits").disk;
  for (const JsonView volume : spec["volumes"].items()) {
    view.has_memory_volume = view.has_memory_volume || volume["emptyDir"]["medium"].text() == "Memory";
    if (const JsonView source = volume["emptyDir"]; source && source["medium"].text().empty())
      view.disk_volumes[volume["name"].string()] = amount_of(source["sizeLimit"]).units();
  }
  return view;
}

bool PodSpec::limits_disk() const {
  return disk_limit > 0 || std::ranges::any_of(disk_volumes, [](const auto& volume) { return volume.second > 0; });
}

Result<int> port_number(JsonView container, JsonView port) {
  if (const auto number = port.integer()) return static_cast<int>(*number);
  if (const JsonView declared = container["ports"].item_with("name", port.text()))
    return static_cast<int>(declared["containerPort"].integer().value_or(0));
  return Error{"the container has no port named " + quote(port.text())};
}

}  // namespace podkeeper::agent
