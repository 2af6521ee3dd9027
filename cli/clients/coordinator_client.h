#pragma once

#include "api/http/http_client.h"
#include "cli/clients/arguments.h"

namespace podkeeper::cli {

inline constexpr Duration kCoordinatorReplyTimeout = 30s;
// For requests that the command can do without.
inline constexpr Duration kShortTimeout = 3s;

struct Selection {
  const manifests::Kind* kind;
  std::vector<std::string> names;
};

// From `KIND[,KIND] [NAME...]`, `KIND/NAME...` or `all`.
Result<std::vector<Selection>> parse_selections(const Arguments& arguments);

// "deployment.apps/web"
std::string title_of(const manifests::ObjectKey& key);

// Sends requests to this machine's coordinator or, with several, to the first ready one. Fails with kNotRunning if
// there is none.
class CoordinatorClient {
 public:
  explicit CoordinatorClient(agent::StateDir state);
  // For a node that has joined a cluster, and reaches its coordinators so.
  CoordinatorClient(agent::StateDir state, std::vector<api::Endpoint> endpoints)
      : state_{std::move(state)}, endpoints_{std::move(endpoints)} {}

  // These wait for the answer.
  Result<json::value> ask(const api::Request& request, Duration timeout = kCoordinatorReplyTimeout);
  // For a route under /podkeeper/v1/. It is a POST if there is a body.
  Result<json::value> ask_own(const std::string& route, const json::value& body = nullptr,
                              Duration timeout = kCoordinatorReplyTimeout);
  Result<std::string> ask_for_text(const api::Request& request, Duration timeout = kCoordinatorReplyTimeout);
  Result<std::vector<json::value>> fetch(const Selection& selection, const Arguments& arguments);
  Result<void> stream(const api::Request& request, api::HttpClient::OnPiece on_piece);
  // Watches a list until `on_event` returns true.
  Result<void> watch_until(const api::Request& list, const std::function<bool(JsonView)>& on_event);
  // The warnings of the last response.
  const std::vector<std::string>& warnings() const { return warnings_; }

  // Returns at once; the caller runs loop().
  void watch(api::Request list, const std::function<void(JsonView)>& on_event,
             const std::function<void(const Error&)>& on_end);
  EventLoop& loop() { return loop_; }
  // A socket to the coordinator for another protocol, relayed while loop() runs.
  Result<UniqueFd> open_socket();
  // Waits for the answer 101 to a request with an Upgrade header, and returns its connection, which is on loop().
  Result<std::unique_ptr<api::Connection>> upgrade(const api::Request& request,
                                                   Duration timeout = kCoordinatorReplyTimeout);

 private:
  Error with_hint(const Error& error) const;
  void send(const api::Request& request, Duration timeout, api::HttpClient::Done done,
            api::HttpClient::OnPiece on_piece = nullptr, std::size_t first = 0);
  void find_ready(std::size_t index, const std::function<void(const Result<api::Response>&)>& done);

  agent::StateDir state_;
  EventLoop loop_;
  std::vector<api::Endpoint> endpoints_;
  std::optional<api::HttpClient> client_;  // For the coordinator in use.
  std::size_t chosen_ = 0;                 // Its index in endpoints_.
  std::optional<Result<api::Response>> first_failure_;
  std::optional<api::Splice> splice_;
  std::vector<std::string> warnings_;
};

// Lists the objects of a kind that -n, -A and -l select.
api::Request list_request(const manifests::Kind& kind, const Arguments& arguments);

}  // namespace podkeeper::cli
