// Turns a container's part of a manifest into what its shim needs.
#pragma once

#include <map>

#include "agent/actions.h"
#include "agent/settings.h"
#include "runtime/shim_protocol.h"

namespace podkeeper::agent {

// The variable in which `podkeeper http-hook` finds its request, out of sight of `ps`.
inline constexpr const char* kHttpHookVariable = "PODKEEPER_HTTP_GET";

struct LaunchContext {
  Settings settings;
  StateDir state;
  Path own_program;
  std::string host_name;
  std::string home;
  bool enforces_cpu = false;
  bool enforces_memory = false;
};

runtime::StartRequest start_request(const Pod& pod, const StartContainer& start, const LaunchContext& context);
runtime::StopRequest stop_request(const Pod& pod, const StopContainer& stop, const LaunchContext& context);

using Variables = std::map<std::string, std::string, std::less<>>;
// Replaces $(NAME) as Kubernetes does: in one pass, leaving unknown names, and reading $$ as $.
std::string expand_variables(std::string_view text, const Variables& variables);

}  // namespace podkeeper::agent
