// Connects requests, controllers and the store, on one loop.
#include "coordinator/coordinator.h"

#include <csignal>

#include "base/host.h"
#include "base/json_fields.h"
#include "base/log.h"
#include "base/unix_socket.h"
#include "coordinator/apply.h"
#include "coordinator/authority.h"
#include "coordinator/calls.h"
#include "coordinator/control_loop.h"
#include "coordinator/discovery.h"
#include "coordinator/node_health.h"
#include "coordinator/node_reports.h"
#include "coordinator/rest_api.h"
#include "coordinator/watches.h"

namespace podkeeper::coordinator {
namespace {

using api::Request;
using api::Response;
using Exchange = std::shared_ptr<api::Exchange>;
// Nothing, if the request has been taken to be answered some other way.
using Outcome = Answer<std::optional<Response>>;

constexpr int kUsualPort = 7443;
constexpr std::size_t kMostConnections = 2048;
constexpr std::size_t kLargestBody = 4U << 20U;
// The whole manifest directory comes in one request.
constexpr std::size_t kLargestLocalBody = 256U << 20U;
constexpr Duration kPauseAfterFailure = 1s;
constexpr Duration kTick = 10s;

template <class T>
Outcome as_json(const Answer<T>& answer) {
  if (!answer) return answer.error();
  return std::optional{api::json_response(to_json(*answer))};
}

Outcome taken(const Answer<void>& answer) { return answer ? Outcome{std::optional<Response>{}} : answer.error(); }

// NAME and the rest, of /podkeeper/v1/nodes/NAME/REST.
std::optional<std::pair<std::string, std::string>> parse_node_route(std::string_view path) {
  const std::string prefix = std::string{api::kOwnRoutes} + "nodes/";
  const auto slash = path.find('/', prefix.size());
  if (!path.starts_with(prefix) || slash == std::string_view::npos) return std::nullopt;
  return std::pair{std::string{path.substr(prefix.size(), slash - prefix.size())}, std::string{path.substr(slash + 1)}};
}

class Coordinator {
 public:
  Coordinator(const Options& options, std::shared_ptr<Database> database)
      : options_{options},
        registry_{options.settings, Moment::now, std::random_device{}(),
                  [this](const Change& change) { notice(change); }},
        store_{loop_,
               registry_,
               std::move(database),
               {[this](const std::vector<Change>& changes) { committed(changes); },
                [this](const Error& error) { taken_back(error); }}} {}

  Result<void> run();

 private:
  void notice(const Change& change);
  void step();
  void committed(const std::vector<Change>& changes);
  void taken_back(const Error& error);
  Result<UniqueFd> listen();

  void serve(const Request& request, const Exchange& exchange, bool is_local);
  Answer<void> authorize(const Request& request) const;
  Outcome route(const Request& request, const Exchange& exchange, bool is_local);
  Outcome serve_node(const std::string& node, const std::string& what, const Request& request, const Exchange& exchange,
                     bool is_local);
  Answer<api::Receipt> hear_from(const std::string& node, const api::NodeReport& report, bool is_local);
  Outcome serve_own(std::string_view what, const Request& request);

