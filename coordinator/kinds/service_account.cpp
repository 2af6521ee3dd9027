#include "coordinator/model/kind_handler.h"

namespace podkeeper::coordinator {

extern constinit const KindHandler kServiceAccountHandler{
    .kind = ServiceAccount::kKind,
    .make = make_as<ServiceAccount>,
    .subresources = "token",
};

}  // namespace podkeeper::coordinator
