#pragma once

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

  bool is_ready() const { return readiness.is_true(); }
  // Its agent has not reported for longer than nodeMonitorGracePeriod.
  bool is_silent() const { return readiness.status == "Unknown"; }
  // It may have fallen silent since.
  bool is_shutting_down() const { return readiness.reason == api::kShutdownReason; }
  bool is_cordoned() const { return spec()["unschedulable"].is_true(); }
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
