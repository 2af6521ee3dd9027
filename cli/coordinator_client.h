#pragma once

#include "api/http_client.h"
#include "cli/commands.h"

namespace podkeeper::cli {

inline constexpr Duration kCoordinatorPatience = 30s;
// Where this node's own knowledge will do instead.
inline constexpr Duration kShortPatience = 3s;

struct Selection {
  const manifests::Kind* kind;
  std::vector<std::string> names;
};

// From `KIND[,KIND] [NAME...]`, `KIND/NAME...` or `all`.
Result<std::vector<Selection>> parse_selections(const Arguments& arguments);

// "deployment.apps/web"
std::string title_of(const manifests::ObjectKey& key);

// Requests to this machine's coordinator. They fail with ECONNREFUSED if there is none.
class CoordinatorClient {
 public:
  explicit CoordinatorClient(agent::StateDir state);

  // These three wait for the answer.
  Result<json::value> ask(const api::Request& request, Duration patience = kCoordinatorPatience);
  Result<std::vector<json::value>> fetch(const Selection& selection, const Arguments& arguments);
  Result<void> stream(const api::Request& request, api::HttpClient::OnPiece on_piece);

  // While the loop runs.
  void watch(api::Request list, const std::function<void(JsonView)>& on_event,
             const std::function<void(const Error&)>& on_end);
  EventLoop& loop() { return loop_; }

 private:
  Error explained(const Error& error) const;

  agent::StateDir state_;
  EventLoop loop_;
  api::HttpClient client_;
};

// For all of the kind that the command line's namespace and labels select.
api::Request list_request(const manifests::Kind& kind, const Arguments& arguments);

}  // namespace podkeeper::cli
