#pragma once

#include "api/http/http_server.h"
#include "coordinator/auth/access.h"

namespace podkeeper::coordinator {

// Ends a watch, a log, an exec, an attach or a port-forward as soon as its request would be refused if it were made
// anew.
class Sessions {
 public:
  Sessions(EventLoop& loop, const Authority& authority, const Cluster& cluster)
      : authority_{authority}, cluster_{cluster}, expiry_{loop, [this] { check_all(); }} {}

  // For every request that is allowed: a connection's new request shows that its earlier one is over.
  void follow(const Access& access, const api::Request& request, const api::Exchange& exchange);
  void notice(const std::vector<Change>& changes);

 private:
  void check_all();
  void check_again_by(WallTime expires);

  const Authority& authority_;
  const Cluster& cluster_;
  std::map<std::weak_ptr<const UniqueFd>, api::Request, std::owner_less<>> requests_;  // By their sockets.
  WallTime first_expiry_ = WallTime::max();
  Timer expiry_;
};

}  // namespace podkeeper::coordinator
