#include "coordinator/server/leader.h"

#include "base/json_fields.h"
#include "base/os/log.h"
#include "coordinator/engine/apply.h"
#include "coordinator/node_link/node_reports.h"
#include "coordinator/rules/node_health.h"
#include "coordinator/server/backup.h"
#include "coordinator/server/discovery.h"
#include "coordinator/server/rest_api.h"
#include "coordinator/store/election.h"

namespace podkeeper::coordinator {
namespace {

using api::Request;
using api::Response;

constexpr Duration kPauseAfterFailure = 1s;

template <class T>
ApiResult<std::optional<Response>> as_json(const ApiResult<T>& answer) {
  if (!answer) return answer.error();
  return std::optional{api::json_response(to_json(*answer))};
}

ApiResult<std::optional<Response>> taken(const ApiResult<void>& answer) {
  if (!answer) return answer.error();
  return std::optional<Response>{};
}

// Only for people to read.
json::value lease_of_leader(const std::string& address, WallTime now) {
  return {
      {"apiVersion", "coordination.k8s.io/v1"},
      {"kind", "Lease"},
      {"metadata", {{"name", "podkeeper-coordinator"}, {"namespace", "kube-system"}}},
      {"spec",
       {{"holderIdentity", address}, {"leaseDurationSeconds", kLeadersLease / 1s}, {"acquireTime", micro_time(now)}}}};
}

}  // namespace

Leader::Leader(EventLoop& loop, Start start)
    : authority_{std::move(start.authority)},
      on_lost_{std::move(start.on_lost)},
      on_committed_{std::move(start.on_committed)},
      registry_{start.settings, Moment::now, std::random_device{}(), [this](const Change& change) { notice(change); }},
      store_{loop,
             registry_,
             std::move(start.database),
             {[this](const std::vector<Change>& changes) { committed(changes); },
              [this](const Error& error) { taken_back(error); }}},
      watches_{loop, registry_, store_},
      calls_{loop, registry_.cluster(), feeds_},
      wake_{loop, [this] { step(); }},
      backup_writer_{loop} {
  store_.begin_with(std::move(start.snapshot));
  registry_.add_built_ins();
  json::value lease = lease_of_leader(start.address, wall_now());
  registry_.erase(ObjectKey::of(lease));
  if (store_.is_shared()) registry_.put(std::move(lease));
  control_.notice_everything();
  wake_.set(Instant{});
}

void Leader::notice(const Change& change) {
  store_.notice(change);
  control_.notice(change);
  feeds_.notice(change);
  wake_.set(Instant{});
}

// A request, all that the controllers make of it, and the news for the nodes go into one commit.
void Leader::step() {
  if (monotonic_now() >= paused_until_) control_.run();
  feeds_.publish(control_.is_settled());
  store_.flush();
  auto wake = control_.next_wake();
  if (wake) wake = std::max(*wake, paused_until_);
  keep_earliest(wake, feeds_.next_wake());
  wake_.set(wake);
}

void Leader::committed(const std::vector<Change>& changes) {
  if (!std::exchange(failure_, "").empty()) log::info("the database takes writes again");
  if (!changes.empty()) on_committed_(changes.back().revision);
  watches_.broadcast(changes);
  wake_.set(Instant{});
}

void Leader::taken_back(const Error& error) {
  // A commit that seemed to fail may not have. Whoever leads next reads what is true.
  if (error.is(ErrorKind::kStoreChanged) || store_.is_shared()) return on_lost_(error);
  if (std::exchange(failure_, error.message) != error.message)
    log::warn(error.message + "; writes are refused meanwhile");
  paused_until_ = monotonic_now() + kPauseAfterFailure;
  control_.notice_everything();
  wake_.set(Instant{});
}

void Leader::announce(std::vector<std::string> coordinators) {
  if (feeds_.announce(std::move(coordinators))) wake_.set(Instant{});
}

void Leader::when_durable(Store::Done done) {
  store_.when_durable(std::move(done));
  wake_.set(Instant{});
}

void Leader::serve(const Request& request, const Exchange& exchange) {
  Outcome outcome = route(request, exchange);
  if (outcome && !*outcome) return wake_.set(Instant{});
  when_durable([this, exchange, response = outcome ? std::move(**outcome) : outcome.error().response(),
                read = request.method == "GET" ? std::optional{request} : std::nullopt](const Result<void>& saved) {
    if (saved) return exchange->respond(response);
    if (store_.is_shared()) return exchange->respond(in_doubt(saved.error().message).response());
    // A read that saw what was then taken back is made again.
    read ? serve(*read, exchange) : exchange->respond(unsaved(saved.error()).response());
  });
}

Leader::Outcome Leader::route(const Request& request, const Exchange& exchange) {
  const auto node_route = api::NodeRoute::parse(request.path);
  if (const auto allowed = authorize(request.peer, node_route, registry_.cluster()); !allowed) return allowed.error();
  if (node_route) return serve_node(*node_route, request, exchange);
  if (request.path.starts_with(api::kOwnRoutes) && request.method == "POST")
    return serve_own(std::string_view{request.path}.substr(api::kOwnRoutes.size()), request, exchange);
  if (auto page = request.method == "GET" ? discovery_page(request.path) : std::nullopt) return page;

  const auto target = Target::parse(request.path);
  if (!target) return target.error();
  const std::string& part = target->subresource;
  if (!part.empty() && !has_subresource(*target->kind, part))
    return ApiError{405, "podkeeper does not serve " + std::string{target->kind->plural} + "/" + printable(part)};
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

Leader::Outcome Leader::serve_node(const api::NodeRoute& route, const Request& request, const Exchange& exchange) {
  const auto& [node, what] = route;
  if (const auto fault = manifests::dns_subdomain_fault(node); !fault.empty())
    return ApiError{400, "the node name " + quote(node) + " " + std::string{fault}};
  const auto body = parse_json(request.body.empty() ? "{}" : request.body);
  if (!body) return ApiError{400, "the body is not readable: " + body.error().message};
  if (what == "join") return as_json(authority_.join(registry_, node, from_json<api::JoinRequest>(*body)));
  const bool is_local = api::is_coordinators(request.peer);
  if (const auto seated = is_local ? seat_local_node(registry_, node, request.peer->name) : ApiResult<void>{}; !seated)
    return seated.error();

  if (what == "report") return as_json(hear_from(node, from_json<api::NodeReport>(*body), is_local));
  if (what == "certificate")
    return as_json(
        authority_.certify(*registry_.cluster().find_node(node), from_json<api::JoinRequest>(*body).public_key));
  if (what.starts_with("calls/")) return taken(calls_.pick_up(node, what.substr(what.find('/') + 1), exchange));
  if (what == "directory" && is_local && request.method == "PUT") {
    const DirectorySource source{registry_.cluster().find_node(node)->uid, request.peer->name.empty()};
    const auto problems = apply_directory(registry_, source, from_json<api::Directory>(*body));
    return std::optional{api::json_response(to_json(problems))};
  }
  if (what != "assignments") return ApiError{403, "a node may not use " + quote(what)};
  feeds_.open(node, exchange);
  return taken({});
}

ApiResult<api::ReportReply> Leader::hear_from(const std::string& node, const api::NodeReport& report, bool is_local) {
  if (const auto in_step = feeds_.take_report(node, report); !in_step) return in_step.error();
  auto receipt = take_report(registry_, node, report);
  if (!receipt || !is_local || !is_shutting_down(*registry_.cluster().find_node(node))) return receipt;
  // What is left to do shows only once the controllers have seen this report.
  if (monotonic_now() >= paused_until_) control_.run();
  receipt->is_handing_over = is_handing_over(*registry_.cluster().find_node(node), registry_.cluster());
  return receipt;
}

Leader::Outcome Leader::serve_own(std::string_view what, const Request& request, const Exchange& exchange) {
  auto body = read_body(request);
  if (!body) return body.error();
  if (what == "apply") {
    const auto applied = apply_manifest(registry_, std::move(*body));
    if (!applied) return applied.error();
    return std::optional{with_warnings(api::json_response(to_json(applied->outcome)), applied->warnings)};
  }
  if (what != "backup") return ApiError{404, "podkeeper does not serve " + quote(request.path)};
  if (!api::is_coordinators(request.peer))
    return ApiError{403, "a backup holds the authority's key, and is made only on a coordinator's machine"};
  send_backup(exchange);
  return taken({});
}

// A large one takes longer to write out than the loop may be kept from renewing its lease.
void Leader::send_backup(const Exchange& exchange) {
  const auto write = [items = registry_.cluster().all(), revision = registry_.revision()] {
    std::vector<const json::value*> documents;
    documents.reserve(items.size());
    for (const auto& [key, item] : items) documents.push_back(&item->document);
    return Response{.body = backup_text(revision, documents, wall_now())};
  };
  when_durable([this, exchange, write](const Result<void>& saved) {
    if (!saved) return exchange->respond(unsaved(saved.error()).response());
    // Only the loop may hold an exchange.
    awaiting_backups_.push_back(exchange);
    backup_writer_.run(write, [this](const Response& response) {
      awaiting_backups_.front()->respond(response);
      awaiting_backups_.pop_front();
    });
  });
}

}  // namespace podkeeper::coordinator
