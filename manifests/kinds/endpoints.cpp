#include "manifests/kinds/kind.h"

namespace podkeeper::manifests {
namespace {

Columns endpoints_columns(const Row& row) { return {row.name(), row.endpoints(), row.age()}; }

}  // namespace

extern constinit const Kind kEndpoints{
    .name = "Endpoints",
    .api_version = "v1",
    .plural = "endpoints",
    .short_name = "ep",
    .use = Use::kServerMade,
    .columns = endpoints_columns,
    .view_of = "EndpointSlice",
};

}  // namespace podkeeper::manifests
