// The stored records of rolls, volume jobs and backups. The API serves none of these kinds; see api/maintenance.
#pragma once

#include "api/maintenance/roll.h"
#include "api/maintenance/volume_job.h"
#include "base/json_fields.h"
#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

struct AssignedTask {
  std::string node;
  api::Task task;
  api::TaskReport report;

  static void fields(auto& self, auto visit) {
    visit("node", self.node);
    visit("task", self.task);
    visit("report", self.report);
  }
};

// Has the node get the images of the pods, so that their successors need not wait there for a registry. There
// is no task if it needs none.
inline std::optional<AssignedTask> pull_ahead(const std::string& id, const Pods& pods, const std::string& node) {
  api::Task task{.id = id + "-pull", .verb = api::Task::Verb::kPull};
  for (const Pod* pod : pods) {
    if (pod->is_active() && pod->node != node && pod->has_run_an_image()) task.pods.push_back(pod->key);
  }
  return task.pods.empty() ? std::nullopt : std::optional{AssignedTask{node, std::move(task)}};
}

// What gives nodes tasks. Its controller writes them, and the nodes' reports fill them in.
struct TaskOwner : StoredObject {
  using StoredObject::StoredObject;

  std::vector<AssignedTask> tasks = from_json<std::vector<AssignedTask>>((*this)["tasks"]);

  static ListOf<TaskOwner> waiting_for(const std::string& node, const Cluster& cluster) {
    return cluster.tagged<TaskOwner>("tasks " + node);
  }
  void add_tags(std::set<std::string>& tags) const override {
    for (const AssignedTask& each : tasks) {
      if (!each.report.is_over) tags.insert("tasks " + each.node);
    }
  }
};

// The latest one. A cluster has no other.
struct Roll final : TaskOwner {
  using TaskOwner::TaskOwner;
  static constexpr const char* kKind = "Roll";
  static constexpr const char* kReason = "RollingReboot";  // Of its events, and of its pods' DisruptionTarget.

  api::Roll state = from_json<api::Roll>((*this)["state"]);

  static const Roll* latest(const Cluster& cluster) { return cluster.find<Roll>("", "latest"); }
  static const Roll* under_way(const Cluster& cluster) {
    const Roll* roll = latest(cluster);
    return roll != nullptr && !roll->state.is_over() ? roll : nullptr;
  }
  static json::value document_of(const api::Roll& state, const std::vector<AssignedTask>& tasks = {}) {
    return new_document({kKind, "", "latest"}, {{"state", to_json(state)}, {"tasks", to_json(tasks)}});
  }

  // Both of these follow from the roll alone, and so end with it, however it ends.
  bool cordons(const std::string& node) const {
    return std::ranges::any_of(state.turns, [&](const api::Turn& turn) {
      return turn.node == node && (turn.step == api::Turn::Step::kDraining || turn.step == api::Turn::Step::kRebooting);
    });
  }
  // The uids of the pods that their ReplicaSets are not to count.
  std::set<std::string_view> replaced_pods() const {
    std::set<std::string_view> uids;
    for (const api::PodFate& fate : state.relocations) {
      if (fate.way == api::PodFate::Way::kReplaced) uids.insert(fate.uid);
    }
    return uids;
  }
};

struct VolumeJob final : TaskOwner {
  using TaskOwner::TaskOwner;
  static constexpr const char* kKind = "VolumeJob";

  api::VolumeJob state = from_json<api::VolumeJob>((*this)["state"]);

  static json::value document_of(const api::VolumeJob& state, const std::vector<AssignedTask>& tasks = {}) {
    return new_document({kKind, "", state.id}, {{"state", to_json(state)}, {"tasks", to_json(tasks)}});
  }
  // Whether a job is about to replace the claim's files, so that no pod may be placed with it.
  static bool holds(const ObjectKey& claim, const Cluster& cluster) {
    return !cluster.tagged<VolumeJob>("holds " + claim.describe()).empty();
  }
  void add_tags(std::set<std::string>& tags) const override {
    TaskOwner::add_tags(tags);
    if (!state.holds_pods()) return;
    for (const api::VolumeFolder& folder : state.folders) tags.insert("holds " + folder.claim.describe());
  }
};

// How the backups of one thing have gone.
struct BackupRecord {
  static constexpr const char* kCluster = "cluster";

  std::string subject;  // A claim's NAMESPACE/NAME, kCluster, or "retention on NODE".
  std::optional<WallTime> succeeded;
  std::string error;  // Of the last attempt.

  static void fields(auto& self, auto visit) {
    visit("subject", self.subject);
    visit("succeeded", self.succeeded);
    visit("error", self.error);
  }
};

// What backupSchedule and rebootWindow have done so far, and the outcome of every backup.
struct Calendar final : StoredObject {
  using StoredObject::StoredObject;
  static constexpr const char* kKind = "Calendar";

  struct State {
    std::string schedule;  // The backupSchedule that the next two are about.
    WallTime scheduled_since;
    std::optional<WallTime> last_due;
    WallTime last_window;  // When the last rebootWindow that began a roll had opened.
    std::vector<BackupRecord> backups;

    const BackupRecord* backup_of(const std::string& subject) const {
      const auto found = std::ranges::find(backups, subject, &BackupRecord::subject);
      return found == backups.end() ? nullptr : &*found;
    }

    static void fields(auto& self, auto visit) {
      visit("schedule", self.schedule);
      visit("scheduledSince", self.scheduled_since);
      visit("lastDue", self.last_due);
      visit("lastWindow", self.last_window);
      visit("backups", self.backups);
    }
  };

  State state = from_json<State>((*this)["state"]);

  static const Calendar* in(const Cluster& cluster) { return cluster.find<Calendar>("", "cluster"); }
  static State state_in(const Cluster& cluster) { return in(cluster) != nullptr ? in(cluster)->state : State{}; }
  static json::value document_of(const State& state) {
    return new_document({kKind, "", "cluster"}, {{"state", to_json(state)}});
  }
};

}  // namespace podkeeper::coordinator
