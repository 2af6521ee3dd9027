#include "coordinator/server/leader.h"

#include "base/json_fields.h"
#include "base/os/log.h"
#include "coordinator/auth/credentials.h"
#include "coordinator/auth/reviews.h"
#include "coordinator/auth/token_request.h"
#include "coordinator/engine/apply.h"
#include "coordinator/maintenance/calendar.h"
#include "coordinator/maintenance/status.h"
#include "coordinator/node_link/node_reports.h"
#include "coordinator/node_link/registration.h"
#include "coordinator/rules/api_access.h"
#include "coordinator/rules/disruptions.h"
#include "coordinator/rules/node_health.h"
#include "coordinator/server/backup.h"
#include "coordinator/server/discovery.h"
#include "coordinator/server/rest_api.h"
#include "coordinator/store/election.h"

namespace podkeeper::coordinator {
namespace {

using api::ExchangePtr;
using api::Request;
using api::Response;

constexpr Duration kPauseAfterFailure = 1s;

template <class T>
ApiResult<std::optional<Response>> as_json(const ApiResult<T>& answer) {
  if (!answer) return answer.error();
  return std::optional{api::json_response(to_json(*answer))};
}

ApiResult<std::optional<Response>> as_created(const ApiResult<json::value>& answer) {
  if (!answer) return answer.error();
  return std::optional{api::json_response(*answer, 201)};
}

ApiResult<std::optional<Response>> answered(ApiResult<Response> response) {
  if (!response) return response.error();
  return std::optional{std::move(*response)};
}

ApiResult<std::optional<Response>> taken(const ApiResult<void>& answer) {
  if (!answer) return answer.error();
  return std::optional<Response>{};
}

ApiError not_served(std::string_view path) {
  return {404, "podkeeper does not serve " + quote(path) + "; `kubectl api-resources` lists what it does"};
}

}  // namespace

Leader::Leader(EventLoop& loop, Start start)
    : start_{std::move(start)},
      registry_{start_.settings, Moment::now, std::random_device{}(), [this](const Change& change) { notice(change); }},
      store_{loop,
             registry_,
             std::move(start_.database),
             {[this](const std::vector<Change>& changes) { committed(changes); },
              [this](const Error& error) { rolled_back(error); }}},
      lists_{loop},
      backups_{loop},
      pages_{loop, registry_, store_},
      watches_{loop, registry_, store_, lists_},
      calls_{loop, registry_.cluster(), streams_},
      usage_{loop, registry_.cluster(), calls_},
      transfers_{loop, registry_.cluster()},
      sessions_{loop, start_.authority, registry_.cluster()},
      wake_{loop, [this] { step(); }} {
  store_.begin_with(std::move(start_.snapshot));
  Writer writer{registry_, {"system:coordinator"}};
  writer.add_built_ins();
  convert_last_applied(writer);
  Plan calendar;
  provide_calendar(registry_.view(), calendar);
  carry_out_request(std::move(calendar), writer);
  // Controllers hand the certificate to pods, and it must not change with each leader.
  if (root_certificate(cluster()).empty())
    writer.patch(*cluster().find(authority_key()), {{"certificate", start_.authority.certificate()}});
  // This Lease is only for people to read. The election is held in etcd.
  const ObjectKey lease{"Lease", "kube-system", "podkeeper-coordinator"};
  const json::object spec{{"holderIdentity", start_.address().authority()},
                          {"leaseDurationSeconds", kLeadersLease / 1s},
                          {"acquireTime", format_rfc3339_micro(wall_now())}};
  writer.erase(lease);
  if (store_.is_shared()) writer.put(new_document(lease, {{"spec", spec}}));
  control_.notice_everything();
  wake_.set(Instant{});
}

void Leader::notice(const Change& change) {
  if (made_) made_->push_back(change);
  store_.notice(change);
  control_.notice(change);
  streams_.notice(change);
  wake_.set(Instant{});
}

// A request, all that the controllers make of it, and the updates for the nodes go into one commit.
void Leader::step() {
  if (monotonic_now() >= paused_until_) control_.run();
  if (start_.check_etcd && Roll::under_way(cluster()) != nullptr) start_.check_etcd();
  streams_.publish(control_.is_settled());
  store_.flush();
  auto wake = control_.next_wake();
  if (wake) wake = std::max(*wake, paused_until_);
  keep_earliest(wake, streams_.next_wake());
  wake_.set(wake);
}

void Leader::committed(const std::vector<Change>& changes) {
  if (!std::exchange(failure_, "").empty()) log::info("the database takes writes again");
  if (!changes.empty()) start_.on_committed(changes.back().revision);
  sessions_.notice(changes);
  watches_.broadcast(changes);
  wake_.set(Instant{});
}

void Leader::rolled_back(const Error& error) {
  // A commit that seemed to fail may have succeeded. The next leader reads from the store what is true.
  if (error.is(ErrorKind::kStoreChanged) || store_.is_shared()) return start_.on_lost(error);
  if (std::exchange(failure_, error.message) != error.message)
    log::warn(error.message + "; writes are refused meanwhile");
  paused_until_ = monotonic_now() + kPauseAfterFailure;
  control_.notice_everything();
  wake_.set(Instant{});
}

void Leader::announce(std::vector<std::string> coordinators) {
  if (streams_.announce(std::move(coordinators))) wake_.set(Instant{});
}

void Leader::publish_api(const std::vector<std::string>& coordinators) {
  if (coordinators.empty() || coordinators == registry_.settings().coordinators) return;
  registry_.set_coordinators(coordinators);
  control_.notice_everything();
  wake_.set(Instant{});
}

void Leader::when_durable(Store::Done done) {
  store_.when_durable(std::move(done));
  wake_.set(Instant{});
}

void Leader::after_commit(const Request& request, const ExchangePtr& exchange, Callback then) {
  when_durable([this, exchange, then = std::move(then),
                read = request.method == "GET" ? std::optional{request} : std::nullopt](const Result<void>& saved) {
    if (saved) return then();
    if (store_.is_shared()) return exchange->respond(outcome_unknown(saved.error().message).response());
    read ? start_.serve_again(*read, exchange) : exchange->respond(unsaved(saved.error()).response());
  });
}

void Leader::answer(const Request& request, const ExchangePtr& exchange, Response response) {
  after_commit(request, exchange, [exchange, response = std::move(response)] { exchange->respond(response); });
}

void Leader::answer_by(Renderer& renderer, const Request& request, const ExchangePtr& exchange,
                       std::function<Response()> render) {
  after_commit(request, exchange, [&renderer, exchange, render = std::move(render)]() mutable {
    renderer.run(std::move(render), [exchange](const Response& response) { exchange->respond(response); });
  });
}

std::vector<Change> Leader::route(const Access& access, const Request& request, const ExchangePtr& exchange) {
  sessions_.follow(access, request, *exchange);
  made_.emplace();
  Outcome outcome = serve(access.info, request, exchange);
  std::vector<Change> made = std::exchange(made_, std::nullopt).value_or(std::vector<Change>{});
  wake_.set(Instant{});
  if (!outcome || *outcome) answer(request, exchange, outcome ? std::move(**outcome) : outcome.error().response());
  return made;
}

Leader::Outcome Leader::serve(const RequestInfo& info, const Request& request, const ExchangePtr& exchange) {
  if (info.node_route) return serve_node(info, request, exchange);
  if (!info.own_route.empty()) return serve_own(info, request, exchange);
  if (info.kind != nullptr) return serve_objects(info, request, exchange);
  if (info.group == api::kMetricsGroup) return taken(usage_.serve(info, request, exchange));
  if (const Review* review = review_in(info)) {
    const auto body = read_body(request);
    return as_created(body ? ApiResult<json::value>{review->answer(*body, info.user, cluster())} : body.error());
  }
  if (info.verb == "get" && info.path == "/metrics")
    return std::optional{
        Response{.content_type = "text/plain; version=0.0.4; charset=utf-8", .body = metrics_page(registry_.view())}};
  auto page = info.verb == "get" ? discovery_page(info.path) : std::nullopt;
  if (!page) return not_served(info.path);
  return page;
}

Leader::Outcome Leader::serve_objects(const RequestInfo& info, const Request& request, const ExchangePtr& exchange) {
  const std::string& part = info.subresource;
  if (!part.empty() && !has_subresource(*info.kind, part))
    return ApiError{405, "podkeeper does not serve " + std::string{info.kind->plural} + "/" + printable(part)};
  if (has_word("log exec attach portforward", part)) return taken(calls_.start(info, request, exchange));
  if (part == "token") {
    const auto body = info.verb == "create" ? read_body(request) : ApiError{405, "a token can only be created"};
    return as_created(body ? request_token(info.key, *body, cluster(), start_.authority.token_key(), wall_now())
                           : body);
  }
  if (info.verb != "list" && info.verb != "watch") {
    Writer writer{registry_, info.user};
    return answered(serve_object(writer, info, request));
  }
  const auto filter = Filter::parse(info, request);
  if (!filter) return filter.error();
  if (info.verb == "watch") {
    watches_.start(*filter, request, exchange);
  } else {
    auto render = pages_.prepare(*filter, request);
    if (!render) return render.error();
    answer_by(lists_, request, exchange, std::move(*render));
  }
  return taken({});
}

Leader::Outcome Leader::serve_node(const RequestInfo& info, const Request& request, const ExchangePtr& exchange) {
  const auto& [node, what] = *info.node_route;
  if (const auto fault = manifests::dns_subdomain_problem(node); !fault.empty())
    return ApiError{400, "the node name " + quote(node) + " " + std::string{fault}};
  const auto body = parse_json(request.body.empty() ? "{}" : request.body);
  if (!body) return ApiError{400, "the body is not readable: " + body.error().message};
  Writer writer{registry_, info.user};
  if (what == "join")
    return as_json(join_node(writer, start_.authority, node, from_json<api::JoinRequest>(*body).public_key));
  if (what == "budgets") return std::optional{api::json_response(to_json(budgets_broken_without(node, cluster())))};
  if (what == "status") {
    const Node* own = cluster().find_node(node);
    if (own == nullptr) return not_found({Node::kKind, "", node});
    return std::optional{api::json_response(to_json(status_for_node(*own, registry_.view())))};
  }
  const bool is_local = info.user.role == User::Role::kRoot;
  const auto registered = is_local ? register_local_node(writer, node, info.user.machine) : ApiResult<void>{};
  if (!registered) return registered.error();

  if (what == "report") return as_json(take_node_report(writer, node, from_json<api::NodeReport>(*body), is_local));
  if (what == "certificate")
    return as_json(start_.authority.certify(*cluster().find_node(node), from_json<api::JoinRequest>(*body).public_key));
  if (what.starts_with("calls/")) return taken(calls_.accept_callback(node, what.substr(what.find('/') + 1), exchange));
  if (what.starts_with("transfers/")) return taken(transfers_.accept(node, what.substr(what.find('/') + 1), exchange));
  if (what == "directory") {
    const DirectorySource source{cluster().find_node(node)->uid, info.user.machine.empty()};
    return std::optional{
        api::json_response(to_json(apply_directory(writer, source, from_json<api::Directory>(*body))))};
  }
  streams_.open(node, request.flag(api::kTakesTokens), exchange);
  return taken({});
}

ApiResult<api::ReportReply> Leader::take_node_report(Writer& writer, const std::string& node,
                                                     const api::NodeReport& report, bool is_local) {
  if (const auto in_step = streams_.take_report(node, report); !in_step) return in_step.error();
  auto reply = take_report(writer, node, report);
  if (!reply || !is_local || !cluster().find_node(node)->is_shutting_down()) return reply;
  // What is left to do shows only once the controllers have seen this report.
  if (monotonic_now() >= paused_until_) control_.run();
  reply->is_handing_over = is_handing_over(*cluster().find_node(node), cluster());
  return reply;
}

Leader::Outcome Leader::serve_own(const RequestInfo& info, const Request& request, const ExchangePtr& exchange) {
  if (info.own_route == "backup") {
    answer_by(backups_, request, exchange, [objects = cluster().all(), revision = registry_.revision()] {
      return Response{.body = backup_text(revision, objects, wall_now())};
    });
    return taken({});
  }
  if (info.own_route == "credentials") return answered(api::json_response(list_credentials(cluster(), wall_now())));
  auto body = read_body(request);
  if (!body) return body.error();
  if (MaintenanceApi::serves(info.own_route)) return maintenance_.serve(info, *body, exchange);
  Writer writer{registry_, info.user};
  if (info.own_route == "revoke") {
    const auto revoked = revoke_credentials(writer, JsonView{*body}["name"].text());
    return answered(revoked ? ApiResult<Response>{api::json_response(*revoked)} : revoked.error());
  }
  if (info.own_route != "apply") {
    const api::Address asked = api::parse_address(request.origin.relayed_by).value_or(start_.address());
    return answered(
        (info.own_route == "token" ? issue_join_token : issue_kubeconfig)(writer, start_.authority, *body, asked));
  }
  const auto applied = apply_manifest(writer, std::move(*body));
  if (!applied) return applied.error();
  return std::optional{with_warnings(api::json_response(to_json(applied->outcome)), applied->warnings)};
}

}  // namespace podkeeper::coordinator
