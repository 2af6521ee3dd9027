// The controller of a VolumeJob. A move takes every step:
//
//   Copying     the target receives the files, and pulls the images, while the pods run
//   Stopping    the pods are deleted, and no other is placed with these claims until Starting
//   CatchingUp  the target receives what has changed, and syncs it
//   Installing  the target puts its copy in place, where nothing uses it yet
//   Switching   the volumes are given the new node
//   Starting    the pods get ready there, while the source sets its copy aside
//
// A failure before Switching leaves the volumes where they were, and the pods start there again.
#include "coordinator/maintenance/calendar.h"
#include "coordinator/maintenance/claims.h"
#include "coordinator/maintenance/volume_requests.h"
#include "coordinator/model/kind_handler.h"
#include "coordinator/rules/api_access.h"
#include "coordinator/rules/volumes.h"
#include "manifests/objects/failover.h"

namespace podkeeper::coordinator {
namespace {

using JobStep = api::VolumeJob::Step;
using TaskVerb = api::Task::Verb;

constexpr std::int64_t kMostTaskRetries = 5;
// It also lets the other end of a transfer report, whose error may be the cause.
constexpr Duration kTaskRetryDelay = 1s;
// A scheduled job outlasts the reboot of its node.
constexpr Duration kLongestWaitForNode = 30min;
constexpr Duration kPodsReadyTimeout = 10min;
// A controller replaces a pod at once, or not for a reason of its own.
constexpr Duration kSuccessorTimeout = 3s;
constexpr Duration kFinishedJobLifetime = 1h;

json::value copy_for_successor(const Pod& pod) {
  json::value copy = new_document(pod.key, {{"spec", pod.spec().value()}});
  for (const char* field : {"labels", "annotations", "ownerReferences"}) {
    if (pod.metadata()[field]) object_at(copy, "metadata")[field] = pod.metadata()[field].value();
  }
  annotations_in(copy).erase(manifests::kPinnedAnnotation);
  for (const char* field : {"nodeName", "priority"}) object_at(copy, "spec").erase(field);
  return copy;
}

class VolumeJobPass {
 public:
  VolumeJobPass(const VolumeJob& stored, const ClusterView& view) : stored_{stored}, view_{view} {}

  Plan run() {
    if (job_.step >= JobStep::kStarting) {
      restart_bare_pods();
      follow_clean_up();
    }
    if (job_.is_over() && tasks_.empty() && job_.bare_pods.empty() &&
        has_passed(job_.step_began + kFinishedJobLifetime)) {
      plan_.erase(stored_);
      return std::move(plan_);
    }
    job_.message.clear();
    if (!job_.is_over()) advance();
    plan_.put(VolumeJob::document_of(job_, tasks_));
    return std::move(plan_);
  }

 private:
  bool is(api::Operation operation) const { return job_.operation == operation; }
  bool replaces_files() const { return is(api::Operation::kMove) || is(api::Operation::kRestore); }

  bool has_passed(WallTime time) {
    if (time > now_) plan_.look_again_in(time - now_);
    return time <= now_;
  }

  // A restore that has begun to exchange folders has no way back, unless its node has undone that.
  bool is_committed() const {
    return job_.step >= JobStep::kSwitching || (job_.step == JobStep::kInstalling && is(api::Operation::kRestore));
  }

  bool is_install_undone() const {
    return job_.step == JobStep::kInstalling && tasks_.at(0).report.has_failed() && !tasks_.at(0).report.may_retry;
  }

  void advance() {
    if (job_.is_cancelled && (!is_committed() || is_install_undone())) return finish("it was cancelled");
    if (job_.step == JobStep::kQueued) return begin();
    if (const std::string lost = lost_node(); !lost.empty()) return finish(lost);
    switch (job_.step) {
      case JobStep::kStopping: return stop_pods();
      case JobStep::kSwitching: return switch_nodes();
      case JobStep::kStarting: return await_pods();
      default: return follow_tasks();
    }
  }

