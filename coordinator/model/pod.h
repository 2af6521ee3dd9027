#pragma once

#include "base/json_fields.h"
#include "coordinator/model/access.h"
#include "coordinator/model/placement.h"
#include "manifests/values/resources.h"

namespace podkeeper::coordinator {

using manifests::Resources;

struct ContainerStatus {
  JsonView source;
  std::int64_t restarts = number_in(source["restartCount"]);
  bool is_host_program = source["containerID"].text().starts_with(api::kHostRuntime);
  bool is_running = static_cast<bool>(source["state"]["running"]);
  // A condition's shape serves for each of these, which have a reason and a message.
  ConditionView waiting{source["state"]["waiting"]};
  ConditionView terminated{source["state"]["terminated"]};
  ConditionView terminated_before{source["lastState"]["terminated"]};
};

struct PodVolume {
  JsonView source;
  std::string_view name = source["name"].text();
  // That of an ephemeral volume is named after its pod, so only Pod::volumes() gives it.
  std::string claim = source["persistentVolumeClaim"]["claimName"].string();
  JsonView claim_template = source["ephemeral"]["volumeClaimTemplate"];
  bool is_read_only_claim = source["persistentVolumeClaim"]["readOnly"].is_true();
  bool is_host_path = static_cast<bool>(source["hostPath"]);
};

struct Container {
  JsonView source;
  std::string_view name = source["name"].text();

  bool mounts(std::string_view volume) const {
    return static_cast<bool>(source["volumeMounts"].item_with("name", volume));
  }
  std::optional<std::int64_t> port(std::string_view port_name, std::string_view protocol) const {
    const JsonView named = source["ports"].item_with("name", port_name);
    return named["protocol"].text() == protocol ? named["containerPort"].integer() : std::nullopt;
  }
};

// The ServiceAccount of a pod's spec, or of a template's.
std::string account_named_in(JsonView spec);
// Every ConfigMap and Secret that a pod or a template names.
std::set<ObjectKey> data_sources_of(JsonView pod, const std::string& ns);

struct Pod final : StoredObject {
  using StoredObject::StoredObject;
  static constexpr const char* kKind = "Pod";

  std::string node = spec()["nodeName"].string();
  // The pod's node may be told of it. A pod that names its own node is checked against that node first.
  bool is_placed = !node.empty() && (is_mirror() || condition("PodScheduled").is_true());
  Resources requests = bounded_requests();
  std::vector<manifests::HostPort> ports = manifests::host_ports_of(document);

  std::string_view phase() const { return status()["phase"].text(); }
  std::string_view reason() const { return status()["reason"].text(); }
  std::string_view message() const { return status()["message"].text(); }
  std::string_view address() const { return status()["podIP"].text(); }
  std::string_view nominated_node() const { return status()["nominatedNodeName"].text(); }
  bool has_started() const { return static_cast<bool>(status()["startTime"]); }
  bool is_ready() const { return is_ready_; }
  bool is_finished() const { return is_finished_; }
  // Many programs exit with 0 when they are told to stop, so an evicted pod has not, even if it has Succeeded.
  bool has_done_its_work() const { return has_done_its_work_; }
  bool was_evicted() const { return condition("DisruptionTarget").reason == "EvictionByEvictionAPI"; }
  bool is_active() const { return !is_finished() && !is_deleting(); }
  bool needs_a_node() const { return node.empty() && is_active(); }
  bool was_stopped_by_shutdown() const { return reason() == "Terminated"; }
  bool was_stopped_or_refused_by_shutdown() const {
    return was_stopped_by_shutdown() || reason() == api::kShutdownReason;
  }
  // Its node has taken it out of its Services, and is about to stop it.
  bool is_withdrawn() const { return condition(api::kWithdrawnCondition).is_true(); }
  // Of a withdrawn pod.
  api::EndpointState endpoint_state() const {
    return from_json<api::EndpointState>(condition(api::kWithdrawnCondition).source["reason"]);
  }
  // Its deletion does not wait for its node, and only a finalizer keeps it.
  bool is_force_deleted() const { return deletion_grace() == 0; }
  bool may_have_processes() const { return is_placed && !is_finished() && !is_force_deleted(); }
  // Absent unless a StatefulSet controls it.
  OwnerReference stateful_set() const;
  // The N of a pod named SET-N.
  std::optional<std::int64_t> ordinal_in(std::string_view set_name) const;

  // The init containers come first.
  std::vector<Container> containers() const;
  ContainerStatus status_of(std::string_view container) const {
    return {manifests::container_status(document, container)};
  }
  std::vector<ContainerStatus> app_statuses() const { return views_of<ContainerStatus>(status()["containerStatuses"]); }
  std::vector<ContainerStatus> init_statuses() const {
    return views_of<ContainerStatus>(status()["initContainerStatuses"]);
  }
  std::string_view default_container() const;
  std::vector<PodVolume> volumes() const;
  // A mirror has none.
  std::vector<ObjectKey> claims() const;
  // The name of the ephemeral volume that has this claim; or nothing.
  std::string_view ephemeral_volume_of(const ObjectKey& claim) const;
  std::set<ObjectKey> data_sources() const { return data_sources_of(document, key.ns); }
  std::set<ObjectKey> pull_secrets() const;
  // Rather than only programs of its host, or nothing yet.
  bool has_run_an_image() const;
  ObjectKey account() const { return {ServiceAccount::kKind, key.ns, account_named_in(spec())}; }
  std::int64_t grace_seconds() const { return number_in(spec()["terminationGracePeriodSeconds"]); }
  std::string_view hostname() const { return spec()["hostname"].text(); }
  std::string_view subdomain() const { return spec()["subdomain"].text(); }

  JsonView readiness_gates() const { return spec()["readinessGates"]; }

  std::int64_t priority() const { return number_in(spec()["priority"]); }
  bool may_preempt() const { return spec()["preemptionPolicy"].text() != "Never"; }
  JsonView scheduling_gates() const { return spec()["schedulingGates"]; }
  JsonView node_labels() const { return spec()["nodeSelector"]; }
  std::vector<Toleration> tolerations() const { return views_of<Toleration>(spec()["tolerations"]); }
  Affinity node_affinity() const { return {spec()["affinity"]["nodeAffinity"]}; }
  Affinity pod_affinity() const { return {spec()["affinity"]["podAffinity"]}; }
  Affinity pod_anti_affinity() const { return {spec()["affinity"]["podAntiAffinity"]}; }
  std::vector<SpreadConstraint> spread() const {
    return views_of<SpreadConstraint>(spec()["topologySpreadConstraints"]);
  }

  void add_tags(std::set<std::string>& tags) const override;
  bool uses_network() const override {
    return !address().empty() && !is_finished() && manifests::has_own_address(document);
  }

 private:
  Resources bounded_requests() const;

  // A set asks these of each of its pods, several times in every pass.
  bool is_ready_ = condition("Ready").is_true();
  bool is_finished_ = manifests::is_final_phase(phase());
  bool has_done_its_work_ = phase() == "Succeeded" && !was_evicted();
};
using Pods = ListOf<Pod>;

}  // namespace podkeeper::coordinator
