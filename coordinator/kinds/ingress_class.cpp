#include "coordinator/model/kind_handler.h"

namespace podkeeper::coordinator {

extern constinit const KindHandler kIngressClassHandler{.kind = "IngressClass", .fixed_fields = "spec.controller"};

}  // namespace podkeeper::coordinator
