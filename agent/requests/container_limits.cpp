#include "agent/requests/container_limits.h"

#include "manifests/values/capabilities.h"

namespace podkeeper::agent {
namespace {

// What containerd and Docker give a container that asks for nothing.
constexpr std::string_view kUsualCapabilities =
    "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE NET_RAW SETFCAP SETGID SETPCAP SETUID "
    "SYS_CHROOT";

constexpr int kGuaranteedScore = -997;
constexpr int kBestEffortScore = 1000;

struct CapabilityList {
  bool all = false;
  std::uint64_t named = 0;
};

CapabilityList read_capabilities(const auto& names) {
  CapabilityList list;
  for (const auto& name : names) {
    const std::uint64_t mask = manifests::capability_mask(name).value_or(0);
    list.all = list.all || mask == UINT64_MAX;
    if (mask != UINT64_MAX) list.named |= mask;
  }
  return list;
}

}  // namespace

JsonView security_setting(JsonView container, const Pod& pod, std::string_view name) {
  const JsonView own = container["securityContext"][name];
  return own ? own : pod.spec_document()["securityContext"][name];
}

Result<runtime::Credentials> credentials_of(JsonView container, const Pod& pod, const HostImage* image,
                                            const NodeFacts& node) {
  const JsonView shared = pod.spec_document()["securityContext"];
  const auto setting = [&](const char* name) { return security_setting(container, pod, name); };
  runtime::Credentials credentials{.user = image != nullptr ? image->user : "",
                                   .only_these_groups = shared["supplementalGroupsPolicy"].text() == "Strict"};
  if (const auto user = setting("runAsUser").integer()) credentials.user = std::to_string(*user);
  if (const auto group = setting("runAsGroup").integer()) credentials.group = static_cast<unsigned>(*group);
  std::vector<JsonView> groups = shared["supplementalGroups"].items();
  groups.push_back(shared["fsGroup"]);
  for (const JsonView group : groups) {
    if (const auto id = group.integer()) credentials.groups.push_back(static_cast<unsigned>(*id));
  }

  const bool is_root =
      credentials.user.empty() ? node.is_root : credentials.user == "root" || parse_integer(credentials.user) == 0;
  if (!is_root || !setting("runAsNonRoot").is_true()) return credentials;
  return Error{setting("runAsUser") ? "container's runAsUser breaks non-root policy"
                                    : "container has runAsNonRoot and image will run as root; set runAsUser"};
}

runtime::Privileges privileges_of(JsonView container, const HostImage* image) {
  const JsonView security = container["securityContext"];
  runtime::Privileges privileges{.no_escalation = security["allowPrivilegeEscalation"].value() == false};
  const bool confined = image != nullptr || security["capabilities"] || security["privileged"];
  if (!confined || security["privileged"].is_true()) return privileges;

  const CapabilityList added = read_capabilities(security["capabilities"]["add"].strings());
  const CapabilityList dropped = read_capabilities(security["capabilities"]["drop"].strings());
  std::uint64_t base = added.all ? UINT64_MAX : read_capabilities(words(kUsualCapabilities)).named;
  if (dropped.all) base = 0;
  privileges.capabilities = (base | added.named) & ~dropped.named;
  // In Kubernetes a low port needs no capability. On the host's network it does, whoever the user is.
  privileges.ambient_capabilities =
      *privileges.capabilities & added.named & manifests::capability_mask("NET_BIND_SERVICE").value();
  return privileges;
}

int oom_score_adj(const PodSpec& pod, const ContainerSpec& container, std::int64_t node_memory) {
  if (pod.qos == QosClass::kGuaranteed || pod.priority_class == "system-node-critical") return kGuaranteedScore;
  if (pod.qos == QosClass::kBestEffort) return kBestEffortScore;
  std::int64_t request = container.requests.memory;
  if (container.role == Role::kSidecar) {
    // It must not be killed before the containers that it serves.
    std::int64_t smallest = Resources::kMost;
    for (const ContainerSpec& other : pod.containers) {
      if (other.role == Role::kApp) smallest = std::min(smallest, other.requests.memory);
    }
    request = std::max(request, smallest);
  }
  const std::int64_t share = 1000 * std::min(request, node_memory) / std::max<std::int64_t>(node_memory, 1);
  return std::clamp(kBestEffortScore - static_cast<int>(share), kBestEffortScore + kGuaranteedScore,
                    kBestEffortScore - 1);
}

std::vector<runtime::CgroupSetting> cgroup_settings(const ContainerSpec& container, const NodeFacts& node) {
  std::vector<runtime::CgroupSetting> settings;
  if (node.enforces_cpu) {
    // The kubelet's own linear scale, by which pods share a busy processor.
    constexpr std::int64_t kMostMillis = 100'000'000;
    const std::int64_t request = std::min(container.requests.cpu, kMostMillis);
    const std::int64_t shares = std::clamp<std::int64_t>(request * 1024 / 1000, 2, 262144);
    settings.push_back({"cpu.weight", std::to_string(1 + (shares - 2) * 9999 / 262142)});
    if (const std::int64_t limit = std::min(container.limits.cpu, kMostMillis); limit > 0)
      settings.push_back({"cpu.max", std::to_string(std::max<std::int64_t>(limit * 100, 1000)) + " 100000"});
  }
  if (node.enforces_memory) {
    settings.push_back({"memory.oom.group", "1"});
    if (container.limits.memory > 0) {
      settings.push_back({"memory.max", std::to_string(container.limits.memory)});
      settings.push_back({"memory.swap.max", "0"});
    }
  }
  if (node.pids_limit > 0) settings.push_back({"pids.max", std::to_string(node.pids_limit)});
  return settings;
}

}  // namespace podkeeper::agent
