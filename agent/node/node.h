// All the pods of one node: which should exist, which may start, and whose turn it is in a shutdown. Facts go in,
// step() says what to do about them. No I/O and no clock: the simulator runs this very code.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "agent/lifecycle/admission.h"
#include "agent/lifecycle/probing.h"
#include "agent/node/evictor.h"
#include "agent/node/histogram.h"
#include "agent/node/launch_queue.h"
#include "agent/pod/actions.h"
#include "agent/requests/environment.h"
#include "base/agenda.h"
#include "shutdown/execution.h"

namespace podkeeper::agent {

struct Declaration {
  manifests::Object object;
  std::string file;
  bool is_leaving = false;  // Its file no longer declares it, but the removal does not count yet.
};

class Node {
 public:
  Node(NodeFacts facts, std::function<std::string()> new_uid);

  // What an earlier agent stored.
  void restore(Pod pod, Moment now);
  void restore(shutdown::Report report);
  bool is_adopting() const;
  // Until this call, which says that the declarations are complete, no pod is started or removed.
  void open(Moment now);

  void declare(const manifests::ObjectKey& key, std::optional<Declaration> declaration);
  void assign(const api::Assignments& assignments, Moment now);
  // What an assigned pod may name, as an earlier agent stored it.
  void restore_assigned(JsonView object) { assigned_config_.set(manifests::ObjectKey::of(object), object); }
  // For a pod that a node shutdown has ended, before the coordinator is told so.
  void make_final(const std::string& uid);
  // For a pod that has to be left out of the reports.
  void note_too_large(const std::string& uid);
  // Returns the movable pods, for a report. Its receipt confirms those that may run on, as of its sending.
  std::vector<std::string> ask_for_confirmation();
  void confirm(const std::string& uid, Duration asked_at);
  void volumes_synced(const std::string& uid, const Result<void>& result, Moment now);
  bool is_syncing() const;

  // From the coordinator, or as an earlier agent stored it.
  void take_network(const api::NetworkUpdate& news, bool is_whole);
  // Counts the changes that may call for another plan of the network.
  std::int64_t network_revision() const { return network_revision_; }
  void network_applied(std::int64_t revision, const runtime::NetworkReport& report);
  // These two are for a report.
  std::int64_t followed_round() const;
  const std::set<std::string>& pods_leaving_services() const { return withdrawing_; }
  // Until the next assignments, no stop waits for the coordinator.
  void lose_touch();

  void shim_reported(const std::string& uid, const runtime::ShimReport& report, Moment now);
  void shim_gone(const std::string& uid, Moment now);
  void shim_failed(const std::string& uid, const Error& error, Moment now);
  void pod_saved(const std::string& uid, std::int64_t revision, const Result<void>& result, Moment now);
  // False if it calls for no step.
  bool probe_finished(const std::string& uid, const RunProbe& probe, const ProbeResult& result, Moment now);

  void files_checked(const std::string& uid, const NeededFiles& needed, const std::string& missing, Moment now);

  // What it no longer awaits may be given up.
  bool awaits_image(const std::string& uid, const ImageWish& wish) const;
  void pull_begun(const std::string& uid, const ImageWish& wish, Moment now);
  void image_fetched(const std::string& uid, const ImageWish& wish, Result<ImageAnswer> answer, Moment now);
  // The name by digest of the image that the container ran before, in this pod or one that it replaces; or nothing.
  std::string image_that_ran(const std::string& uid, const ImageWish& wish) const;
  // Ends every back-off, since an image may have come another way.
  void retry_images();
  // By their ids and their names, since a pod that waits has only a name.
  std::set<std::string> images_in_use() const;

  // Takes the address, the host's name, its name files, its capacity and the limit on pids. False if no step is needed.
  bool observe_host(const NodeFacts& found);
  // Counts the changes to what the node's status says of the host.
  std::int64_t host_revision() const { return host_revision_; }

  void observe_levels(const Levels& levels, Instant now);
  // Measuring is dear, so these are only the pods whose usage could now lead to an eviction.
  std::vector<const Pod*> pods_to_measure() const;
  void observe_usage(const std::map<std::string, PodUsage>& usage, Moment now);

  shutdown::Plan plan_shutdown() const;
  // Both do nothing if they are repeated.
  void begin_shutdown(shutdown::Cause cause, Moment now);
  void cancel_shutdown(Instant now);
  // From its beginning until it is cancelled, which may be long after its last pod has stopped.
  bool is_shutting_down() const { return shutdown_ && !shutdown_->report().cancelled; }
  // Of this boot.
  const shutdown::Report* shutdown_report() const { return shutdown_ ? &shutdown_->report() : nullptr; }
  bool take_report_changed() { return shutdown_ && shutdown_->take_changed(); }

  Actions step(Moment now);
  bool has_work() const { return !touched_.empty(); }
  std::optional<Instant> next_wake() const;

