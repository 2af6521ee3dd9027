#pragma once

#include "agent/pressure.h"
#include "manifests/field.h"

namespace podkeeper::agent {

EvictionPolicy read_eviction_policy(const manifests::Field& settings);

}  // namespace podkeeper::agent
