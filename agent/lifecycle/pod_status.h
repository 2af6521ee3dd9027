#pragma once

#include <string>

#include "agent/pod/pod.h"

namespace podkeeper::agent {

// The Pod object as Kubernetes would show it, with its status. It has its listed name. The address may be empty.
json::value pod_document(const Pod& pod, const std::string& node_name, const std::string& address);

std::string pod_phase(const Pod& pod);
bool is_ready(const Pod& pod);
// Absent if the container is running or has ended for good.
std::optional<WaitReason> waiting_reason(const Pod& pod, std::size_t index);

// Notes the time of each condition that has changed.
void record_transitions(Pod& pod, WallTime now);

}  // namespace podkeeper::agent
