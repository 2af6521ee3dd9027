// All that passes between an agent and its coordinator, under /podkeeper/v1/nodes/NAME:
//
//   POST .../join         a JoinRequest, for a NodeCertificate
//   POST .../certificate  the same without the secret, to renew it
//   GET  .../assignments  a stream of Assignments, one a line
//   POST .../report       a NodeReport, for a ReportReply; each renews the node's Lease
//   GET  .../calls/ID     becomes the connection for a Call
//   GET  .../transfers/ID becomes a connection to the other node that asks for this ID
//   GET  .../budgets      the BrokenBudgets that its shutdown would leave
//   GET  .../status       the part of the ClusterStatus that is about this node
//   PUT  .../directory    a Directory, for its Problems; only from a coordinator's own machine
//
// Every message carries whole states, so any may be repeated. A report is taken only from a node that is following its
// current stream; any other gets 409, and the node connects afresh.
#pragma once

#include "api/node/api_access.h"
#include "api/node/health.h"
#include "api/node/network.h"
#include "api/node/tasks.h"
#include "base/time.h"
#include "manifests/objects/manifest_file.h"

namespace podkeeper::api {

inline constexpr std::string_view kOwnRoutes = "/podkeeper/v1/";

inline std::string node_route(const std::string& node, std::string_view route) {
  return std::string{kOwnRoutes} + "nodes/" + node + "/" + std::string{route};
}

struct NodeRoute {
  std::string node;
  std::string what;

  static std::optional<NodeRoute> parse(std::string_view path) {
    const std::string prefix = std::string{kOwnRoutes} + "nodes/";
    const auto slash = path.find('/', prefix.size());
    if (!path.starts_with(prefix) || slash == std::string_view::npos) return std::nullopt;
    return NodeRoute{std::string{path.substr(prefix.size(), slash - prefix.size())},
                     std::string{path.substr(slash + 1)}};
  }
};

// In a status: why a node is not Ready or refuses a pod, why a pod has not started, and why its end is not reported
// yet.
inline constexpr const char* kShutdownReason = "NodeShutdown";
inline constexpr const char* kUnconfirmedReason = "AwaitingCoordinator";
inline constexpr const char* kUnsyncedReason = "AwaitingSync";

// On the listing of a pod from a node's directory: the uid that its node knows it by, and its file.
inline constexpr std::string_view kMirrorAnnotation = "kubernetes.io/config.mirror";
inline constexpr std::string_view kFileAnnotation = "podkeeper/file";
inline std::string uid_on_node(JsonView object) {
  const JsonView mirrored = object["metadata"]["annotations"][kMirrorAnnotation];
  return (mirrored ? mirrored : object["metadata"]["uid"]).string();
}
// On a pod, a set or a claim: it was written by someone who is no cluster administrator, and so must never get a
// program or a folder of the host, whatever the nodes and the volumes are by the time that it runs.
inline constexpr std::string_view kConfinedAnnotation = "pod-security.podkeeper/confined";
// How the containerID of a host program begins.
inline constexpr std::string_view kHostRuntime = "host://";
// On a node: where it keeps the folders of each built-in storage class.
inline constexpr std::string_view kVolumeRootAnnotation = "podkeeper/volume-root";
inline constexpr std::string_view kSharedRootAnnotation = "podkeeper/shared-volume-root";
// On a node: its WireGuard key, which is empty until it needs one, and absent if its release has no WireGuard. And that
// the cluster is past Encryption::kPending, which it is for good if any node says so.
inline constexpr std::string_view kPublicKeyAnnotation = "podkeeper/wireguard-public-key";
inline constexpr std::string_view kEncryptionReadyAnnotation = "podkeeper/encryption-ready";
// On a volume: which of the two it is, and that its folder has been used, and so must not be made afresh.
inline constexpr std::string_view kProvisionerAnnotation = "pv.kubernetes.io/provisioned-by";
inline constexpr std::string_view kLocalProvisioner = "podkeeper/local";
inline constexpr std::string_view kSharedProvisioner = "podkeeper/shared";
inline constexpr std::string_view kFolderMadeAnnotation = "podkeeper/folder-made";
// On a shared volume: others have been used before it, so an empty sharedVolumeRoot cannot be the real one.
inline constexpr std::string_view kSharedRootUsedAnnotation = "podkeeper/shared-root-used";

struct JoinRequest {
  std::string secret;  // Base64.
  std::string public_key;

  static void fields(auto& self, auto visit) {
    visit("secret", self.secret);
    visit("publicKey", self.public_key);
  }
};

struct NodeCertificate {
  std::string certificate;
  Duration renew_after{};

  static void fields(auto& self, auto visit) {
    visit("certificate", self.certificate);
    visit("renewAfter", self.renew_after);
  }
};

// Someone wants a container's logs, or to run a command in it.
struct Call {
  std::string id;
  std::string pod;     // Its uid.
  std::string target;  // The request's path and query.

  // What follows the last of the logs, so that their end can be told from a lost connection.
  static std::string end_mark(const std::string& id) { return '\0' + id; }

  static void fields(auto& self, auto visit) {
    visit("id", self.id);
    visit("pod", self.pod);
    visit("target", self.target);
  }
};

// A place in one stream of assignments.
struct Cursor {
  std::string stream;
  std::int64_t line = 0;

