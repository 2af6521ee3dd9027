#include "agent/cluster/cluster_link.h"

#include <poll.h>
#include <sys/inotify.h>

#include "base/json_fields.h"
#include "base/os/log.h"

namespace podkeeper::agent {
namespace {

constexpr Duration kCoordinatorTimeout = 10s;
// The timeout if there are several coordinators, so that the next is tried before a pod's lease is in danger.
constexpr Duration kShortTimeout = 3s;
constexpr Duration kFirstRetryDelay = 10ms;
constexpr int kMostDoublings = 7;
// The delay after every coordinator has refused the node, which only an operator can fix.
constexpr Duration kSlowRetryDelay = 30s;
// How long a node that has shut down waits for each reply, before it lets the machine power off.
constexpr Duration kShutdownReplyTimeout = 900ms;
constexpr Duration kUnsavedRetryDelay = 1s;
constexpr int kConflict = 409;
constexpr int kNodeDeleted = 410;
constexpr int kUnavailable = 503;
constexpr int kHttpRequestTimeout = 408;
constexpr int kTooManyRequests = 429;

bool is_refusal(const Error& error) { return error.http_status() / 100 == 4; }

// It would be the same if the request were made again soon.
bool is_lasting_refusal(const Error& error) {
  return is_refusal(error) && !error.is_http(kHttpRequestTimeout) && !error.is_http(kTooManyRequests);
}

}  // namespace

ClusterLink::ClusterLink(EventLoop& loop, Node& node, ManifestDirectory& directory, StateWriter& writer, Power& power,
                         Memberships memberships, Callback on_change)
    : loop_{loop},
      node_{node},
      directory_{directory},
      writer_{writer},
      memberships_{std::move(memberships)},
      on_change_{std::move(on_change)},
      tasks_{loop, node, power, [this](const api::TaskReport& report) {
               reporter_.notice(report);
               on_change_();
             }} {
  if (memberships_.any()) {
    directory_.cluster_problems().set_no_cluster(
        {{.message = "has no effect on a node that has joined; apply it on the coordinator's machine"}});
  } else {
    await_socket();
  }
  retry_.set(Instant{});
}

void ClusterLink::await_socket() {
  auto inotify = Inotify::open();
  if (!inotify || !inotify->add(node_.facts().state.root, IN_CREATE)) return;
  state_watch_.emplace(loop_, state_changes_.emplace(std::move(*inotify)).fd(), POLLIN, [this] {
    const auto events = state_changes_->drain();
    const std::string name = node_.facts().state.coordinator_socket().filename();
    if (std::ranges::count(events, name, &Inotify::Event::name) == 0) return;
    failures_ = 1;
    if (is_connected_) return;
    attempt_ = 0;
    last_lost_.clear();
    connect();
  });
}

void ClusterLink::connect() {
  for (Timer* timer : {&retry_, &first_message_timeout_, &pause_}) timer->set(std::nullopt);
  is_connected_ = is_busy_ = false;
  // A member with a new token tries both in turn, so that one that is no good costs it nothing.
  const auto& [held, sought] = memberships_;
  is_joining_ = sought && (!held || !is_joining_);
  auto endpoints = memberships_.any() ? (is_joining_ ? sought : held)->endpoints()
                                      : local_endpoints(node_.facts().state, known_addresses_);
  if (!endpoints) return fail(endpoints.error());
  choices_ = endpoints->size();
  std::ranges::stable_partition(*endpoints, [this](const api::Endpoint& each) { return each.name() != last_lost_; });
  endpoint_ = endpoints->at(attempt_ % endpoints->size());
  endpoint_.attempt = attempt_ / endpoints->size();
  feed_.emplace(loop_, endpoint_);
  requests_.emplace(loop_, endpoint_);
  if (is_joining_) return ask_for_certificate("join", *sought);
  const auto on_end = [this](const Result<api::Response>& end) {
    const auto document = api::document_of(end);
    fail(document ? Error{"it has closed the connection"} : document.error());
  };
  const auto on_piece = [this, gather = api::by_document([this](JsonView line) {
                                 take(from_json<api::Assignments>(line));
                               })](std::string_view piece) {
    if (!is_connected_) first_message_timeout_.set(monotonic_now() + request_timeout());
    gather(piece);
  };
  feed_->send({.path = api::node_route(node_.facts().name, "assignments"), .query = {{api::kTakesTokens, "true"}}},
              request_timeout(), on_end, on_piece);
}

void ClusterLink::reconnect() {
  if (is_connected_ && !endpoint_.socket.empty()) return;
  renewal_.set(std::nullopt);
  node_.removals().coordinator_lost();
  connect();
  on_change_();
}

Duration ClusterLink::request_timeout() const { return has_choice() ? kShortTimeout : kCoordinatorTimeout; }

void ClusterLink::fail(const Error& error) {
  const bool was_connected = std::exchange(is_connected_, false);
  feed_.reset();
  requests_.reset();
  for (Timer* timer : {&renewal_, &first_message_timeout_, &pause_}) timer->set(std::nullopt);
  const std::string problem = std::string{is_refusal(error) ? "refused by" : "no answer from"} +
                              " the coordinator at " + endpoint_.name() + ": " + error.message;
  if (std::exchange(problem_, problem) != problem &&
      (memberships_.any() || was_connected || error.http_status() >= 400))
    log::warn(problem);
  if (error.is_http(kNodeDeleted)) take({.is_whole = true});
  node_.removals().coordinator_lost();
  const std::string remedy = error.http_status() >= 400
                                 ? ": " + error.message
                                 : "; start podkeeper-coordinator.service, or `podkeeper coordinator`";
  if (!memberships_.any())
    directory_.cluster_problems().set_no_cluster(
        {{manifests::Severity::kWarning, 0, "", "waits for the coordinator" + remedy}});

  const bool can_go_on = is_joining_ && memberships_.held;
  const bool is_conflict = was_connected && error.is_http(kConflict);
  // One coordinator that refuses is passed over like one that is dead.
  if (!is_lasting_refusal(error) || can_go_on || is_conflict) {
    refused_by_.clear();
  } else {
    refused_by_.insert(endpoint_.name());
  }
  const Duration delay =
      refused_by_.size() >= choices_ ? kSlowRetryDelay : kFirstRetryDelay * (1 << std::min(failures_, kMostDoublings));
  if (delay == kSlowRetryDelay) refused_by_.clear();
  ++failures_;
  // While it tries both memberships, each coordinator is tried with both.
  if (!can_go_on) attempt_ = was_connected && has_choice() ? 0 : attempt_ + 1;
  if (was_connected && !is_conflict) last_lost_ = endpoint_.name();
  // A local coordinator that is not running will make its socket anew.
  const bool is_awaited = state_watch_ && !has_choice() &&
                          (error.is_errno(ENOENT) || (error.is_errno(ECONNREFUSED) && failures_ > kMostDoublings));
  if (!is_awaited) retry_.set(monotonic_now() + delay);
  on_change_();
}

void ClusterLink::take(const api::Assignments& assignments) {
  // First, so that no pod is on record without what it names.
  cache_.keep_objects(assignments);
  node_.assign(assignments, Moment::now());
  reporter_.notice(assignments);
  if (assignments.tasks || assignments.is_whole) tasks_.assign(assignments.tasks.value_or(std::vector<api::Task>{}));
  if (assignments.network) cache_.keep_network(*assignments.network);
  if (!assignments.coordinators.empty()) remember_coordinators(assignments.coordinators);
  for (const api::Call& call : assignments.calls) calls_.answer(call, endpoint_);
  on_change_();
  if (!assignments.is_whole || !feed_) return;
  if (memberships_.any() || failures_ > 0) log::info("connected to the coordinator at " + endpoint_.name());
  if (!memberships_.any()) directory_.cluster_problems().set_no_cluster(std::nullopt);
  memberships_.sought.reset();
  first_message_timeout_.set(std::nullopt);
  problem_.clear();
  unanswered_since_.reset();
  is_connected_ = directory_is_due_ = true;
}

void ClusterLink::remember_coordinators(const std::vector<std::string>& coordinators) {
  choices_ = std::max(choices_, coordinators.size());
  std::vector<std::string>& known = memberships_.held ? memberships_.held->coordinators : known_addresses_;
  if (std::exchange(known, with_earlier(coordinators, known)) != known && memberships_.held)
    writer_.write(node_.facts().state.membership(), [this] { return to_json(*memberships_.held); });
}

void ClusterLink::follow(const Actions& actions, bool knows_its_pods) {
  knows_its_pods_ = knows_its_pods;
  cache_.follow();
  if (knows_its_pods) tasks_.follow();
  reporter_.notice(actions);
  send_next();
}

void ClusterLink::set_health(api::NodeHealth health) {
  if (memberships_.held) health.certificate_due = memberships_.held->renew_at;
  reporter_.set_health(std::move(health));
  send_next();
}

Instant ClusterLink::needed_until() const {
  if (!is_connected_) return {};
  if (unanswered_since_) return *unanswered_since_ + kShutdownReplyTimeout;
  return reporter_.has_changes() || reporter_.is_handing_over() ? Instant::max() : Instant{};
}

void ClusterLink::send_next() {
  if (!is_connected_ || is_busy_ || !knows_its_pods_) return;
  const auto& held = memberships_.held;
  if (held && held->renew_at <= wall_now()) return ask_for_certificate("certificate", *held);
  // Before the report that makes the node Ready, so that nothing is placed by a file as it used to be.
  const auto declared = held ? std::nullopt : directory_.take_for_cluster(std::exchange(directory_is_due_, false));
  declared ? send_directory(*declared) : send_report();
}

void ClusterLink::send_directory(const api::Directory& declared) {
  const auto on_reply = [this](JsonView reply) {
    directory_has_problems_ = !reply.items().empty();
    directory_.cluster_problems().set_refused(from_json<std::vector<api::Problem>>(reply));
  };
  node_.network().directory_sent();
  ask("PUT", "directory", to_json(declared), on_reply, [this] { directory_is_due_ = true; });
}

void ClusterLink::send_report() {
  auto report = reporter_.take(monotonic_now(), runtime::time_since_boot());
  if (node_.pods().has_dirty()) on_change_();
  if (!report) return;
  report->dropped_volumes = cache_.dropped_volumes();
  directory_is_due_ = !reporter_.next_renewal() && directory_has_problems_;
  const auto on_reply = [this](JsonView reply) {
    failures_ = 0;
    refused_by_.clear();
    cache_.forget_dropped_volumes();
    node_.network().directory_settled();
    reporter_.take_reply(from_json<api::ReportReply>(reply));
    renewal_.set(reporter_.next_renewal());
  };
  ask("POST", "report", to_json(*report), on_reply, [this, report] { reporter_.requeue(*report); });
}

void ClusterLink::ask(const char* method, const char* route, const json::value& body,
                      std::function<void(JsonView)> on_reply, Callback on_unsaved) {
  is_busy_ = true;
  keep_earliest(unanswered_since_, monotonic_now());
  const auto on_answer = [this, on_reply = std::move(on_reply),
                          on_unsaved = std::move(on_unsaved)](const Result<api::Response>& response) {
    const auto reply = api::document_of(response);
    if (!reply && reply.error().http_status() / 100 == 5 && !reply.error().is_http(kUnavailable) && on_unsaved &&
        !has_choice()) {
      on_unsaved();
      return pause_.set(monotonic_now() + kUnsavedRetryDelay);
    }
    is_busy_ = false;
    if (!reply) return fail(reply.error());
    unanswered_since_.reset();
    on_reply(*reply);
    on_change_();
  };
  requests_->send(api::json_request(method, api::node_route(node_.facts().name, route), body),
                  std::string_view{route} == "directory" ? kCoordinatorTimeout : request_timeout(), on_answer);
}

void ClusterLink::ask_for_certificate(const char* route, const Membership& membership) {
  const api::JoinRequest request{membership.secret, api::public_key_of(membership.key).value_or("")};
  ask("POST", route, to_json(request), [this, membership](JsonView reply) {
    const auto issued = from_json<api::NodeCertificate>(reply);
    memberships_ = {is_joining_ ? membership : *memberships_.held};
    memberships_.held->certificate = issued.certificate;
    memberships_.held->renew_at = wall_now() + issued.renew_after;
    memberships_.held->secret.clear();
    writer_.write(node_.facts().state.membership(), [this] { return to_json(*memberships_.held); });
    connect();
  });
}

}  // namespace podkeeper::agent
