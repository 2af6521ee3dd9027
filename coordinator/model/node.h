#pragma once

#include "base/json_fields.h"
#include "coordinator/model/placement.h"
#include "manifests/values/resources.h"

namespace podkeeper::coordinator {

struct Node final : StoredObject {
  using StoredObject::StoredObject;
  static constexpr const char* kKind = "Node";

  manifests::Resources allocatable = manifests::Resources::of(status()["allocatable"]);
  std::int64_t most_pods = manifests::amount_of(status()["allocatable"]["pods"]).units();
  std::vector<Taint> taints = views_of<Taint>(spec()["taints"]);
  ConditionView readiness = condition("Ready");
  api::NodeHealth health =
      from_json<api::NodeHealth>(parse_json(annotation(api::kHealthAnnotation).text()).value_or({}));

  bool is_ready() const { return readiness.is_true(); }
  // Its agent has not reported for longer than nodeMonitorGracePeriod.
  bool is_silent() const { return readiness.status == "Unknown"; }
  // It may have fallen silent since.
  bool is_shutting_down() const { return readiness.reason == api::kShutdownReason; }
  bool is_cordoned() const { return spec()["unschedulable"].is_true(); }
  // The uid of a node that has joined with a token is made from its key, and is of version 8.
  bool has_joined() const { return split(uid, '-').at(2).starts_with('8'); }
  bool has_cordon_taint() const { return std::ranges::count(taints, manifests::kCordonTaint, &Taint::key) > 0; }
  // Release 0.1 takes none, and does not say which release it is.
  bool takes_tasks() const { return !health.boot.empty(); }
  std::string_view release() const {
    const std::string_view runtime = status()["nodeInfo"]["containerRuntimeVersion"].text();
    return runtime.empty() ? "0.1" : split(runtime, '/').back();
  }
  std::string_view pod_range() const { return spec()["podCIDR"].text(); }
  std::string_view address() const { return status()["addresses"].item_with("type", "InternalIP")["address"].text(); }
  std::string_view boot_id() const { return status()["nodeInfo"]["bootID"].text(); }
  // The keys of its setting hostImages.
  JsonView host_images() const { return status()["nodeInfo"]["hostImages"]; }
  // Release 0.1 reports neither those nor a runtime.
  bool hides_host_images() const {
    return status()["nodeInfo"] && status()["nodeInfo"]["containerRuntimeVersion"].text().empty();
  }
  // It has WireGuard, network policies and load balancers. Such a node has the annotation even without a key.
  bool is_newer_than_0_1() const { return static_cast<bool>(annotation(api::kPublicKeyAnnotation)); }
  std::string_view public_key() const { return annotation(api::kPublicKeyAnnotation).text(); }
  bool is_encryption_ready() const { return static_cast<bool>(annotation(api::kEncryptionReadyAnnotation)); }

  void add_tags(std::set<std::string>& tags) const override { tags.insert("node"); }
};
using Nodes = ListOf<Node>;

struct Lease final : StoredObject {
  using StoredObject::StoredObject;
  static constexpr const char* kKind = "Lease";

  WallTime renewed() const { return time_in(spec()["renewTime"]); }
};

}  // namespace podkeeper::coordinator
