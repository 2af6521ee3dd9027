// The work that a coordinator gives a node beside its pods: a reboot, a pull, or one step of a VolumeJob.
//
// A node is sent a task until it has reported the end of it, and stores nothing. So any task may be cut off, and run
// again from its beginning. A node abandons a task that it is no longer sent.
#pragma once

#include "base/time.h"
#include "manifests/objects/manifest_file.h"

namespace podkeeper::api {

// A claim's files.
struct VolumeFolder {
  enum class Place : std::uint8_t { kLocalRoot, kSharedRoot, kOwnPath };

  manifests::ObjectKey claim;
  std::string volume;
  Place place = Place::kLocalRoot;
  std::string path;       // Within the root of a built-in class; or else absolute.
  bool was_used = false;  // Otherwise the folder need not exist.

  bool operator==(const VolumeFolder&) const = default;
  bool is_local() const { return place == Place::kLocalRoot; }
  std::string claim_name() const { return claim.ns + "/" + claim.name; }

  static void fields(auto& self, auto visit) {
    visit("claim", self.claim);
    visit("volume", self.volume);
    visit("place", self.place);
    visit("path", self.path);
    visit("wasUsed", self.was_used);
  }
};

constexpr std::array<std::string_view, 3> names_of(VolumeFolder::Place /*unused*/) {
  return {"LocalRoot", "SharedRoot", "OwnPath"};
}

// In a root of volumes: how the name of a volume's folder begins, and that of a job's scratch folder. A copy that was
// set aside has its volume's name, a dot, and the rest.
inline constexpr std::string_view kVolumePrefix = "pvc-";
inline constexpr std::string_view kScratchPrefix = "unfinished-";

// How many scheduled snapshots are kept, for one of restic's periods such as "daily".
struct KeepRule {
  std::string period;
  std::int64_t count = 0;

  bool operator==(const KeepRule&) const = default;

  static void fields(auto& self, auto visit) {
    visit("period", self.period);
    visit("count", self.count);
  }
};

struct Task {
  enum class Verb : std::uint8_t {
    kUnknown,
    kReboot,
    kPull,     // The images of pods whose successors are to start on the node.
    kSend,     // The folders go to the node whose kReceive has the same id,
    kReceive,  // into the job's scratch folder there.
    kFetch,    // A snapshot goes into the scratch folder.
    kInstall,  // What is in the scratch folder takes the folders' places.
    kCleanUp,
    kBackUp,
    kBackUpCluster,
    kForget,
    kDelete,
  };

  std::string id;
  Verb verb = Verb::kUnknown;
  std::string boot;  // The one that kReboot is to end. In any other, the task is void.
  std::string job;
  std::string suffix;   // Of the folders that the job sets aside, such as 2027-01-04-9f3c0a1b.
  std::string cluster;  // Tells this cluster's snapshots from those of another.
  std::vector<manifests::ObjectKey> pods;
  std::vector<json::value> objects;  // The pods and their imagePullSecrets. These are sent, and never stored.
  std::vector<VolumeFolder> folders;
  bool is_last_pass = false;   // It waits until no pod of the node uses the folders.
  bool changes_node = false;   // kFetch then needs every local folder, and kCleanUp sets those aside.
  bool has_all_pods = false;   // No other node writes to the folders.
  std::string snapshot;        // Empty for the latest.
  std::vector<KeepRule> keep;  // Empty unless the backup is a scheduled one.

  bool operator==(const Task&) const = default;
  bool is_used_by(JsonView pod) const {
    const std::string ns = pod["metadata"]["namespace"].string();
    return std::ranges::any_of(pod["spec"]["volumes"].items(), [&](JsonView volume) {
      return std::ranges::count(folders, ns + "/" + volume["persistentVolumeClaim"]["claimName"].string(),
                                &VolumeFolder::claim_name) > 0;
    });
  }

  static void fields(auto& self, auto visit) {
    visit("id", self.id);
    visit("verb", self.verb);
    visit("boot", self.boot);
    visit("job", self.job);
    visit("suffix", self.suffix);
    visit("cluster", self.cluster);
    visit("pods", self.pods);
    visit("objects", self.objects);
    visit("folders", self.folders);
    visit("isLastPass", self.is_last_pass);
    visit("changesNode", self.changes_node);
    visit("hasAllPods", self.has_all_pods);
    visit("snapshot", self.snapshot);
    visit("keep", self.keep);
  }
};

constexpr std::array<std::string_view, 12> names_of(Task::Verb /*unused*/) {
  return {"Unknown", "Reboot",  "Pull",   "Send",          "Receive", "Fetch",
          "Install", "CleanUp", "BackUp", "BackUpCluster", "Forget",  "Delete"};
}

struct TaskReport {
  std::string id;
  bool is_over = false;
  std::string error;
  bool may_retry = false;  // The error may pass by itself, as a lost connection does.
  std::int64_t bytes = 0;
  std::int64_t total_bytes = 0;
  std::string snapshot;
  Duration pause{};  // For which a backup froze the pods.

  bool operator==(const TaskReport&) const = default;
  bool has_failed() const { return is_over && !error.empty(); }

  static void fields(auto& self, auto visit) {
    visit("id", self.id);
    visit("isOver", self.is_over);
    visit("error", self.error);
    visit("mayRetry", self.may_retry);
    visit("bytes", self.bytes);
    visit("totalBytes", self.total_bytes);
    visit("snapshot", self.snapshot);
    visit("pause", self.pause);
  }
};

// A Call for this path is answered with a FolderSize for each folder in the node's roots, and for each `path` in the
// query. The other is answered with Snapshots.
inline constexpr const char* kFoldersCall = "/folders";
inline constexpr const char* kSnapshotsCall = "/snapshots";

struct FolderSize {
  VolumeFolder::Place place = VolumeFolder::Place::kLocalRoot;
  std::string path;
  std::int64_t bytes = 0;

  static void fields(auto& self, auto visit) {
    visit("place", self.place);
    visit("path", self.path);
    visit("bytes", self.bytes);
  }
};

struct Snapshot {
  std::string id;
  std::string time;
  std::vector<std::string> claims;  // NAMESPACE/NAME
  bool is_scheduled = false;
  std::string cluster;

  static void fields(auto& self, auto visit) {
    visit("id", self.id);
    visit("time", self.time);
    visit("claims", self.claims);
    visit("isScheduled", self.is_scheduled);
    visit("cluster", self.cluster);
  }
};

struct Snapshots {
  std::vector<Snapshot> list;
  std::vector<std::string> errors;

  static void fields(auto& self, auto visit) {
    visit("snapshots", self.list);
    visit("errors", self.errors);
  }
};

}  // namespace podkeeper::api
