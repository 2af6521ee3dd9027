#include "coordinator/server/pipeline.h"

#include "coordinator/auth/access.h"
#include "coordinator/server/discovery.h"
#include "coordinator/server/rest_api.h"

namespace podkeeper::coordinator {
namespace {

// The routes that need only the authority, and so work without a leader.
std::optional<api::Response> serve_without_leader(const RequestInfo& info, const api::Request& request,
                                                  const Backends& backends) {
  if (info.path == "/livez") return discovery_page(info.path);
  if (info.verb != "post" || (info.own_route != "token" && info.own_route != "kubeconfig")) return std::nullopt;
  const auto body = read_body(request);
  if (!body) return body.error().response();
  const api::Address address = api::parse_address(JsonView{*body}["address"].text()).value_or(backends.own_address());
  if (info.own_route == "kubeconfig") {
    const auto kubeconfig = backends.authority.new_kubeconfig(address);
    return kubeconfig ? api::json_response(*kubeconfig) : kubeconfig.error().response();
  }
  const Duration lifetime = clamped_seconds(number_in(JsonView{*body}["seconds"]));
  return api::json_response({{"token", backends.authority.new_token(address, wall_now() + lifetime).text()},
                             {"address", address.authority()}});
}

}  // namespace

void serve_request(const api::Request& request, const api::ExchangePtr& exchange, const Backends& backends) {
  auto user = authenticate(request, backends.authority, wall_now());
  if (!user) return exchange->respond(user.error().response());

  const RequestInfo info = describe(request, std::move(*user));

  Leader* leader = backends.problem.empty() ? backends.leader : nullptr;
  const auto verdict = authorize(info, leader != nullptr ? &leader->cluster() : nullptr);
  if (!verdict) {
    // A node stops its pods when it hears that it was deleted, so a denial too waits until its grounds are durable.
    const api::Response denial = verdict.error().response();
    return leader != nullptr ? leader->answer(request, exchange, denial) : exchange->respond(denial);
  }

  const bool is_allowed = *verdict == Verdict::kAllowed;
  if (const auto response = is_allowed ? serve_without_leader(info, request, backends) : std::nullopt)
    return exchange->respond(*response);
  if (!backends.problem.empty()) return exchange->respond(unavailable(backends.problem).response());
  if (is_allowed && info.own_route == "relay")
    return leader != nullptr ? accept_relay(request, *exchange)
                             : exchange->respond(ApiError{503, "it does not lead"}.response());
  leader != nullptr ? leader->route(info, request, exchange) : backends.relays->add(request, exchange);
}

}  // namespace podkeeper::coordinator
