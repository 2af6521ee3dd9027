#include "coordinator/server/pipeline.h"

#include "coordinator/server/discovery.h"

namespace podkeeper::coordinator {
namespace {

void serve_as_follower(const RequestInfo& info, const api::Request& request, const api::ExchangePtr& exchange,
                       const Backends& backends) {
  if (!backends.problem.empty()) return exchange->respond(unavailable(backends.problem).response());
  if (info.own_route == "relay" && info.user.role == User::Role::kRoot)
    return exchange->respond(ApiError{503, "it does not lead"}.response());
  if (info.user.role != User::Role::kAnonymous) return backends.relays->add(request, exchange);
  // A stranger must not be able to hold a connection to the leader.
  exchange->respond(backends.relays->knows_leader() ? discovery_page(info.path).value()
                                                    : unavailable("no coordinator leads at present").response());
}

}  // namespace

void serve_request(const api::Request& request, const api::ExchangePtr& exchange, const Backends& backends) {
  Leader* leader = backends.problem.empty() ? backends.leader : nullptr;
  const Access access =
      check_access(request, backends.authority, leader != nullptr ? &leader->cluster() : nullptr, wall_now());
  if (access.verdict) {
    if (access.info.path == "/livez") return exchange->respond(discovery_page(access.info.path).value());
    if (leader == nullptr) return serve_as_follower(access.info, request, exchange, backends);
    if (access.info.own_route == "relay") return accept_relay(request, *exchange);
  }
  backends.audit.record(access, request, exchange, [&](const api::ExchangePtr& client) {
    if (access.verdict) return leader->route(access, request, client);
    // A node stops its pods when it hears that it was deleted, so a denial too waits until its grounds are durable.
    const api::Response denial = access.verdict.error().response();
    const bool has_grounds = leader != nullptr && access.sender.role != User::Role::kAnonymous;
    has_grounds ? leader->answer(request, client, denial) : client->respond(denial);
    return std::vector<Change>{};
  });
}

}  // namespace podkeeper::coordinator
