// The table of handlers.
#include "coordinator/kinds/all.h"

// clang-format off
#define PODKEEPER_HANDLERS(ROW) \
  ROW(kNamespaceHandler) \
  ROW(kPriorityClassHandler) \
  ROW(kStorageClassHandler) \
  ROW(kConfigMapHandler) \
  ROW(kSecretHandler) \
  ROW(kServiceAccountHandler) \
  ROW(kClusterRoleHandler) \
  ROW(kRoleHandler) \
  ROW(kClusterRoleBindingHandler) \
  ROW(kRoleBindingHandler) \
  ROW(kCredentialHandler) \
  ROW(kPersistentVolumeHandler) \
  ROW(kPersistentVolumeClaimHandler) \
  ROW(kNetworkPolicyHandler) \
  ROW(kDisruptionBudgetHandler) \
  ROW(kPodHandler) \
  ROW(kServiceHandler) \
  ROW(kEndpointSliceHandler) \
  ROW(kIngressClassHandler) \
  ROW(kIngressHandler) \
  ROW(kDeploymentHandler) \
  ROW(kReplicaSetHandler) \
  ROW(kStatefulSetHandler) \
  ROW(kDaemonSetHandler) \
  ROW(kJobHandler) \
  ROW(kCronJobHandler) \
  ROW(kControllerRevisionHandler) \
  ROW(kNodeHandler) \
  ROW(kLeaseHandler) \
  ROW(kRollHandler) \
  ROW(kVolumeJobHandler) \
  ROW(kCalendarHandler) \
  ROW(kEventHandler)
// clang-format on

namespace podkeeper::coordinator {

#define PODKEEPER_DECLARE_HANDLER(handler) extern const KindHandler handler;
PODKEEPER_HANDLERS(PODKEEPER_DECLARE_HANDLER)

std::span<const KindHandler* const> all_handlers() {
#define PODKEEPER_LIST_HANDLER(handler) &(handler),
  static constexpr std::array kHandlers{PODKEEPER_HANDLERS(PODKEEPER_LIST_HANDLER)};
  return kHandlers;
}

const KindHandler& handler_for(std::string_view kind) {
  static constexpr KindHandler kNoHooks;
  const auto found = std::ranges::find(all_handlers(), kind, &KindHandler::kind);
  return found == all_handlers().end() ? kNoHooks : **found;
}

StoredObjectPtr make_object(json::value document, Instant now) {
  const auto make = handler_for(ObjectKey::of(document).kind).make;
  return make(std::move(document), now);
}

std::vector<json::value> built_in_objects() {
  std::vector<json::value> objects;
  for (const KindHandler* handler : all_handlers()) {
    if (handler->built_ins != nullptr) std::ranges::move(handler->built_ins(), std::back_inserter(objects));
  }
  return objects;
}

}  // namespace podkeeper::coordinator
