#include "coordinator/model/kind_handler.h"

namespace podkeeper::coordinator {

// No controller removes one that has expired, or a clock that was wrong for a moment would revoke them all.
extern constinit const KindHandler kCredentialHandler{.kind = Credential::kKind, .make = make_as<Credential>};

}  // namespace podkeeper::coordinator
