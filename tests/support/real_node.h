#pragma once

#include <optional>

#include "runtime/process/cgroup.h"
#include "tests/support/journal.h"
#include "tests/support/system.h"

namespace podkeeper::testing {

// The real binary, with folders and a cgroup of its own. Destruction kills all that it started.
class RealNode {
 public:
  explicit RealNode(const Path& parent = std::filesystem::temp_directory_path());
  ~RealNode();

  std::string node_name = "node";
  Path program = built("podkeeper");
  Path network;  // The namespace that its agent runs in, if not the test's.
  Path boot_id;  // A file that its agent sees as the kernel's.
  Path var_log;  // A folder that its agent and pods see as /var/log, if not the test's.

  Path path(const Path& name) const { return folder_ / name; }
  Path manifests() const { return path("manifests"); }
  Path state() const { return path("state"); }
  const runtime::Cgroup& cgroup() const { return cgroup_; }

  std::string cgroup_setting() const;
  // Unless they say otherwise, nothing is evicted, however full this machine is.
  void configure(const std::string& settings) const;
  // Both return once it answers.
  void start_agent(Argv environment = {});
  void start_foreground(const Path& directory);
  // Starts it in a way of the test's choosing; `argv` gets the node's flags.
  void launch(Argv argv, Argv environment = {});
  void kill_agent();
  Process& agent() { return agent_.value(); }
  std::string agent_log() const { return agent_ ? earlier_logs_ + agent_->out() + agent_->err() : earlier_logs_; }

  Argv puppet(const std::string& name, Argv options = {}) const;
  PodBuilder pod(const std::string& name, Argv options = {}) const { return {name, puppet(name, std::move(options))}; }
  void write(const PodBuilder& pod) const { write_text(manifests() / (pod.name() + ".yaml"), pod.yaml()); }
  // Returns once the agent has seen it running, with the pid that the puppet recorded, if it is one.
  int run_pod(const PodBuilder& pod) const;
  void remove(const std::string& name) const { std::filesystem::remove(manifests() / (name + ".yaml")); }

  Argv command(Argv words) const;
  Finished cli(Argv words) const { return run(command(std::move(words))); }
  // Throws unless the command succeeds.
  std::string output(Argv words) const;
  json::value document(Argv words) const;
  // A value in the pod's document, by a path like "status.containerStatuses.0.ready"; "" if absent.
  std::string field(const std::string& pod, const std::string& path) const;
  // The STATUS column; "" if the pod is not listed.
  std::string status(const std::string& pod) const;
  void await_status(const std::string& pod, const std::string& wanted) const;
  void await_field(const std::string& pod, const std::string& path, const std::string& wanted) const;
  void await_ready(const std::string& pod) const;
  void await_output(const Argv& words, const std::string& part) const;

  Journal journal() const { return Journal{read_file(path("journal")).value_or("")}; }
  Journal::Entry await_event(const std::string& event, int count = 1) const;
  // Containers' cgroups, and every process but the agent.
  std::vector<std::string> leftovers() const;
  std::vector<int> shim_pids() const;
  // That of this node's podkeeper-network, which must be running.
  int network_pid() const;

 private:
  TempDir folder_;
  runtime::Cgroup cgroup_;
  std::optional<Process> agent_;
  std::string earlier_logs_;
};

}  // namespace podkeeper::testing