  std::string lost_node() const {
    if (job_.step >= JobStep::kSwitching) return "";
    // A restore is how one does without the old node.
    for (const std::string& name : {is(api::Operation::kRestore) ? "" : job_.from, job_.to}) {
      const Node* node = cluster_.find_node(name);
      if (!name.empty() && (node == nullptr || (!node->is_ready() && !is_committed())))
        return "the node " + name + (node == nullptr ? " has been deleted" : " is no longer Ready");
    }
    return "";
  }

  void begin() {
    api::VolumeJob chosen = job_;
    const auto possible = choose_nodes(chosen, cluster_);
    const Roll* roll = Roll::under_way(cluster_);
    // A scheduled job must not wait for ever behind the clean-up on a dead node: it would hold up the next run.
    const bool may_queue = possible || job_.keep.empty();
    if (const VolumeJob* other = may_queue ? job_in_the_way(chosen, stored_.uid, cluster_) : nullptr) {
      job_.message = "other work on " + other->state.subject();
    } else if (roll != nullptr && roll->state.job != job_.id &&
               (roll->cordons(chosen.from) || roll->cordons(chosen.to))) {
      job_.message = "the reboot of its node";
    } else if (possible) {
      job_ = std::move(chosen);
      enter(is(api::Operation::kMove) && job_.from == job_.to ? JobStep::kStarting : JobStep::kCopying);
    } else if (const Node* node = cluster_.find_node(chosen.from); !job_.keep.empty() && node != nullptr &&
                                                                   !node->is_ready() &&
                                                                   !has_passed(job_.began + kLongestWaitForNode)) {
      job_.message = "the node " + chosen.from + " to be Ready";
    } else {
      finish(possible.error().message);
    }
  }

  void enter(JobStep step) {
    job_.step = step;
    job_.step_began = now_;
    job_.retries = 0;
    assign_tasks();
  }

  api::Task& assign(const std::string& node, TaskVerb verb) {
    const bool is_last_pass = job_.step == JobStep::kCatchingUp || job_.step == JobStep::kInstalling;
    const std::string id = fmt::format("{}-{}-{}", job_.id, static_cast<int>(job_.step), job_.retries);
    tasks_.push_back({node,
                      {.id = id,
                       .verb = verb,
                       .job = job_.id,
                       .suffix = format_rfc3339(job_.began).substr(0, 10) + "-" + job_.id.substr(0, 8),
                       .cluster = short_hash(root_certificate(cluster_)),
                       .folders = job_.folders,
                       .is_last_pass = is_last_pass,
                       .snapshot = job_.snapshot,
                       .keep = job_.keep}});
    return tasks_.back().task;
  }

  void assign_tasks() {
    using enum api::Operation;
    tasks_.clear();
    job_.failed_at.reset();
    if (job_.step == JobStep::kInstalling) assign(job_.to, TaskVerb::kInstall);
    if (job_.step != JobStep::kCopying && job_.step != JobStep::kCatchingUp) return;
    if (is(kMove)) {
      assign(job_.from, TaskVerb::kSend);
      assign(job_.to, TaskVerb::kReceive);
    }
    if (is(kRestore)) assign(job_.to, TaskVerb::kFetch).changes_node = job_.from != job_.to;
    if (replaces_files() && job_.step == JobStep::kCopying) {
      if (auto pull = pull_ahead(tasks_.front().task.id, users_of(job_.folders, cluster_), job_.to))
        tasks_.push_back(std::move(*pull));
    }
    if (is(kBackup)) {
      const auto is_here = [this](const Pod* pod) { return !pod->may_have_processes() || pod->node == job_.from; };
      assign(job_.from, TaskVerb::kBackUp).has_all_pods =
          std::ranges::all_of(users_of(job_.folders, cluster_), is_here);
    }
    if (is(kClusterBackup)) assign(job_.from, TaskVerb::kBackUpCluster);
    if (is(kForget)) assign(job_.from, TaskVerb::kForget);
    if (is(kPrune) && !job_.from.empty()) assign(job_.from, TaskVerb::kDelete);
  }

