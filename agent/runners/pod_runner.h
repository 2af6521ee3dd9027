#pragma once

#include "agent/runners/housekeeper.h"
#include "agent/runners/image_runner.h"
#include "agent/runners/probe_runner.h"
#include "agent/runners/state_writer.h"
#include "runtime/client/shim_link.h"

namespace podkeeper::agent {

// Carries out a node's actions with real shims and files, and tells it what came of them.
class PodRunner {
 public:
  struct Options {
    Path shim_program;
    Path cgroup_root;
    std::string cgroup_tag;
    int shim_cgroup = -1;
    Callback on_change;  // The node has something to step through.
  };

  PodRunner(EventLoop& loop, Node& node, StateWriter& writer, Housekeeper& housekeeper, Options options)
      : loop_{loop},
        node_{node},
        writer_{writer},
        housekeeper_{housekeeper},
        options_{std::move(options)},
        probes_{loop},
        images_{loop, node, options_.on_change} {}

  // Gives the node the stored pods. Fails, having changed nothing, if a later release stored one.
  Result<void> restore();
  // Those of one step.
  void perform(const Actions& actions);

  bool has_shims() const { return !links_.empty() || has_orphans(); }
  // Shims whose pod's record is lost. They are stopping, and what they run must not be started a second time.
  bool has_orphans() const { return !orphans_.empty(); }

 private:
  void perform(const Action& action);
  void start(const std::string& uid, const StartRequest& request);
  runtime::ShimLink& link_to(const Pod& pod);
  void forget(const std::string& uid);
  void launch(const Pod& pod);
  void probe(const Pod& pod, const RunProbe& wanted);
  void sync(const std::string& uid, const std::vector<Path>& folders);
  void check_files(const std::string& uid, const NeededFiles& needed);
  void save(const Pod& pod);
  std::map<std::string, std::vector<Path>> find_cgroups() const;
  void stop_orphan(const std::string& uid, std::vector<Path> cgroups);

  EventLoop& loop_;
  Node& node_;
  StateWriter& writer_;
  Housekeeper& housekeeper_;
  Options options_;
  ProbeRunner probes_;
  ImageRunner images_;
  std::map<std::string, Worker> syncers_;
  std::list<Worker> file_checkers_;
  std::map<std::string, std::unique_ptr<runtime::ShimLink>> links_;
  std::map<std::string, std::unique_ptr<runtime::ShimLink>> orphans_;
};

}  // namespace podkeeper::agent
