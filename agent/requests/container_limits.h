// Who a container runs as, what it may do, and its share of the machine.
#pragma once

#include "agent/pod/pod.h"
#include "agent/settings/node_facts.h"
#include "runtime/protocol/shim_protocol.h"

namespace podkeeper::agent {

// The container's, or else the pod's.
JsonView security_setting(JsonView container, const Pod& pod, std::string_view name);

// Fails if that would break `runAsNonRoot`. `image` is null for `image: host`.
Result<runtime::Credentials> credentials_of(JsonView container, const Pod& pod, const HostImage* image,
                                            const NodeFacts& node);
runtime::Privileges privileges_of(JsonView container, const HostImage* image);

int oom_score_adj(const PodSpec& pod, const ContainerSpec& container, std::int64_t node_memory);
std::vector<runtime::CgroupSetting> cgroup_settings(const ContainerSpec& container, const NodeFacts& node);

}  // namespace podkeeper::agent