  void follow_tasks() {
    const api::TaskReport* failure = nullptr;
    for (const AssignedTask& each : tasks_) {
      const api::TaskReport& report = each.report;
      if (report.total_bytes > 0) std::tie(job_.bytes, job_.total_bytes) = std::pair{report.bytes, report.total_bytes};
      if (!report.snapshot.empty()) job_.snapshot = report.snapshot;
      if (is(api::Operation::kBackup)) job_.pause = report.pause;
      if (report.has_failed() && (failure == nullptr || !report.may_retry)) failure = &report;
    }
    if (failure != nullptr) return retry(api::TaskReport{*failure});
    if (!std::ranges::all_of(tasks_, [](const AssignedTask& each) { return each.report.is_over; })) return;
    if (!replaces_files()) return finish("");
    if (job_.step != JobStep::kCopying)
      return enter(job_.step == JobStep::kCatchingUp ? JobStep::kInstalling : JobStep::kSwitching);
    // The copy may have taken hours.
    if (const std::string why = move_refusal(job_.folders, *cluster_.find_node(job_.to), cluster_); !why.empty())
      return finish(why);
    job_.stopped_at = now_;
    for (const Pod* pod : users_of(job_.folders, cluster_)) {
      if (!pod->is_placed || !pod->is_active()) continue;
      ++job_.stopped_pods;
      if (!pod->controller) job_.bare_pods.push_back(copy_for_successor(*pod));
    }
    enter(JobStep::kStopping);
  }

  void retry(const api::TaskReport& failure) {
    if (!is_committed() && (!failure.may_retry || job_.retries >= kMostTaskRetries)) return finish(failure.error);
    job_.message = "another try, after: " + failure.error;
    job_.failed_at = job_.failed_at.value_or(now_);
    if (!has_passed(*job_.failed_at + kTaskRetryDelay * (job_.retries < kMostTaskRetries ? 1 : 10))) return;
    ++job_.retries;
    assign_tasks();
  }

  void stop_pods() {
    for (const Pod* pod : users_of(job_.folders, cluster_)) {
      if (!pod->may_have_processes()) continue;
      if (!pod->is_deleting())
        plan_.disrupt(*pod, "VolumeJob",
                      is(api::Operation::kMove) ? "Its claims are moved to " + job_.to : "Its claims are restored",
                      now_);
      job_.message = "the pod " + pod->key.name + " to stop";
    }
    if (job_.message.empty()) enter(is(api::Operation::kMove) ? JobStep::kCatchingUp : JobStep::kInstalling);
  }

  // The step itself is the one commit that decides. These writes only follow from it, and may be cut off and repeated.
  void switch_nodes() {
    const Node* to = cluster_.find_node(job_.to);
    if (to == nullptr) return finish("the node " + job_.to + " has been deleted");
    for (const api::VolumeFolder& folder : job_.folders) {
      const auto* volume = cluster_.find<Volume>("", folder.volume);
      if (volume != nullptr && folder.is_local())
        rehome(*volume, *to, volume->moves() + (home_of(*volume) != job_.to ? 1 : 0), plan_);
    }
    enter(JobStep::kStarting);
    assign_clean_up(true);
  }

  void assign_clean_up(bool has_switched) {
    assign(job_.to, TaskVerb::kCleanUp);
    if (job_.from != job_.to) assign(job_.from, TaskVerb::kCleanUp).changes_node = has_switched;
  }

  // It may outlast the job by as long as a node is away.
  void follow_clean_up() {
    std::erase_if(tasks_, [this](const AssignedTask& each) {
      const Node* node = cluster_.find_node(each.node);
      if (each.report.has_failed()) plan_.note_on(node, {true, "CleanUpFailed", each.report.error});
      return each.report.is_over || node == nullptr || !node->takes_tasks();
    });
  }

  void restart_bare_pods() {
    std::erase_if(job_.bare_pods, [this](const json::value& document) {
      const StoredObject* old = cluster_.find(ObjectKey::of(document));
      if (old == nullptr) plan_.create(document);
      return old == nullptr || !old->is_deleting();
    });
  }

