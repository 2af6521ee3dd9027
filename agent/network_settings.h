#pragma once

#include "api/network.h"
#include "manifests/field.h"

namespace podkeeper::agent {

api::NetworkSettings read_network_settings(const manifests::Field& root);

}  // namespace podkeeper::agent
