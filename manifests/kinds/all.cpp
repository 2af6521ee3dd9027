// The table of kinds.
#include "manifests/kinds/kind.h"

// clang-format off
#define PODKEEPER_KINDS(ROW) \
  ROW(kNamespace) \
  ROW(kPriorityClass) \
  ROW(kStorageClass) \
  ROW(kConfigMap) \
  ROW(kSecret) \
  ROW(kServiceAccount) \
  ROW(kClusterRole) \
  ROW(kRole) \
  ROW(kClusterRoleBinding) \
  ROW(kRoleBinding) \
  ROW(kPersistentVolume) \
  ROW(kPersistentVolumeClaim) \
  ROW(kNetworkPolicy) \
  ROW(kPodDisruptionBudget) \
  ROW(kPod) \
  ROW(kService) \
  ROW(kEndpointSlice) \
  ROW(kEndpoints) \
  ROW(kIngressClass) \
  ROW(kIngress) \
  ROW(kDeployment) \
  ROW(kReplicaSet) \
  ROW(kStatefulSet) \
  ROW(kReplicationController) \
  ROW(kDaemonSet) \
  ROW(kJob) \
  ROW(kCronJob) \
  ROW(kControllerRevision) \
  ROW(kNode) \
  ROW(kLease) \
  ROW(kEvent)
// clang-format on

namespace podkeeper::manifests {

#define PODKEEPER_DECLARE_KIND(kind) extern const Kind kind;
PODKEEPER_KINDS(PODKEEPER_DECLARE_KIND)

std::span<const std::reference_wrapper<const Kind>> all_kinds() {
#define PODKEEPER_LIST_KIND(kind) std::cref(kind),
  static constexpr std::array kKinds{PODKEEPER_KINDS(PODKEEPER_LIST_KIND)};
  return kKinds;
}

const Kind* find_kind(std::string_view name) {
  for (const Kind& kind : all_kinds()) {
    if (kind.name == name) return &kind;
  }
  return nullptr;
}

const Kind& traits_of(std::string_view name) {
  static constexpr Kind kUnserved;
  const Kind* kind = find_kind(name);
  return kind != nullptr ? *kind : kUnserved;
}

const Kind* kind_called(std::string_view word) {
  const std::string name = lower_case(word.substr(0, word.find('.')));
  for (const Kind& kind : all_kinds()) {
    if (!name.empty() && (name == kind.plural || name == kind.short_name || name == lower_case(kind.name)))
      return &kind;
  }
  return nullptr;
}

}  // namespace podkeeper::manifests
