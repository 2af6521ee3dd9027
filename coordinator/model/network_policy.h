#pragma once

#include "coordinator/model/stored_object.h"

namespace podkeeper::coordinator {

struct NetworkPolicy final : StoredObject {
  using StoredObject::StoredObject;
  static constexpr const char* kKind = "NetworkPolicy";

  std::vector<Isolation> isolations = api::isolations_of(document);
  manifests::Selector selector = manifests::Selector::of(spec()["podSelector"]);

  bool selects(const StoredObject& pod) const { return selector.matches(pod.labels()); }
};

}  // namespace podkeeper::coordinator