  const Options& options_;
  EventLoop loop_;
  Registry registry_;
  Store store_;
  ControlLoop control_{registry_};
  Watches watches_{loop_, registry_, store_};
  NodeFeeds feeds_{registry_, store_};
  Calls calls_{loop_, registry_.cluster(), feeds_};
  std::optional<Authority> authority_;
  api::Address address_;
  std::list<api::HttpServer> servers_;
  Timer wake_{loop_, [this] { step(); }};
  Timer tick_{loop_, [this] {
                tick_.set(monotonic_now() + kTick);
                options_.on_tick();
              }};
  Instant paused_until_;
  std::string failure_;
  Result<void> outcome_;
};

Result<UniqueFd> Coordinator::listen() {
  address_ = options_.listen.value_or(api::Address{"127.0.0.1", kUsualPort});
  auto socket = api::listen_tcp(address_);
  if (!socket && !options_.listen) socket = api::listen_tcp({address_.host, 0});
  if (!socket) return socket;
  address_.port = api::local_port(socket->get());
  log::info("the coordinator listens on " + address_.authority());
  if (address_.host == "0.0.0.0" || address_.host == "::") address_.host = host_address();
  return socket;
}

Result<void> Coordinator::run() {
  if (auto loaded = store_.load(); !loaded) return loaded;
  registry_.add_built_ins();
  auto authority = Authority::open(registry_, options_.node_certificate_lifetime);
  if (!authority) return authority.error();
  authority_ = std::move(*authority);
  const auto tls = authority_->server_context();
  if (!tls) return tls.error();
  auto remote = listen();
  if (!remote) return remote.error();
  auto local = listen_unix(options_.socket);
  if (!local) return local.error();
  if (auto opened = options_.on_open(authority_->pin()); !opened) return opened;

  store_.when_durable([&](const Result<void>& saved) {
    outcome_ = saved;
    if (!saved) return loop_.stop();
    servers_.emplace_back(loop_, std::move(*local), api::HttpServer::Options{kMostConnections, kLargestLocalBody},
                          [this](const Request& request, const Exchange& exchange) { serve(request, exchange, true); });
    servers_.emplace_back(
        loop_, std::move(*remote), api::HttpServer::Options{kMostConnections, kLargestBody, *tls},
        [this](const Request& request, const Exchange& exchange) { serve(request, exchange, false); });
    options_.on_ready();
  });
  const SignalWatch signals{loop_, {SIGINT, SIGTERM}, [this](int /*signal*/) { loop_.stop(); }};
  control_.notice_everything();
  wake_.set(Instant{});
  tick_.set(monotonic_now() + kTick);
  loop_.run();
  return outcome_;
}

void Coordinator::notice(const Change& change) {
  store_.notice(change);
  control_.notice(change);
  feeds_.notice(change);
  wake_.set(Instant{});
}

// A request, all that the controllers make of it, and the news for the nodes go into one commit.
void Coordinator::step() {
  if (monotonic_now() >= paused_until_) control_.run();
  feeds_.publish(control_.is_settled());
  store_.flush();
  auto wake = control_.next_wake();
  if (wake) wake = std::max(*wake, paused_until_);
  keep_earliest(wake, feeds_.next_wake());
  wake_.set(wake);
}

void Coordinator::committed(const std::vector<Change>& changes) {
  if (!std::exchange(failure_, "").empty()) log::info("the database takes writes again");
  watches_.broadcast(changes);
  wake_.set(Instant{});
}

void Coordinator::taken_back(const Error& error) {
  // A commit that seemed to fail did not. The next coordinator reads what is true.
  if (error.code == ESTALE) {
    outcome_ = error;
    return loop_.stop();
  }
  if (std::exchange(failure_, error.message) != error.message)
    log::warn(error.message + "; writes are refused meanwhile");
  paused_until_ = monotonic_now() + kPauseAfterFailure;
  control_.notice_everything();
  wake_.set(Instant{});
}

void Coordinator::serve(const Request& request, const Exchange& exchange, bool is_local) {
  const auto allowed = is_local ? Answer<void>{} : authorize(request);
  Outcome outcome = allowed ? route(request, exchange, is_local) : allowed.error();
  if (outcome && !*outcome) return;
  // A read that saw what was then taken back is made again.
  store_.when_durable(
      [this, exchange, is_local, response = outcome ? std::move(**outcome) : outcome.error().response(),
       read = request.method == "GET" ? std::optional{request} : std::nullopt](const Result<void>& saved) {
        !saved&& read ? serve(*read, exchange, is_local)
                      : exchange->respond(saved ? response : unsaved(saved.error()).response());
      });
}

Answer<void> Coordinator::authorize(const Request& request) const {
  const auto route = parse_node_route(request.path);
  if (route && route->second == "join") return {};
  if (!request.peer || request.peer->expires < wall_now())
    return Refusal{401, "a current certificate of this cluster is needed; see `podkeeper kubeconfig`"};
  if (request.peer->group != api::kAdministrators)
    return authenticate_node(*request.peer, route ? route->first : "", registry_.cluster());
  return route ? Answer<void>{Refusal{403, "only a node may use its routes"}} : Answer<void>{};
}

Outcome Coordinator::route(const Request& request, const Exchange& exchange, bool is_local) {
  if (const auto route = parse_node_route(request.path))
    return serve_node(route->first, route->second, request, exchange, is_local);
  if (request.path.starts_with(api::kOwnRoutes) && request.method == "POST")
    return serve_own(std::string_view{request.path}.substr(api::kOwnRoutes.size()), request);
  if (auto page = request.method == "GET" ? discovery_page(request.path) : std::nullopt) return page;

  const auto target = Target::parse(request.path);
  if (!target) return target.error();
  const std::string& part = target->subresource;
  if (!part.empty() && !has_subresource(*target->kind, part))
    return Refusal{405, "podkeeper does not serve " + std::string{target->kind->plural} + "/" + printable(part)};
  if (part == "log" || part == "exec") return taken(calls_.place(*target, request, exchange));
  if (request.method == "GET" && request.flag("watch")) {
    const auto filter = Filter::parse(*target, request);
    if (!filter) return filter.error();
    watches_.start(*filter, request, exchange);
    return taken({});
  }
  auto response = serve_object(registry_, *target, request);
  if (!response) return response.error();
  return std::optional{std::move(*response)};
}

Outcome Coordinator::serve_node(const std::string& node, const std::string& what, const Request& request,
                                const Exchange& exchange, bool is_local) {
  if (const auto fault = manifests::dns_subdomain_fault(node); !fault.empty())
    return Refusal{400, "the node name " + quote(node) + " " + std::string{fault}};
  const auto body = parse_json(request.body.empty() ? "{}" : request.body);
  if (!body) return Refusal{400, "the body is not readable: " + body.error().message};
  if (what == "join") return as_json(authority_->join(registry_, node, from_json<api::JoinRequest>(*body)));
  if (registry_.cluster().find_node(node) == nullptr) register_node(registry_, node, "");

  if (what == "report") return as_json(hear_from(node, from_json<api::NodeReport>(*body), is_local));
  if (what == "certificate")
    return as_json(
        authority_->certify(*registry_.cluster().find_node(node), from_json<api::JoinRequest>(*body).public_key));
  if (what.starts_with("calls/")) return taken(calls_.pick_up(node, what.substr(what.find('/') + 1), exchange));
  if (what == "directory" && is_local && request.method == "PUT")
    return std::optional{api::json_response(to_json(apply_directory(registry_, from_json<api::Directory>(*body))))};
  if (what != "assignments") return Refusal{403, "a node may not use " + quote(what)};
  feeds_.open(node, exchange);
  wake_.set(Instant{});
  return taken({});
}

Answer<api::Receipt> Coordinator::hear_from(const std::string& node, const api::NodeReport& report, bool is_local) {
  if (const auto in_step = feeds_.take_report(node, report); !in_step) return in_step.error();
  auto receipt = take_report(registry_, node, report);
  if (!receipt || !is_local || !is_shutting_down(*registry_.cluster().find_node(node))) return receipt;
  // What is left to do shows only once the controllers have seen this report.
  if (monotonic_now() >= paused_until_) control_.run();
  receipt->is_handing_over = is_handing_over(*registry_.cluster().find_node(node), registry_.cluster());
  return receipt;
}

Outcome Coordinator::serve_own(std::string_view what, const Request& request) {
  auto body = read_body(request);
  if (!body) return body.error();
  if (what == "apply") return as_json(apply_manifest(registry_, std::move(*body)));
  const api::Address address = api::parse_address(JsonView{*body}["address"].text()).value_or(address_);
  if (what == "kubeconfig") return as_json(authority_->new_kubeconfig(address));
  if (what != "token") return Refusal{404, "podkeeper does not serve " + quote(request.path)};
  const Duration lifetime = clamped_seconds(JsonView{*body}["seconds"].integer().value_or(0));
  return std::optional{api::json_response(
      {{"token", authority_->new_token(address, wall_now() + lifetime).text()}, {"address", address.authority()}})};
}

}  // namespace

Result<void> run_coordinator(const Options& options) {
  std::signal(SIGPIPE, SIG_IGN);
  if (auto made = make_directories(options.database.parent_path()); !made) return made;
  auto database = open_sqlite(options.database);
  if (!database) return database.error();
  return Coordinator{options, std::move(*database)}.run();
}

}  // namespace podkeeper::coordinator
