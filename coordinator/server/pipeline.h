#pragma once

#include "coordinator/auth/audit.h"
#include "coordinator/server/leader.h"
#include "coordinator/server/relays.h"

namespace podkeeper::coordinator {

// What this coordinator can pass a request on to, at this moment.
struct Backends {
  const Authority& authority;
  Audit& audit;
  std::string_view problem;  // Why etcd cannot be used; or nothing.
  Leader* leader;            // Null unless this coordinator leads.
  Relays* relays;            // Null unless it shares etcd with others.
};

// Every request comes this way: authenticate, describe, authorize, route, audit.
void serve_request(const api::Request& request, const api::ExchangePtr& exchange, const Backends& backends);

}  // namespace podkeeper::coordinator
