#include "manifests/kinds/kind.h"

namespace podkeeper::manifests {
namespace {

Columns revision_columns(const Row& row) {
  return {row.name(), {"Revision", count_of(row.object["revision"])}, row.age()};
}

}  // namespace

extern constinit const Kind kControllerRevision{
    .name = "ControllerRevision",
    .api_version = "apps/v1",
    .plural = "controllerrevisions",
    .use = Use::kServerMade,
    .columns = revision_columns,
};

}  // namespace podkeeper::manifests
