#include "manifests/kinds/kind.h"

namespace podkeeper::manifests {

extern constinit const Kind kEndpoints{
    .name = "Endpoints",
    .api_version = "v1",
    .plural = "endpoints",
    .short_name = "ep",
    .use = Use::kServerMade,
    .columns = [](const Row& row) { return Columns{row.name(), row.endpoints(), row.age()}; },
    .view_of = "EndpointSlice",
};

}  // namespace podkeeper::manifests
