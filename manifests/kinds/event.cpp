#include "manifests/kinds/kind.h"

namespace podkeeper::manifests {
namespace {

Columns event_columns(const Row& row) {
  const JsonView about = row.object["involvedObject"];
  return {{"Last Seen", age_of(row.object["lastTimestamp"], row.now)},
          {"Type", row.object["type"].string()},
          {"Reason", row.object["reason"].string()},
          {"Object", lower_case(about["kind"].text()) + "/" + about["name"].string()},
          {"Message", row.object["message"].string()},
          {"Count", count_of(row.object["count"]), true}};
}

}  // namespace

extern constinit const Kind kEvent{
    .name = "Event",
    .api_version = "v1",
    .plural = "events",
    .short_name = "ev",
    .use = Use::kServerMade,
    .columns = event_columns,
    .selectable_fields =
        "involvedObject.apiVersion involvedObject.fieldPath involvedObject.kind involvedObject.name "
        "involvedObject.namespace involvedObject.resourceVersion involvedObject.uid reason reportingComponent "
        "source type",
    .is_listed_by_age = true,
};

}  // namespace podkeeper::manifests
