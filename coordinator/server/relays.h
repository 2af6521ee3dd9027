// Relays clients to the coordinator that leads. The first request on a new connection to it names the client;
// once that is answered with 101, the two connections are spliced, and so every kind of request works as it does there.
#pragma once

#include "api/http/http_client.h"
#include "api/http/http_server.h"

namespace podkeeper::coordinator {

inline constexpr std::string_view kRelayRoute = "/podkeeper/v1/relay";

// The leader's side of a relay.
void accept_relay(const api::Request& request, api::Exchange& exchange);

class Relays {
 public:
  // `serve` is for requests that were waiting when this coordinator came to lead.
  Relays(EventLoop& loop, api::TlsContext tls, std::function<api::Address()> own_address,
         api::HttpServer::Handler serve)
      : loop_{loop}, tls_{std::move(tls)}, own_address_{std::move(own_address)}, serve_{std::move(serve)} {}

  bool knows_leader() const { return !address_.empty(); }

  // If there is no leader, the request waits a few seconds for one, and then gets 503.
  void add(api::Request request, api::ExchangePtr client);

  // The address is empty while there is no leader.
  void lead_to(const std::string& address);
  void lead_here();
  // Answers 503 to every client that waits or is connected.
  void refuse(const std::string& why);

 private:
  struct Relay {
    api::Request request;
    api::ExchangePtr client;  // Until it is spliced.
    Instant deadline;
    std::optional<Timer> timer;
    std::optional<api::HttpClient> leader;
    std::string fault = "no coordinator leads at present";
    std::optional<api::Splice> splice;
  };
  using Place = std::list<Relay>::iterator;

  void attempt(Place relay);
  void splice(Place relay);
  void end(Place relay, const std::string& why);

  EventLoop& loop_;
  api::TlsContext tls_;
  std::function<api::Address()> own_address_;
  api::HttpServer::Handler serve_;
  std::string address_;
  std::list<Relay> relays_;
};

}  // namespace podkeeper::coordinator
