// Whether the traffic between nodes is encrypted.
//
// VXLAN and WireGuard use the same port, so a cluster that began with VXLAN switches on all of its nodes together. The
// nodes' annotations record that it has, and it never goes back by itself.
#pragma once

#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

bool is_encryption_ready(const Cluster& cluster);
// True too if the owner has chosen no encryption, so that a later choice of WireGuard takes effect at once.
bool may_end_pending_encryption(const ClusterView& view);
api::Encryption encryption_of(const ClusterView& view);

}  // namespace podkeeper::coordinator
