#pragma once

#include "agent/pod/pod.h"
#include "agent/settings/node_facts.h"
#include "runtime/protocol/shim_protocol.h"

namespace podkeeper::agent {

// Names one run of a container, in its status and in its log's link. Log shippers expect 64 hexadecimal digits.
std::string run_id(const Pod& pod, std::size_t index, int run);

// For the container's next run.
runtime::LogOptions log_options(const Pod& pod, std::size_t index, const NodeFacts& node);

}  // namespace podkeeper::agent
