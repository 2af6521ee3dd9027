// Everything that can keep an agent from starting, done before it touches a pod.
#pragma once

#include <functional>

#include "agent/cluster/membership.h"
#include "agent/directory/file_problem.h"
#include "agent/pod/pod.h"
#include "agent/runners/programs.h"
#include "agent/settings/mode.h"
#include "agent/settings/settings.h"
#include "runtime/process/cgroup_root.h"

namespace podkeeper::agent {

struct AgentOptions {
  Mode mode = Mode::kService;
  StateDir state;
  Path settings_file;
  // These three override the settings and the name that the node has, unless empty.
  Path manifests;
  std::string cgroup_root;
  std::string node_name;
  std::string join_token;  // So does this.
  std::function<void(const Pod&)> on_pod_changed;
};

struct Startup {
  AgentOptions options;
  Settings settings;
  std::vector<FileProblem> settings_problems;
  Memberships memberships;
  UniqueFd lock;
  UniqueFd listener;
  Path shim_program;
  std::optional<runtime::CgroupRoot> cgroups;
  std::string cgroup_error;
  std::int64_t soft_reboots = 0;

  bool enforces(std::string_view controller) const { return cgroups && cgroups->has_controller(controller); }
  // Names this node's cgroups, so that nodes may share a root, and a copy of a state directory harms nothing.
  std::string cgroup_tag() const { return short_hash(options.state.root.native()).substr(0, 8) + "."; }
  std::string cgroup_prefix() const { return cgroups ? (cgroups->path() / cgroup_tag()).native() : ""; }
  int shim_cgroup() const { return cgroups ? cgroups->shims().directory_fd() : -1; }
  std::string cgroup_root() const { return cgroups ? cgroups->path().native() : ""; }
};

Result<Startup> prepare_startup(AgentOptions options);
NodeFacts gather_facts(const Startup& startup, const Levels& levels);

}  // namespace podkeeper::agent
