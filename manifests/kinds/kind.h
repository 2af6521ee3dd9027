// What podkeeper knows of each kind of object, wherever it is read. Each file in this folder defines one Kind, and
// all.cpp lists them. Other code asks a Kind for its traits, and never compares its name.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "manifests/columns/columns.h"
#include "manifests/schema/field.h"
#include "manifests/values/names.h"

namespace podkeeper::manifests {

// The label that names an EndpointSlice's Service.
inline constexpr std::string_view kServiceNameLabel = "kubernetes.io/service-name";
// The annotation that holds the manifest that was applied last. It may hold a Secret's values.
inline constexpr std::string_view kLastApplied = "kubectl.kubernetes.io/last-applied-configuration";
inline constexpr std::string_view kCordonTaint = "node.kubernetes.io/unschedulable";
inline constexpr std::string_view kUsualTemplatePath = "spec/template";

enum class Use : std::uint8_t {
  kOnNode,      // An agent acts on it from its directory, with or without a coordinator.
  kInCluster,   // The coordinator acts on it.
  kStored,      // The coordinator keeps it for another program to act on.
  kServerMade,  // The coordinator makes it, and a file that has one is skipped.
};

// What an agent does with an object that it is given.
enum class OnNode : std::uint8_t {
  kNothing,
  kRun,       // It runs the object's containers.
  kPriority,  // It looks up pods' priorities in it.
  kData,      // It gives the object's keys to pods, as variables or files.
  kClaim,     // It follows it from a pod to a volume.
  kVolume,    // It mounts the folder that the object describes.
};

struct Kind {
  std::string_view name;
  std::string_view api_version;
  std::string_view plural;
  std::string_view short_name;
  bool namespaced = true;
  Use use = Use::kStored;

  NameRule name_rule = dns_subdomain_problem;
  // Any of these hooks may be null.
  void (*validate)(const Field&) = nullptr;
  // Adds the defaults that depend on other fields, which the schema cannot give.
  void (*complete)(json::object&) = nullptr;
  // Adds the defaults that only a stored object has, so that they are no part of what a manifest is compared by.
  void (*complete_stored)(json::object&) = nullptr;
  // Rewrites the fields that can be written and not read, before a manifest is merged with the stored object.
  void (*fold_write_only)(json::object&) = nullptr;
  Columns (*columns)(const Row&) = name_and_age;
  // Beside the name and the namespace, the fields that a field selector may test.
  std::string_view selectable_fields;

  OnNode on_node = OnNode::kNothing;
  // Where its pod template is, if pods are made from it.
  std::string_view template_path;
  bool has_replicas = false;       // It has spec.replicas, and so can be scaled.
  bool runs_once = false;          // It is a task, which must not be made again unless it is edited.
  bool stops_last = false;         // At a shutdown, its pods stop after the others of their priority.
  bool routes_to_pods = false;     // Its spec.selector is a plain map of labels, and it has endpoints.
  bool can_fail_over = false;      // The annotation podkeeper/failover-after has an effect on it.
  bool is_secret = false;          // Its values must not be shown.
  bool outlives_its_file = false;  // Removing it from the manifest directory does not delete it, lest data be lost.
  bool is_listed_by_age = false;
  bool is_shown_when_deleted = false;  // Clients expect the object in the answer to its deletion, and not a Status.
  bool is_always_empty = false;        // It is not supported, but can be listed.
  // If it is set, this kind is a read-only view of that one.
  std::string_view view_of;

  // Empty for the core group.
  std::string_view group() const { return api_version == "v1" ? "" : api_version.substr(0, api_version.find('/')); }
  bool is_read_only() const { return !view_of.empty() || is_always_empty; }
  bool is_pod() const { return on_node == OnNode::kRun; }
  bool makes_pods() const { return !template_path.empty(); }
  // Whether its spec.selector is a LabelSelector for the pods that it makes.
  bool selects_own_pods() const { return template_path == kUsualTemplatePath; }
  // The pod itself, or its template, as a JsonView or a Field. Absent for a kind that has neither.
  template <class View>
  View pod_in(View object) const {
    if (is_pod()) return object;
    for (const std::string_view step : split(template_path, '/')) object = object[step];
    return object;
  }
};

// In an order in which they can be created: nothing needs a later one to exist.
std::span<const std::reference_wrapper<const Kind>> all_kinds();
// Null for a kind that is not served.
const Kind* find_kind(std::string_view name);
// A kind that is not served has no trait.
const Kind& traits_of(std::string_view name);
// By any name that a command line may use: pods, pod, Pod, po, deployments.apps.
const Kind* kind_called(std::string_view word);

// The value of a built-in PriorityClass.
std::optional<std::int64_t> system_priority(std::string_view class_name);

}  // namespace podkeeper::manifests
