#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "manifests/schema/field.h"
#include "manifests/values/names.h"

namespace podkeeper::manifests {

// On an EndpointSlice: whose it is.
inline constexpr std::string_view kServiceNameLabel = "kubernetes.io/service-name";
// The manifest that was applied last, with a Secret's values.
inline constexpr std::string_view kLastApplied = "kubectl.kubernetes.io/last-applied-configuration";

enum class Use : std::uint8_t {
  kOnNode,      // An agent acts on it from its directory, with or without a coordinator.
  kInCluster,   // The coordinator acts on it.
  kStored,      // The coordinator keeps it, to no effect.
  kServerMade,  // The coordinator makes it, and a file that has one is skipped.
};

struct Kind {
  std::string_view name;
  std::string_view api_version;
  std::string_view plural;
  std::string_view short_name;
  bool namespaced;
  Use use;
  void (*validate)(const Field&) = nullptr;
  // The defaults that depend on other fields, which the schema cannot give.
  void (*complete)(json::object&) = nullptr;
  NameRule name_rule = dns_subdomain_fault;

  // Empty for the core group.
  std::string_view group() const { return api_version == "v1" ? "" : api_version.substr(0, api_version.find('/')); }
  bool is_read_only() const { return name == "Endpoints"; }
  // Removing it from the manifest directory does not delete it, since that could lose data.
  bool outlives_its_file() const { return name == "Namespace" || name.starts_with("PersistentVolume"); }
  bool has_replicas() const { return name == "ReplicaSet" || name == "Deployment" || name == "StatefulSet"; }
};

std::span<const Kind> all_kinds();
const Kind* find_kind(std::string_view name);
// By any name that a command line may use: pods, pod, Pod, po, deployments.apps.
const Kind* kind_called(std::string_view word);

// The kind that a document declares. If it is not one that we serve, reports why: as a warning if Kubernetes would
// take the document, and otherwise as an error.
const Kind* identify(const Field& document);

// The value of a built-in PriorityClass.
std::optional<std::int64_t> system_priority(std::string_view class_name);

}  // namespace podkeeper::manifests