  const std::map<std::string, Pod>& pods() const { return pods_; }
  // By the names that they are listed under. While one version replaces another, the old one is the pod.
  std::map<manifests::ObjectKey, const Pod*> visible_pods() const;
  const NodeFacts& facts() const { return facts_; }
  const NetworkView& network() const { return network_; }
  const Pressure& pressure() const { return pressure_; }
  const NodeRecords& records() const { return records_; }

 private:
  using Edits = std::map<manifests::ObjectKey, std::optional<Declaration>>;
  // The search for the files that an edit needs.
  struct FileCheck {
    NeededFiles needed;
    std::optional<std::string> missing;  // The last answer.
    bool is_under_way = false;
    Instant due;
  };

  void advance(Pod& pod, Moment now, Actions& actions);
  void flush_changes(Pod& pod, Actions& actions) const;
  void record_timings(Pod& pod, Instant now);
  void launch(Pod& pod, Actions& actions) const;
  void set_fault(Pod& pod, const char* reason, const Error& error, Moment now);
  Pod& touch(const std::string& uid);
  void touch_all();

  // node_declarations.cpp
  void reconcile(Moment now);
  Pod& create(const Declaration& declaration, Moment now);
  Pod& add(Pod pod, Moment now);
  void retire(Pod& pod, Moment now);
  void find_predecessors(Pod& pod) const;
  void bury(const Pod& pod);
  bool keeps_images_for_successor(const Pod& pod) const;
  void forget(std::string uid);

  // node_edits.cpp
  std::optional<WaitReason> find_lasting_hold(const Declaration& edit, Pod& running, Instant now);
  std::optional<Instant> pursue_file_check(const Pod& pod, Instant now, Actions& actions);

  // node_assignments.cpp
  void take_assigned_pod(JsonView document, Moment now);
  void dismiss(const std::string& uid, std::optional<Duration> grace, Moment now);
  void retire_superseded(Moment now);
  void refuse_if_unfit(Pod& pod, Moment now);

  // node_admission.cpp
  void update_priority(Pod& pod, Moment now) const;
  NodeCondition condition_for(const Pod& pod) const;
  void update_hold(Pod& pod, Moment now);
  void update_occupancy(Pod& pod);
  void admit_applicants(Moment now);
  void admit(Pod& pod, Moment now);

  // node_stops.cpp
  void update_stop_order(Pod& pod, Moment now);
  void begin_stop(Pod& pod, const StopOrder& order, Moment now);
  bool must_await_successor(const Pod& pod) const;
  void follow_shutdown(Pod& pod, Moment now);

  // node_network.cpp
  void review_names();
  void update_network_need();
  void provide_address(Pod& pod);
  void update_presence(Pod& pod);

  // node_withdrawal.cpp
  void begin_withdrawal(Pod& pod, Moment now);
  void take_word_on_withdrawals(const api::NetworkUpdate& news, Moment now);
  void advance_withdrawal(Pod& pod, Moment now, Actions& actions);

  // node_eviction.cpp
  bool may_evict() const;
  void evict(Pod& pod, const Eviction& eviction, Moment now);

  NodeFacts facts_;
  std::int64_t host_revision_ = 0;
  std::function<std::string()> new_uid_;
  bool open_ = false;
  Edits unreconciled_;
  Edits unstartable_;                             // They have replaced nothing yet.
  std::map<std::string, FileCheck> file_checks_;  // By the uid of the pod that is to be replaced.
  PriorityClasses classes_;
  ConfigStore config_;
  ConfigStore assigned_config_;  // The two never mix: a pod names the objects of its own source.
  bool references_changed_ = false;

  std::map<std::string, Pod> pods_;                      // By uid, as are the rest.
  std::map<manifests::ObjectKey, std::string> current_;  // Of the directory.
  std::set<manifests::ObjectKey> leaving_;               // Those of them that are about to be removed.
  bool leaving_changed_ = false;
  std::set<std::string> retiring_;
  std::set<std::string> gone_;
  std::optional<Instant> successors_due_;  // Absent from a start or a shutdown until the coordinator is heard.
  bool expects_successors_ = true;
  std::set<std::string> occupying_;  // Those that take up room on the node.
  std::set<std::string> unsaved_;    // Those whose records are out of date, since a write failed.
  std::set<std::string> held_;
  std::set<std::string> applicants_;
  std::set<std::string> withdrawing_;  // Those that wait for the other nodes.
  std::set<std::string> touched_;
  Actions pending_;  // Decided between steps.
  Agenda wakes_;
  LaunchQueue launches_;
  std::optional<shutdown::Execution> shutdown_;
  Pressure pressure_;
  NodeRecords records_;

  NetworkView network_;
  std::int64_t network_revision_ = 0;
  std::int64_t applied_revision_ = 0;
  std::map<std::int64_t, std::int64_t> rounds_;  // By the revision that each waits for.
  std::multiset<Ipv4> addresses_;  // A pod that has ended may seem to have its old one, until its shim is found gone.
  Ipv4 last_address_;
  bool is_in_touch_ = false;
  Instant last_heard_;
};

}  // namespace podkeeper::agent
