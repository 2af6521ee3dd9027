#include "coordinator/server/relays.h"

#include "base/base64.h"
#include "coordinator/model/api_error.h"

namespace podkeeper::coordinator {
namespace {

// This is long enough for a dead leader's lease to run out, and for the next leader to begin.
constexpr Duration kLeaderTimeout = 5s;
constexpr Duration kRelayRetryDelay = 50ms;

api::Request introduction_of(const api::Request& request, const api::Address& own) {
  json::object body{{"source", request.origin.address}, {"relayedBy", own.authority()}};
  if (const std::optional<api::Peer>& peer = request.peer) {
    body.insert({{"name", peer->name},
                 {"group", peer->group},
                 {"fingerprint", encode_base64(peer->fingerprint)},
                 {"expires", peer->expires.time_since_epoch() / 1s}});
  }
  return api::json_request("POST", std::string{kRelayRoute}, body);
}

}  // namespace

void accept_relay(const api::Request& request, api::Exchange& exchange) {
  const json::value document = parse_json(request.body).value_or({});
  const JsonView body = document;
  const api::Peer peer{body["name"].string(), body["group"].string(), decode_base64(body["fingerprint"].text()),
                       WallTime{body["expires"].integer().value_or(0) * 1s}};
  exchange.continue_as(body["expires"] ? std::optional{peer} : std::nullopt,
                       {body["source"].string(), body["relayedBy"].string()});
}

void Relays::add(api::Request request, api::ExchangePtr client) {
  // The body has been read, and is sent on in one piece.
  for (const char* name : {"host", "content-length", "transfer-encoding", "expect"}) request.headers.erase(name);
  const auto relay =
      relays_.emplace(relays_.end(), std::move(request), std::move(client), monotonic_now() + kLeaderTimeout);
  relay->timer.emplace(loop_, [this, relay] { attempt(relay); });
  attempt(relay);
}

void Relays::attempt(Place relay) {
  relay->leader.reset();
  if (monotonic_now() >= relay->deadline) return end(relay, relay->fault);
  const auto address = api::parse_address(address_);
  if (!address) return relay->timer->set(relay->deadline);
  relay->timer->set(std::nullopt);
  const auto on_answer = [this, relay](const Result<api::Response>& response) {
    if (response && response->status == 101) return splice(relay);
    const auto reply = api::document_of(response);
    relay->fault = "the leading coordinator, at " + address_ + ": " + (reply ? "it is none" : reply.error().message);
    relay->timer->set(monotonic_now() + kRelayRetryDelay);
  };
  relay->leader.emplace(loop_, api::Endpoint{.address = *address, .tls = tls_})
      .send(introduction_of(relay->request, own_address_()), relay->deadline - monotonic_now(), on_answer);
}

void Relays::splice(Place relay) {
  auto leader = relay->leader->take_connection();
  auto client = std::exchange(relay->client, nullptr)->take_connection();
  if (!client) return void(relays_.erase(relay));
  leader->send(api::serialize(relay->request));
  relay->request.body = {};
  relay->splice.emplace(std::move(client), std::move(leader),
                        [this, relay] { end(relay, "the leading coordinator has gone"); });
}

void Relays::end(Place relay, const std::string& why) {
  if (relay->client) {
    relay->client->respond(unavailable(why).response());
  } else if (relay->splice->left_sent_last() && relay->request.header("upgrade").empty()) {
    relay->splice->left().send(api::closing_response(outcome_unknown(why).response()));
  }
  relays_.erase(relay);
}

void Relays::lead_to(const std::string& address) {
  if (std::exchange(address_, address) == address) return;
  for (auto next = relays_.begin(); next != relays_.end();) {
    const Place relay = next++;
    relay->splice ? end(relay, "another coordinator has taken over") : attempt(relay);
  }
}

void Relays::lead_here() {
  lead_to("");
  for (const Relay& relay : std::exchange(relays_, {})) serve_(relay.request, relay.client);
}

void Relays::refuse(const std::string& why) {
  while (!relays_.empty()) end(relays_.begin(), why);
}

}  // namespace podkeeper::coordinator
