#pragma once

#include <list>

#include "runtime/process/forked_task.h"
#include "runtime/sandbox/pid_namespace.h"
#include "runtime/sandbox/volume_set.h"
#include "runtime/shim/container_run.h"
#include "runtime/shim/drain.h"
#include "runtime/shim/fence.h"
#include "runtime/shim/pod_network.h"

namespace podkeeper::runtime {

// The parent of one pod's containers. It does what an agent asks, whether or not that agent is still there.
class Shim {
 public:
  Shim(UniqueFd listener, UniqueFd signals) : listener_{std::move(listener)}, signals_{std::move(signals)} {}

  // Returns once it has been told to leave and every run has finished.
  void run();

 private:
  struct Container {
    std::unique_ptr<ContainerRun> current;
    std::optional<RunStatus> previous;
    std::optional<RunStatus> reported;
    bool dies_with_shim = false;
  };

  // A connection that has sent no request yet, or that waits for its exec.
  struct Caller {
    MessageSocket socket;
    std::shared_ptr<SideProcess> process;
  };

  struct Freeze {
    MessageSocket caller;
    Instant until;
  };

  // A start that has no process yet. Each waits for those before it, and then for its volumes and its network.
  struct PendingStart {
    StartRequest request;  // Of its volumes, it has only those that are left to the forked task.
    bool has_begun = false;
    std::unique_ptr<ForkedTask> task;
    std::unique_ptr<Sandbox> sandbox;
    std::optional<FileOverridesRequest> newer_file_overrides;
  };

  void wait(std::optional<Instant> until);
  void set_urgent(bool urgent);
  void read_signals();
  void read_requests();
  bool serve(Caller& caller);
  void attach(MessageSocket agent);
  void stop(const StopRequest& request);
  // These four are in shim_starts.cpp.
  void queue_start(StartRequest request);
  bool advance_starts(std::optional<Instant>& wake);
  Result<bool> build_sandbox(PendingStart& start);
  void launch(PendingStart start);
  // These four are in shim_freeze.cpp.
  void freeze(MessageSocket caller, Instant until);
  std::optional<Instant> watch_freeze();
  void thaw();
  bool is_starting_or_stopping() const;
  Result<void> prepare(const VolumesRequest& request);
  void update_file_overrides(const FileOverridesRequest& request);
  std::optional<Instant> watch_drain();
  void report_failure(const std::string& container, const Error& error, bool is_of_network = false);
  void send_to_agent(const ShimReport& report);
  void leave();
  void report_changes();
  bool all_finished() const;

  UniqueFd listener_;
  UniqueFd signals_;
  std::optional<MessageSocket> agent_;
  std::list<Caller> callers_;
  Redactor redactor_;
  VolumeSet volumes_;
  Fence fence_;
  PodNetwork network_;
  PidNamespace pid_namespace_;
  std::optional<Drain> drain_;
  std::optional<Freeze> freeze_;
  std::list<PendingStart> pending_;
  std::map<std::string, Container> containers_;
  bool has_own_ipc_ = false;
  bool leaving_ = false;
  bool urgent_ = false;
};

}  // namespace podkeeper::runtime
