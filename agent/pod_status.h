#pragma once

#include <string>

#include "agent/pod.h"

namespace podkeeper::agent {

// The Pod object as Kubernetes would show it, with its status. Its name is NAME-NODE.
json::value pod_document(const Pod& pod, const std::string& node_name);

std::string pod_phase(const Pod& pod);

}  // namespace podkeeper::agent
