#include "coordinator/model/kind_handler.h"

namespace podkeeper::coordinator {

extern constinit const KindHandler kNetworkPolicyHandler{.kind = "NetworkPolicy"};

}  // namespace podkeeper::coordinator
