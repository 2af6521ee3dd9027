#include "coordinator/model/kind_handler.h"

namespace podkeeper::coordinator {

extern constinit const KindHandler kControllerRevisionHandler{
    .kind = "ControllerRevision",
    .make = make_as<ControllerRevision>,
    .fixed_fields = "data",
};

}  // namespace podkeeper::coordinator
