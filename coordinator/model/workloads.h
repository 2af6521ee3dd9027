#pragma once

#include "coordinator/model/pod.h"

namespace podkeeper::coordinator {

struct PodTemplate {
  JsonView source;
  JsonView metadata = source["metadata"];
  JsonView spec = source["spec"];

  // A CronJob has its own within its Job's.
  static PodTemplate of(const StoredObject& workload) {
    const JsonView job = workload.spec()["jobTemplate"];
    return {(job ? job["spec"] : workload.spec())["template"]};
  }
  std::vector<PodVolume> volumes() const { return views_of<PodVolume>(spec["volumes"]); }
  bool names_its_node() const { return !spec["nodeName"].text().empty(); }
};

// What makes pods from a template, and finds them by a selector. A DaemonSet and a Job have no replicas.
struct PodSet : StoredObject {
  using StoredObject::StoredObject;

  std::int64_t replicas = number_in(spec()["replicas"]);
  std::int64_t min_ready_seconds = number_in(spec()["minReadySeconds"]);
  std::int64_t history_limit = number_in(spec()["revisionHistoryLimit"]);
  JsonView selector = spec()["selector"];
  PodTemplate pod_template{spec()["template"]};
  // No new pod may start while an old one still runs.
  bool recreates = spec()["strategy"]["type"].text() == "Recreate";
};

struct ReplicaSet final : PodSet {
  using PodSet::PodSet;
  static constexpr const char* kKind = "ReplicaSet";
};

struct DaemonSet final : PodSet {
  using PodSet::PodSet;
  static constexpr const char* kKind = "DaemonSet";

  bool rolls = spec()["updateStrategy"]["type"].text() == "RollingUpdate";
  JsonView max_surge = spec()["updateStrategy"]["rollingUpdate"]["maxSurge"];
  JsonView max_unavailable = spec()["updateStrategy"]["rollingUpdate"]["maxUnavailable"];
  std::int64_t desired_pods = number_in(status()["desiredNumberScheduled"]);
};

struct DisruptionBudget final : StoredObject {
  using StoredObject::StoredObject;
  static constexpr const char* kKind = "PodDisruptionBudget";

  JsonView min_available = spec()["minAvailable"];
  JsonView max_unavailable = spec()["maxUnavailable"];
  std::optional<manifests::Selector> selector = PodTerm::selector_in(spec()["selector"]);
  bool lets_unhealthy_pods_go = spec()["unhealthyPodEvictionPolicy"].text() == "AlwaysAllow";

  // Of a pod in its namespace.
  bool covers(const Pod& pod) const { return selector && selector->matches(pod.labels()); }
};

struct ClaimTemplate {
  JsonView source;
  JsonView metadata = source["metadata"];
  JsonView spec = source["spec"];
  std::string_view name = metadata["name"].text();
};

struct StatefulSet final : PodSet {
  using PodSet::PodSet;
  static constexpr const char* kKind = "StatefulSet";

  std::int64_t first_ordinal = number_in(spec()["ordinals"]["start"]);
  bool is_ordered = spec()["podManagementPolicy"].text() == "OrderedReady";
  bool rolls = spec()["updateStrategy"]["type"].text() == "RollingUpdate";
  // Pods below this ordinal keep the current revision.
  std::int64_t partition = first_ordinal + number_in(spec()["updateStrategy"]["rollingUpdate"]["partition"]);
  JsonView service_name = spec()["serviceName"];
  JsonView selector_labels = selector["matchLabels"];
  std::vector<ClaimTemplate> claim_templates = views_of<ClaimTemplate>(spec()["volumeClaimTemplates"]);
  JsonView retention = spec()["persistentVolumeClaimRetentionPolicy"];
  bool deletes_claims_with_set = retention["whenDeleted"].text() == "Delete";
  bool deletes_claims_on_scale_down = retention["whenScaled"].text() == "Delete";
  std::string_view current_revision = status()["currentRevision"].text();
  std::string_view update_revision = status()["updateRevision"].text();

  bool wants(std::int64_t ordinal) const { return ordinal >= first_ordinal && ordinal < first_ordinal + replicas; }
};

struct ControllerRevision final : StoredObject {
  using StoredObject::StoredObject;
  static constexpr const char* kKind = "ControllerRevision";

  std::int64_t number = number_in((*this)["revision"]);
  PodTemplate pod_template{(*this)["data"]["spec"]["template"]};
};

}  // namespace podkeeper::coordinator
