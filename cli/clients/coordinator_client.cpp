#include "cli/clients/coordinator_client.h"

#include <csignal>

#include "agent/cluster/membership.h"
#include "api/kube/paths.h"
#include "api/node/node_protocol.h"
#include "cli/clients/agent_client.h"
#include "cli/clients/exec_streams.h"

namespace podkeeper::cli {
namespace {

constexpr Duration kLivezTimeout = 1s;
// /readyz may wait for a new leader.
constexpr Duration kReadyzTimeout = 6s;

Error unknown_kind(std::string_view word) {
  std::vector<std::string_view> names;
  for (const manifests::Kind& kind : manifests::all_kinds()) names.push_back(kind.plural);
  const std::string meant = suggestion(word, names);
  return {"unknown resource type " + quote(word) +
          (meant.empty() ? "; the type comes first, as in `pod web`, and is one of " + join(names, ", ") : meant)};
}

// Whether another coordinator might do better, and the request is sure to have changed nothing.
bool should_try_next(const api::Request& request, const Result<api::Response>& response) {
  if (!response) return false;
  return response->status == 401 || response->status == 429 || (request.method == "GET" && response->status >= 500);
}

}  // namespace

Result<std::vector<Selection>> parse_selections(const Arguments& arguments) {
  std::vector<Selection> selections;
  for (const std::string& operand : arguments.operands) {
    const auto slash = operand.find('/');
    if (operand.empty() || operand.ends_with('/')) return Error{"a name is empty"};
    if (slash == std::string::npos && !selections.empty()) {
      for (Selection& selection : selections) selection.names.push_back(operand);
      continue;
    }
    std::string_view kinds = std::string_view{operand}.substr(0, slash);
    if (kinds == "all")
      kinds = path_exists(arguments.state.coordinator_socket())
                  ? "pods,services,daemonsets,deployments,replicasets,statefulsets,cronjobs,jobs"
                  : "pods";
    for (const std::string_view word : split(kinds, ',')) {
      const manifests::Kind* kind = manifests::kind_called(word);
      if (kind == nullptr) return unknown_kind(word);
      if (selections.empty() || selections.back().kind != kind) selections.push_back({kind});
      if (slash != std::string::npos) selections.back().names.push_back(operand.substr(slash + 1));
    }
  }
  return selections;
}

std::string title_of(const ObjectKey& key) {
  const std::string_view group = key.traits().group();
  return printable(lower_case(key.kind) + (group.empty() ? "" : ".") + std::string{group} + "/" + key.name);
}

api::Request list_request(const manifests::Kind& kind, const Arguments& arguments) {
  return {.path = api::object_path({std::string{kind.name}, arguments.all_namespaces ? "" : arguments.ns}),
          .query = {{"labelSelector", arguments.selector}}};
}

CoordinatorClient::CoordinatorClient(StateDir state)
    : state_{std::move(state)}, endpoints_{agent::local_endpoints(state_)} {}

Error CoordinatorClient::with_hint(const Error& error) const {
  if (error.http_status() >= 400) return error;
  if (error.is_errno(EACCES)) return error.reworded(error.message + "; run this as root");
  if (path_exists(state_.membership()) && endpoints_.size() == 1)
    return {"this node has joined a cluster, and has no coordinator; run the command on a machine that has one",
            ErrorKind::kNotRunning};
  if (!error.is_errno(ENOENT) && !error.is_errno(ECONNREFUSED))
    return error.reworded("the coordinator: " + error.message);
  return not_running("coordinator", "podkeeper-coordinator", state_);
}

// A frozen coordinator does not answer /livez, which needs no leader. One that is cut off from etcd fails /readyz.
void CoordinatorClient::find_ready(std::size_t index, const std::function<void(const Result<api::Response>&)>& done) {
  if (index == endpoints_.size()) {
    client_.reset();
    return done(*std::exchange(first_failure_, std::nullopt));
  }
  const auto on_readiness = [this, index, done](const Result<api::Response>& response) {
    if (response && response->status == 200) return done(response);
    // An error response explains more than a timeout.
    if (!first_failure_ || (response && !*first_failure_)) first_failure_ = response;
    find_ready(index + 1, done);
  };
  chosen_ = index;
  client_.emplace(loop_, endpoints_[index])
      .send({.path = "/livez"}, kLivezTimeout, [this, on_readiness](const Result<api::Response>& response) {
        if (!response || response->status != 200) return on_readiness(response);
        client_->send({.path = "/readyz"}, kReadyzTimeout, on_readiness);
      });
}

// A write is resent only if it was refused: after any other failure it may have taken effect.
void CoordinatorClient::send(const api::Request& request, Duration timeout, api::HttpClient::Done done,
                             api::HttpClient::OnPiece on_piece, std::size_t first) {
  if (!client_ && endpoints_.size() == 1) client_.emplace(loop_, endpoints_.front());
  const auto on_end = [=, this, done = std::move(done)](const Result<api::Response>& response) {
    const bool tries_next = client_ && chosen_ + 1 < endpoints_.size() && should_try_next(request, response);
    if (tries_next || !response || response->status == 503) client_.reset();
    if (!tries_next) return done(response);
    first_failure_ = response;
    send(request, timeout, done, on_piece, chosen_ + 1);
  };
  if (client_) return client_->send(request, timeout, on_end, std::move(on_piece));
  if (first == 0) first_failure_.reset();
  find_ready(first, [=, this](const Result<api::Response>& found) {
    client_ ? client_->send(request, timeout, on_end, on_piece) : on_end(found);
  });
}

Result<std::string> CoordinatorClient::ask_for_text(const api::Request& request, Duration timeout) {
  Result<std::string> outcome = Error{};
  const auto disposition = std::signal(SIGPIPE, SIG_IGN);
  send(request, timeout, [&](const Result<api::Response>& response) {
    const bool has_succeeded = response && response->status / 100 == 2;
    outcome = has_succeeded ? Result<std::string>{response->body} : with_hint(api::document_of(response).error());
    warnings_ = response ? response->warnings : std::vector<std::string>{};
    loop_.stop();
  });
  loop_.run();
  std::signal(SIGPIPE, disposition);
  return outcome;
}

Result<json::value> CoordinatorClient::ask(const api::Request& request, Duration timeout) {
  const auto text = ask_for_text(request, timeout);
  return text ? parse_json(*text) : text.error();
}

Result<json::value> CoordinatorClient::ask_own(const std::string& route, const json::value& body, Duration timeout) {
  const std::string path = std::string{api::kOwnRoutes} + route;
  return ask(body.is_null() ? api::Request{.path = path} : api::json_request("POST", path, body), timeout);
}

Result<UniqueFd> CoordinatorClient::open_socket() {
  if (const auto alive = ask_for_text({.path = "/livez"}); !alive) return alive.error();
  auto ends = make_socket_pair();
  if (!ends) return ends.error();
  splice_.emplace(client_->take_connection(), std::make_unique<api::Connection>(loop_, std::move(ends->front())),
                  [this] { splice_.reset(); });
  return std::move(ends->back());
}

Result<std::unique_ptr<api::Connection>> CoordinatorClient::upgrade(const api::Request& request, Duration timeout) {
  Result<api::Response> answer = Error{};
  send(request, timeout, [&](const Result<api::Response>& response) {
    answer = response;
    loop_.stop();
  });
  loop_.run();
  if (answer && answer->status / 100 == 2) return Error{"the coordinator has not upgraded the connection"};
  if (!answer || answer->status != 101) return with_hint(api::document_of(answer).error());
  return client_->take_connection();
}

Result<std::vector<json::value>> CoordinatorClient::fetch(const Selection& selection, const Arguments& arguments) {
  std::vector<json::value> objects;
  if (!manifests::dns_label_problem(arguments.ns).empty()) return Error{"there is no namespace " + quote(arguments.ns)};
  for (const std::string& name : selection.names) {
    if (name.find('/') != std::string::npos) return Error{quote(name) + " is not a name"};
    auto object = ask({.path = api::object_path({std::string{selection.kind->name}, arguments.ns, name})});
    if (!object) return object.error();
    objects.push_back(std::move(*object));
  }
  if (!selection.names.empty()) return objects;
  const auto list = ask(list_request(*selection.kind, arguments));
  if (!list) return list.error();
  for (const JsonView object : JsonView{*list}["items"].items()) objects.push_back(object.value());
  return objects;
}

Result<void> CoordinatorClient::stream(const api::Request& request, api::HttpClient::OnPiece on_piece) {
  Result<void> outcome;
  const auto on_end = [&](const Result<api::Response>& response) {
    if (!response || response->status != 200) outcome = with_hint(api::document_of(response).error());
    loop_.stop();
  };
  send(request, kCoordinatorReplyTimeout, on_end, std::move(on_piece));
  loop_.run();
  return outcome;
}

void CoordinatorClient::watch(api::Request list, const std::function<void(JsonView)>& on_event,
                              const std::function<void(const Error&)>& on_end) {
  list.query.emplace("watch", "true");
  const auto ended = [this, on_end](const Result<api::Response>& response) {
    on_end(with_hint(response && response->status == 200 ? Error{"it has ended the watch"}
                                                         : api::document_of(response).error()));
  };
  send(list, kCoordinatorReplyTimeout, ended, api::by_document(on_event));
}

Result<void> CoordinatorClient::watch_until(const api::Request& list, const std::function<bool(JsonView)>& on_event) {
  Result<void> outcome;
  const auto stop = [&](Result<void> result) {
    outcome = std::move(result);
    loop_.stop();
  };
  watch(list, [&](JsonView event) { on_event(event) ? loop_.stop() : void(); }, stop);
  loop_.run();
  return outcome;
}

}  // namespace podkeeper::cli
