#include "coordinator/model/kind_handler.h"

namespace podkeeper::coordinator {
namespace {

struct Event final : StoredObject {
  using StoredObject::StoredObject;

  WallTime last_seen() const { return std::max(time_in((*this)["lastTimestamp"]), created()); }
};

Plan expire_event(const StoredObject& event, const ClusterView& view) {
  Plan plan;
  const Duration left = as<Event>(event).last_seen() + kEventLifetime - view.now.wall;
  left <= 0s ? plan.erase(event) : plan.look_again_in(left);
  return plan;
}

}  // namespace

extern constinit const KindHandler kEventHandler{
    .kind = "Event",
    .make = make_as<Event>,
    .control = expire_event,
};

}  // namespace podkeeper::coordinator
