// Work on volumes' files, as the coordinator stores it and as `podkeeper volume` follows it.
//
//   POST /podkeeper/v1/volume-jobs         a VolumeRequest, for the VolumeJobs that it has made
//   GET  /podkeeper/v1/volume-jobs/ID      one of them
//   POST /podkeeper/v1/cancel-volume-jobs  a VolumeRequest with only its claims, for the jobs that it has cancelled
//   GET  /podkeeper/v1/volumes             an Inventory
//   GET  /podkeeper/v1/snapshots           the Snapshots of every node's repository
#pragma once

#include "api/node/tasks.h"
#include "base/text.h"

namespace podkeeper::api {

enum class Operation : std::uint8_t { kMove, kRestore, kBackup, kClusterBackup, kForget, kPrune };

constexpr std::array<std::string_view, 6> names_of(Operation /*unused*/) {
  return {"Move", "Restore", "Backup", "ClusterBackup", "Forget", "Prune"};
}

// A folder that no claim has: a released volume, or a copy that a move or a restore has left behind.
struct Leftover {
  std::string node;  // Empty for a released volume whose node has been deleted.
  VolumeFolder folder;
  std::int64_t bytes = 0;
  std::string origin;    // "released", "moved", and so on.
  std::string kept_for;  // Why it is not to be pruned yet; or nothing.

  static void fields(auto& self, auto visit) {
    visit("node", self.node);
    visit("folder", self.folder);
    visit("bytes", self.bytes);
    visit("origin", self.origin);
    visit("keptFor", self.kept_for);
  }
};

struct VolumeRequest {
  Operation operation = Operation::kMove;
  std::vector<manifests::ObjectKey> claims;  // For a backup, none means all, and the cluster's objects.
  std::string to;
  std::string snapshot;
  std::vector<Leftover> leftovers;

  static void fields(auto& self, auto visit) {
    visit("operation", self.operation);
    visit("claims", self.claims);
    visit("to", self.to);
    visit("snapshot", self.snapshot);
    visit("leftovers", self.leftovers);
  }
};

struct VolumeJob {
  // Only a move and a restore have the steps between kCopying and kOver, and only a move has kCatchingUp. The folders
  // on `from` are the truth until the step is kSwitching, and those on `to` from then on.
  enum class Step : std::uint8_t {
    kQueued,
    kCopying,
    kStopping,
    kCatchingUp,
    kInstalling,
    kSwitching,
    kStarting,
    kOver
  };

  std::string id;
  Operation operation = Operation::kMove;
  std::vector<VolumeFolder> folders;
  std::string from;
  std::string to;
  std::string snapshot;
  std::vector<KeepRule> keep;  // Empty unless backupSchedule has made the job.
  Step step = Step::kQueued;
  WallTime began;
  WallTime step_began;
  std::int64_t retries = 0;
  std::optional<WallTime> failed_at;  // Of the step's tasks, which are about to be tried again.
  bool is_cancelled = false;
  std::string message;  // What it waits for.
  std::string error;
  std::int64_t bytes = 0;
  std::int64_t total_bytes = 0;
  WallTime stopped_at;
  std::int64_t stopped_pods = 0;
  std::vector<json::value> bare_pods;  // Those that it has stopped, and must make again since no controller will.
  Duration pause{};                    // For which its pods were stopped, or frozen.

  bool is_over() const { return step == Step::kOver; }
  bool holds_pods() const { return step >= Step::kStopping && step <= Step::kSwitching; }

  static void fields(auto& self, auto visit) {
    visit("id", self.id);
    visit("operation", self.operation);
    visit("folders", self.folders);
    visit("from", self.from);
    visit("to", self.to);
    visit("snapshot", self.snapshot);
    visit("keep", self.keep);
    visit("step", self.step);
    visit("began", self.began);
    visit("stepBegan", self.step_began);
    visit("retries", self.retries);
    visit("failedAt", self.failed_at);
    visit("isCancelled", self.is_cancelled);
    visit("message", self.message);
    visit("error", self.error);
    visit("bytes", self.bytes);
    visit("totalBytes", self.total_bytes);
    visit("stoppedAt", self.stopped_at);
    visit("stoppedPods", self.stopped_pods);
    visit("barePods", self.bare_pods);
    visit("pause", self.pause);
  }

  // "default/data, default/log"
  std::string subject() const {
    if (operation == Operation::kClusterBackup) return "the cluster's objects";
    if (operation == Operation::kForget) return "the old snapshots in the repository of " + from;
    std::vector<std::string> names;
    names.reserve(folders.size());
    for (const VolumeFolder& folder : folders)
      names.push_back(operation == Operation::kPrune ? folder.path : folder.claim_name());
    return join(names, ", ");
  }
};

constexpr std::array<std::string_view, 8> names_of(VolumeJob::Step /*unused*/) {
  return {"Queued", "Copying", "Stopping", "CatchingUp", "Installing", "Switching", "Starting", "Over"};
}

struct ClaimRow {
  VolumeFolder folder;
  std::string node;                   // Empty if its files are on all.
  std::optional<std::int64_t> bytes;  // Absent if no node has measured it.
  std::optional<WallTime> last_backup;

  static void fields(auto& self, auto visit) {
    visit("folder", self.folder);
    visit("node", self.node);
    visit("bytes", self.bytes);
    visit("lastBackup", self.last_backup);
  }
};

struct Inventory {
  std::vector<ClaimRow> claims;
  std::vector<Leftover> leftovers;
  std::vector<std::string> warnings;

  static void fields(auto& self, auto visit) {
    visit("claims", self.claims);
    visit("leftovers", self.leftovers);
    visit("warnings", self.warnings);
  }
};

}  // namespace podkeeper::api
