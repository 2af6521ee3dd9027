#pragma once

#include "agent/settings/pressure.h"
#include "manifests/schema/field.h"

namespace podkeeper::agent {

EvictionPolicy read_eviction_policy(const manifests::Field& settings);

}  // namespace podkeeper::agent
