#pragma once

#include "api/node/network.h"
#include "manifests/schema/field.h"

namespace podkeeper::agent {

api::NetworkSettings read_network_settings(const manifests::Field& root);

}  // namespace podkeeper::agent