  static void fields(auto& self, auto visit) {
    visit("stream", self.stream);
    visit("line", self.line);
  }
};

// The node's pods, after the ConfigMaps, Secrets, claims and volumes that they name.
struct Assignments {
  bool is_whole = false;  // Otherwise only what has changed.
  std::vector<json::value> objects;
  std::vector<manifests::ObjectKey> removed;
  std::vector<PodTokens> tokens;
  std::vector<Call> calls;
  std::optional<Cursor> cursor;
  std::optional<NetworkUpdate> network;
  std::optional<std::vector<Task>> tasks;  // All of them, if any has changed.
  std::vector<std::string>
      coordinators;  // The addresses of those that are up, if they share etcd and the list changed.

  static void fields(auto& self, auto visit) {
    visit("isWhole", self.is_whole);
    visit("objects", self.objects);
    visit("removed", self.removed);
    visit("tokens", self.tokens);
    visit("calls", self.calls);
    visit("cursor", self.cursor);
    visit("network", self.network);
    visit("tasks", self.tasks);
    visit("coordinators", self.coordinators);
  }
};

struct Event {
  WallTime time;
  bool warning = false;
  std::string reason;
  std::string message;
  int count = 1;

  static void fields(auto& self, auto visit) {
    visit("time", self.time);
    visit("warning", self.warning);
    visit("reason", self.reason);
    visit("message", self.message);
    visit("count", self.count);
  }
};

struct PodReport {
  std::string uid;
  json::value status;
  json::value manifest;  // Of a pod from the node's directory, by the name that it is listed under.
  std::vector<Event> events;
  bool gone = false;  // It was to be removed, and has no process left.

  static void fields(auto& self, auto visit) {
    visit("uid", self.uid);
    visit("status", self.status);
    visit("manifest", self.manifest);
    visit("events", self.events);
    visit("gone", self.gone);
  }
};

struct NodeReport {
  json::value status;  // Null if it is Ready, and these four are as last reported on this stream.
  std::string volume_root;
  std::string shared_volume_root;
  std::optional<std::string> public_key;      // For WireGuard. Empty while it has none in use.
  std::vector<std::string> own_pods;          // The uid of every pod from its directory.
  std::vector<PodReport> pods;                // Those that have changed.
  std::vector<std::string> movable_pods;      // It asks whether these are still its own, and to renew their leases.
  std::vector<std::string> unconfirmed_pods;  // Those of them that it has not started, until they are confirmed.
  Cursor cursor;
  std::vector<std::string> pods_leaving_services;  // It waits until the other nodes have dropped these.
  std::int64_t round = 0;                          // The newest NetworkUpdate::round that its rules follow.
  // The PersistentVolumes that it had, and that this stream began without. A restored cluster may know nothing of them.
  std::vector<json::value> dropped_volumes;
  std::optional<PortReport> balanced_ports;  // With the status, unless its network is still starting.
  std::optional<NodeHealth> health;          // With the status.
  std::vector<TaskReport> tasks;             // Those that have changed.

  static void fields(auto& self, auto visit) {
    visit("status", self.status);
    visit("volumeRoot", self.volume_root);
    visit("sharedVolumeRoot", self.shared_volume_root);
    visit("publicKey", self.public_key);
    visit("ownPods", self.own_pods);
    visit("pods", self.pods);
    visit("movablePods", self.movable_pods);
    visit("heldPods", self.unconfirmed_pods);
    visit("heard", self.cursor);
    visit("withdrawingPods", self.pods_leaving_services);
    visit("round", self.round);
    visit("droppedVolumes", self.dropped_volumes);
    visit("balancedPorts", self.balanced_ports);
    visit("health", self.health);
    visit("tasks", self.tasks);
  }
};

// A PodDisruptionBudget that wants more healthy pods than the other nodes have.
struct BrokenBudget {
  std::string ns;
  std::string name;
  std::int64_t desired = 0;
  std::int64_t left = 0;

  static void fields(auto& self, auto visit) {
    visit("namespace", self.ns);
    visit("name", self.name);
    visit("desiredHealthy", self.desired);
    visit("healthyElsewhere", self.left);
  }
};

struct ReportReply {
  Duration renew_within{};
  std::vector<std::string> confirmed_pods;  // Of its movable ones.
  bool is_handing_over = false;  // The coordinator would go down with this node, and has yet to move some of its pods.

  static void fields(auto& self, auto visit) {
    visit("renewWithin", self.renew_within);
    visit("confirmedPods", self.confirmed_pods);
    visit("isHandingOver", self.is_handing_over);
  }
};

struct DeclaredObject {
  std::string file;
  json::value document;

  static void fields(auto& self, auto visit) {
    visit("file", self.file);
    visit("document", self.document);
  }
};

struct Directory {
  std::vector<DeclaredObject> objects;
  std::vector<std::string> broken_files;  // Whatever they once declared stays.
  // Those of the objects that no file declares any more, and whose removal does not count yet.
  std::vector<manifests::ObjectKey> leaving;
  // Whether an object that the agent has no record of may be removed too. It may not while its file could still turn
  // up.
  bool is_complete = false;

  static void fields(auto& self, auto visit) {
    visit("objects", self.objects);
    visit("brokenFiles", self.broken_files);
    visit("leaving", self.leaving);
    visit("isComplete", self.is_complete);
  }
};

struct Problem {
  manifests::ObjectKey object;
  std::string message;

  static void fields(auto& self, auto visit) {
    visit("object", self.object);
    visit("message", self.message);
  }
};

}  // namespace podkeeper::api