  void await_pods() {
    Pods pods = users_of(job_.folders, cluster_);
    std::erase_if(pods, std::not_fn(&Pod::is_active));
    const auto unready = std::ranges::find_if_not(pods, &Pod::is_ready);
    if (unready != pods.end()) {
      job_.message = "the pod " + (*unready)->key.name + " to be ready";
      if (job_.is_cancelled || has_passed(job_.step_began + kPodsReadyTimeout))
        finish(fmt::format("the files are in place on {}, but the pod {} is not ready", job_.to, (*unready)->key.name));
    } else if (std::ssize(pods) >= job_.stopped_pods || has_passed(job_.step_began + kSuccessorTimeout)) {
      if (job_.stopped_pods > 0) job_.pause = now_ - job_.stopped_at;
      finish("");
    }
  }

  void finish(const std::string& error) {
    const JobStep last = std::exchange(job_.step, JobStep::kOver);
    job_.step_began = now_;
    job_.error = error;
    job_.message.clear();
    if (last != JobStep::kStarting) tasks_.clear();
    if (last != JobStep::kStarting && last != JobStep::kQueued) {
      if (replaces_files()) assign_clean_up(false);
      // A backup that was cut off has left its staging copy.
      if (is(api::Operation::kBackup) && !error.empty()) assign(job_.from, TaskVerb::kCleanUp);
    }
    if (is(api::Operation::kPrune) && error.empty()) remove_released_volumes();
    record_outcome(job_, view_, plan_);
  }

  void remove_released_volumes() {
    for (const api::VolumeFolder& folder : job_.folders) {
      const auto* volume = cluster_.find<Volume>("", folder.path);
      if (volume != nullptr && volume->phase == "Released" &&
          (!folder.is_local() || job_.from.empty() || home_of(*volume) == job_.from))
        plan_.remove(*volume);
    }
  }

  const VolumeJob& stored_;
  const ClusterView& view_;
  const Cluster& cluster_ = view_.cluster;
  WallTime now_ = view_.now.wall;
  api::VolumeJob job_ = stored_.state;
  std::vector<AssignedTask> tasks_ = stored_.tasks;
  Plan plan_;
};

void wake_unsettled_jobs(const Change& /*change*/, const ClusterView& view, Wakes& wakes) {
  for (const VolumeJob* job : view.cluster.list<VolumeJob>()) {
    if (!job->state.is_over() || !job->tasks.empty() || !job->state.bare_pods.empty()) wakes.add(job);
  }
}

void wake_jobs_of_pod(const Change& change, const ClusterView& view, Wakes& wakes) {
  if (!as<Pod>(change.object()).claims().empty()) wake_unsettled_jobs(change, view, wakes);
}

// Progress alone lets no other job begin.
void wake_queued_jobs(const Change& change, const ClusterView& view, Wakes& wakes) {
  if (as<VolumeJob>(change.object()).state.step >= JobStep::kStarting) wake_unsettled_jobs(change, view, wakes);
}

// The nodes have moved on since, so no task of the job is safe any more.
void restore_volume_job(json::value& document, std::int64_t /*revision*/) {
  auto job = from_json<api::VolumeJob>(JsonView{document}["state"]);
  if (!job.is_over()) job.error = "the cluster was restored from a backup";
  job.step = JobStep::kOver;
  document.as_object()["state"] = to_json(job);
  document.as_object().erase("tasks");
}

}  // namespace

extern constinit const KindHandler kVolumeJobHandler{
    .kind = VolumeJob::kKind,
    .make = make_as<VolumeJob>,
    .restore = restore_volume_job,
    .control = [](const auto& job, const auto& view) { return VolumeJobPass{as<VolumeJob>(job), view}.run(); },
    .triggers = {{"Pod", wake_jobs_of_pod},
                 {"Node", wake_unsettled_jobs},
                 {Roll::kKind, wake_unsettled_jobs},
                 {VolumeJob::kKind, wake_queued_jobs}},
};

}  // namespace podkeeper::coordinator
