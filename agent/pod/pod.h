#pragma once

#include "agent/pod/pod_live_state.h"
#include "agent/pod/views.h"

namespace podkeeper::agent {

// One version of a pod on this node. An edit or an eviction makes a new Pod, with a new uid; a reboot does not.
//
// A pod is *admitted* once the node has given it room. A *stop order* says why and by when its containers must end.
// It is *finished* once its outcome is settled, and *retired* once it is to leave the node: it was removed or replaced,
// or it is from the directory and was evicted. No field holds the state, which follows from the record:
//
//   State      In the record                   Becomes    When
//   Waiting    not admitted                    Active     no wait reason is left
//                                              Completed  it is assigned, and does not fit this node
//                                              Stopping   it is retired
//   Active     admitted, no stop order         Stopping   it is retired or evicted, or begin_stop() has another cause
//                                              Completed  its containers have ended, and none will restart
//   Stopping   a stop order                    Paused     no process is left, after a shutdown or for a new address
//                                              Completed  no process is left, for another cause, and it is not retired
//                                              Gone       it is retired, its shim has exited and its volumes are synced
//                                              Active     a shutdown is cancelled before any hook or signal
//   Paused     such an order, and no process   Active     the shutdown is cancelled, the node boots, or the shim exits
//                                              Completed  the coordinator is told of its end, or it may not run again
//   Completed  completed_for_good()            Gone       it is retired, as is a Paused one
//   Gone       gone                            (deleted)  it leaves the history, or was never admitted
//
// What its processes did is known only from the shim, whose reports are kept in each container's `current` run.
class Pod {
 public:
  Pod(PodRecord record, const HostImages& images);
  Pod(const Pod&) = delete;

  const PodRecord& record() const { return record_; }
  // Marks the record for saving. Call it only in order to change something: each mark costs an fsync.
  PodRecord& edit() {
    ++revision_;
    return record_;
  }
  void add_event(Event event);
  void inform(Moment now, const char* reason, const std::string& text) { add_event({now.wall, false, reason, text}); }
  void warn(Moment now, const char* reason, const std::string& text) { add_event({now.wall, true, reason, text}); }
  void set_sync_error(const std::string& cause, WallTime now);
  // A movable pod starts nothing more until the coordinator has confirmed that it is still this node's.
  void require_confirmation();
  // For an assigned pod. A container whose image this changes keeps the old one until take_new_image().
  void set_manifest(manifests::Object manifest);
  // The container is not alive, and is to start. It does so at once, since the old image's failures no longer count.
  void take_new_image(std::size_t index, const HostImages& images);

  // These five change the record without a write of their own, and are saved with the next edit.
  // A failing probe repeats its event every few seconds. This counts it with the one that has the `earlier` message.
  void count_repeated_event(const std::string& earlier, Event event);
  // A condition follows from the rest of the state, so a crash loses only the time at which it changed.
  void set_condition(std::string_view type, bool holds, WallTime now);
  // The shim's report of the run follows at once, and that is an edit.
  void set_image_for_start(std::size_t index, ImageUse image);
  // Every agent works these two out again from the shim's first report.
  void mark_run_outdated(std::size_t index) { record_.containers[index].outdated = true; }
  void rerun_outdated_init_containers();

  // The revision counts edits.
  std::int64_t revision() const { return revision_; }
  std::int64_t saved_revision() const { return saved_revision_; }
  bool is_saved() const { return saved_revision_ == revision_; }
  bool is_saved_or_unsavable() const { return std::max(saved_revision_, unsavable_revision_) == revision_; }
  // True once for each revision, and again after retry_save().
  bool take_save_request() { return std::exchange(requested_revision_, revision_) != revision_; }
  void retry_save() { requested_revision_ = saved_revision_; }
  void save_finished(std::int64_t revision, bool is_saved) {
    (is_saved ? saved_revision_ : unsavable_revision_) = revision;
  }

  const std::string& uid() const { return record_.uid; }
  const json::value& document() const { return record_.manifest.document; }
  JsonView spec_document() const { return JsonView{document()}["spec"]; }
  PodView view() const { return {document()}; }
  const std::optional<StopOrder>& stop() const { return record_.stop; }
  std::size_t container_count() const { return record_.containers.size(); }
  const ContainerState& container(std::size_t index) const { return record_.containers[index]; }
  JsonView container_document(std::size_t index) const { return containers_of(document()).at(index); }
  std::optional<std::size_t> index_of(std::string_view container) const;
  std::string listed_name(const std::string& node_name) const {
    return record_.assigned ? spec.key.name : spec.key.name + "-" + node_name;
  }
  const std::string& reached_at(const std::string& node_address) const {
    return spec.has_own_address ? record_.address : node_address;
  }
  const std::string& stop_signal(std::size_t index) const;
  // None if the prefix is empty.
  std::vector<std::string> cgroup_paths(const std::string& prefix) const;

  bool is_assigned() const { return record_.assigned; }
  bool is_admitted() const { return record_.admitted.has_value(); }
  bool is_retired() const { return record_.retired.has_value(); }
  bool is_gone() const { return record_.gone; }
  bool has_shim() const { return live.shim == ShimState::kPresent; }
  bool awaits_shim() const { return live.shim == ShimState::kAwaited; }
  bool has_left_services() const { return stop() && stop()->endpoint_removal; }
  bool is_leaving_services() const {
    return has_left_services() && stop()->endpoint_removal->step != EndpointRemoval::Step::kOver;
  }
  api::EndpointState endpoint_state() const;
  bool is_critical() const;
  bool is_movable() const;
  // From the coordinator, and of no set or Job that would replace it.
  bool is_bare() const { return record_.assigned && !view().controller_kind().makes_pods(); }
  bool is_of_a_set() const { return record_.assigned && !is_bare(); }
  bool is_synced() const { return !live.has_unsynced_writes && !live.is_syncing; }
  bool stops_for(StopCause cause) const { return stop() && stop()->cause == cause; }
  // The container runs, or the shim has been asked to start it.
  bool is_alive(std::size_t index) const {
    return live.containers[index].start_requested || container(index).running();
  }
  bool is_any_alive(std::size_t first = 0) const;
  bool has_ended_for_good(std::size_t index) const { return !is_alive(index) && !container(index).will_start(); }
  bool may_have_processes() const { return awaits_shim() || is_any_alive(); }
  bool has_run_under_this_shim() const;
  // Whether the init container or sidecar at `index` lets those after it start.
  bool lets_next_start(std::size_t index) const;
  bool init_failed() const;
  // Its outcome is settled, though sidecars may still be running.
  bool finished() const;
  bool completed() const { return finished() && !may_have_processes(); }
  // Completed, and not just until the end of a node shutdown.
  bool completed_for_good() const { return record_.is_final || (completed() && !stops_for(StopCause::kShutdown)); }

  const PodSpec& spec = spec_;
  PodLiveState live;

 private:
  PodSpec spec_;
  PodRecord record_;
  std::int64_t revision_ = 1;
  std::int64_t requested_revision_ = 0;
  std::int64_t saved_revision_ = 0;
  std::int64_t unsavable_revision_ = 0;
};

}  // namespace podkeeper::agent
