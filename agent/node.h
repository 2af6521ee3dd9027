// All the pods of one node: which should exist, which may start, and whose turn it is in a shutdown. Facts go in,
// step() says what to do about them. No I/O and no clock: the simulator runs this very code.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "agent/actions.h"
#include "agent/admission.h"
#include "agent/agenda.h"
#include "agent/launch_queue.h"
#include "agent/settings.h"
#include "shutdown/execution.h"

namespace podkeeper::agent {

struct Declaration {
  manifests::Object object;
  std::string file;
};

class Node {
 public:
  struct Options {
    Settings settings;
    std::string boot_id;
    std::string cgroup_prefix;  // Of the path of every container's cgroup; empty if there are none.
    bool enforces_cpu = false;
    bool enforces_memory = false;
    std::function<std::string()> new_uid;
  };

  explicit Node(Options options) : options_{std::move(options)} {}

  // What an earlier agent stored.
  void restore(Pod pod, Moment now);
  void restore(shutdown::Report report);
  bool is_adopting() const;
  // Until this call, which says that the declarations are complete, no pod is started or removed.
  void open();

  void declare(const manifests::ObjectKey& key, std::optional<Declaration> declaration);
  void shim_reported(const std::string& uid, const std::vector<runtime::RunStatus>& runs, Moment now);
  void shim_leaving(const std::string& uid);
  void shim_gone(const std::string& uid, Moment now);
  void shim_failed(const std::string& uid, const Error& error, Moment now);
  void pod_saved(const std::string& uid, std::int64_t revision, const Result<void>& result, Moment now);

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
  std::optional<Instant> next_wake() const;

  const std::map<std::string, Pod>& pods() const { return pods_; }

 private:
  void reconcile(Moment now);
  void create(const Declaration& declaration, Moment now);
  bool keeps_running(Pod& pod, const Declaration& successor, Moment now) const;
  void retire(Pod& pod, Moment now);
  void find_predecessors(Pod& pod) const;
  void update_priority(Pod& pod, Moment now) const;

  void advance(Pod& pod, Moment now, Actions& actions);
  void update_stop_order(Pod& pod, Moment now) const;
  NodeCondition condition_for(const Pod& pod) const;
  void update_hold(Pod& pod, Moment now);
  void admit_applicants(Moment now);
  void admit(Pod& pod, Moment now);
  void launch(Pod& pod, Actions& actions) const;
  void bury(Pod& pod, Actions& actions);
  void set_fault(Pod& pod, const char* reason, const Error& error, Moment now);
  Pod& touch(const std::string& uid);
  void touch_all();

  Options options_;
  bool open_ = false;
  std::map<manifests::ObjectKey, std::optional<Declaration>> unreconciled_;
  std::map<manifests::ObjectKey, std::optional<Declaration>> unstartable_;  // Edits that have replaced nothing yet.
  PriorityClasses classes_;
  bool classes_changed_ = false;

  std::map<std::string, Pod> pods_;  // By uid, as are the rest.
  std::map<manifests::ObjectKey, std::string> current_;
  std::set<std::string> retiring_;
  std::set<std::string> gone_;
  std::set<std::string> occupying_;  // Those that count towards maxPods.
  std::set<std::string> held_;
  std::set<std::string> applicants_;
  std::set<std::string> touched_;
  std::vector<std::string> adoptions_;
  Agenda wakes_;
  LaunchQueue launches_;
  std::optional<shutdown::Execution> shutdown_;
};

}  // namespace podkeeper::agent
