#include "coordinator/model/kind_handler.h"

namespace podkeeper::coordinator {

extern constinit const KindHandler kEndpointSliceHandler{
    .kind = "EndpointSlice",
    .make = make_as<EndpointSlice>,
    .fixed_fields = "addressType",
};

}  // namespace podkeeper::coordinator
