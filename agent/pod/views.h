// Typed views of documents. Decisions read these or PodSpec, since a misspelt key would silently read as empty.
#pragma once

#include <map>
#include <set>

#include "base/json.h"

namespace podkeeper::agent {

// A container port that is published on the host.
struct PortMapping {
  std::string_view host_ip;
  std::string_view protocol;
  int host_port = 0;
  int container_port = 0;
};

// For the parts of a Pod that can change while it runs, or are read too seldom to be kept in its PodSpec.
struct PodView {
  JsonView document;

  std::string_view uid() const { return document["metadata"]["uid"].text(); }
  std::optional<std::int64_t> deletion_grace_seconds() const {
    return document["metadata"]["deletionGracePeriodSeconds"].integer();
  }
  std::string_view phase() const { return document["status"]["phase"].text(); }
  std::string_view node_name() const { return document["spec"]["nodeName"].text(); }
  bool shares_process_namespace() const { return document["spec"]["shareProcessNamespace"].is_true(); }
  const json::value& init_containers() const { return document["spec"]["initContainers"].value(); }
  // It has no trait if the pod has no controller of ours.
  const manifests::Kind& controller_kind() const;
  // The same for all pods that one controller has made from one template. Absent without a controller.
  std::optional<std::string> template_id() const;
  // The uid of its StatefulSet, if that set's pods stop one at a time.
  std::string ordered_set_uid() const;
  std::vector<PortMapping> port_mappings() const;
  // By the name of the volume.
  std::map<std::string_view, std::string_view> host_paths() const;
  std::set<std::string_view> writable_mount_paths(std::string_view volume) const;
};

// A ReplicaSet, a Deployment or a StatefulSet.
struct SetView {
  JsonView document;

  bool is_a_set() const { return static_cast<bool>(document["spec"]["template"]); }
  std::int64_t replicas() const { return document["spec"]["replicas"].integer().value_or(1); }
  std::string priority_class() const { return document["spec"]["template"]["spec"]["priorityClassName"].string(); }
  std::optional<std::int64_t> priority() const { return document["spec"]["template"]["spec"]["priority"].integer(); }
};

struct PriorityClassView {
  JsonView document;

  std::int64_t value() const { return document["value"].integer().value_or(0); }
  bool is_global_default() const { return document["globalDefault"].is_true(); }
};

}  // namespace podkeeper::agent
