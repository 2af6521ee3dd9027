#include "agent/cluster_link.h"

#include <poll.h>
#include <sys/inotify.h>

#include "base/json_fields.h"
#include "base/log.h"
#include "base/state_file.h"

namespace podkeeper::agent {
namespace {

constexpr Duration kPatience = 10s;
constexpr Duration kFirstRetryDelay = 10ms;
constexpr int kMostDoublings = 7;
// After a refusal, which only an operator can mend.
constexpr Duration kSlowRetryDelay = 30s;
// Within the time for which the coordinator keeps an idle connection.
constexpr Duration kLongestSilence = 20s;
constexpr int kShutOut = 410;

bool is_refusal(const Error& error) { return error.code / 100 == 4; }

}  // namespace

ClusterLink::ClusterLink(EventLoop& loop, Node& node, ManifestDirectory& directory, StateWriter& writer,
                         std::optional<Membership> membership, Callback on_news)
    : loop_{loop},
      node_{node},
      directory_{directory},
      writer_{writer},
      membership_{std::move(membership)},
      on_news_{std::move(on_news)} {
  const Path folder = node_.facts().state.assigned_objects();
  for (const std::string& name : list_directory(folder).value_or({})) {
    const json::value stored = read_state_file(folder / name).value_or({});
    if (name.ends_with(".json")) node_.restore_assigned(JsonView{stored}["object"]);
    cached_[folder / name] = short_hash(to_text(JsonView{stored}["object"].value()));
  }
  if (membership_) {
    directory_.note_no_cluster(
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
    if (!is_connected_) connect();
  });
}

void ClusterLink::connect() {
  retry_.set(std::nullopt);
  is_connected_ = is_busy_ = false;
  auto endpoint = membership_ ? membership_->endpoint() : api::Endpoint{node_.facts().state.coordinator_socket()};
  if (!endpoint) return fail(endpoint.error());
  endpoint->attempt = endpoint_.attempt;
  endpoint_ = std::move(*endpoint);
  feed_.emplace(loop_, endpoint_);
  requests_.emplace(loop_, endpoint_);
  if (membership_ && !membership_->unused_secret.empty()) return ask_for_certificate("join");
  feed_->send(
      {.path = api::node_route(node_.facts().name, "assignments")}, kPatience,
      [this](const Result<api::Response>& end) {
        const auto document = api::document_of(end);
        fail(document ? Error{"it has hung up"} : document.error());
      },
      api::by_document([this](const json::value& line) { take(from_json<api::Assignments>(line)); }));
}

void ClusterLink::fail(const Error& error) {
  const bool was_connected = std::exchange(is_connected_, false);
  feed_.reset();
  requests_.reset();
  renewal_.set(std::nullopt);
  const std::string problem = "no word from the coordinator at " + endpoint_.name() + ": " + error.message;
  if (std::exchange(problem_, problem) != problem && (membership_ || was_connected)) log::warn(problem);
  if (error.code == kShutOut) take({.is_whole = true});
  if (!membership_)
    directory_.note_no_cluster(
        {{manifests::Severity::kWarning, 0, "", "waits for the coordinator; start podkeeper-coordinator.service"}});

  // A token that is no good costs a member nothing.
  const bool can_go_on =
      membership_ && is_refusal(error) && !membership_->certificate.empty() && !membership_->unused_secret.empty();
  if (can_go_on) membership_->unused_secret.clear();
  const Duration delay =
      is_refusal(error) && !can_go_on ? kSlowRetryDelay : kFirstRetryDelay * (1 << std::min(failures_, kMostDoublings));
  ++failures_;
  ++endpoint_.attempt;
  // A local coordinator that is not running will make its socket anew.
  const bool is_awaited =
      state_watch_ && (error.code == ENOENT || (error.code == ECONNREFUSED && failures_ > kMostDoublings));
  if (!is_awaited) retry_.set(monotonic_now() + delay);
  on_news_();
}

void ClusterLink::take(const api::Assignments& assignments) {
  // First, so that no pod is on record without what it names.
  cache(assignments);
  node_.assign(assignments, Moment::now());
  reporter_.notice(assignments);
  for (const api::Call& call : assignments.calls) calls_.answer(call, endpoint_);
  on_news_();
  if (!assignments.is_whole || !feed_) return;
  if (membership_ || failures_ > 0) log::info("connected to the coordinator at " + endpoint_.name());
  if (!membership_) directory_.note_no_cluster(std::nullopt);
  problem_.clear();
  is_connected_ = renewal_is_due_ = directory_is_due_ = true;
}

void ClusterLink::cache(const api::Assignments& assignments) {
  const auto path_of = [this](const manifests::ObjectKey& key) {
    return node_.facts().state.assigned_objects() / (short_hash(key.describe()) + ".json");
  };
  std::set<Path> unwanted;
  for (const manifests::ObjectKey& key : assignments.removed) unwanted.insert(path_of(key));
  for (const auto& [path, version] : cached_) {
    if (assignments.is_whole) unwanted.insert(path);
  }
  for (const json::value& object : assignments.objects) {
    const auto key = manifests::ObjectKey::of(object);
    if (key.kind == "Pod") continue;
    unwanted.erase(path_of(key));
    const std::string version = short_hash(to_text(object));
    if (std::exchange(cached_[path_of(key)], version) != version)
      writer_.write(path_of(key), [object] { return json::value{{"object", object}}; });
  }
  for (const Path& path : unwanted) {
    if (cached_.erase(path) > 0) writer_.remove(path);
  }
}

void ClusterLink::follow(const Actions& actions, bool knows_its_pods) {
  knows_its_pods_ = knows_its_pods;
  reporter_.notice(actions);
  send_next();
}

void ClusterLink::send_next() {
  if (!is_connected_ || is_busy_ || !knows_its_pods_) return;
  if (membership_ && membership_->renew_at <= wall_now()) return ask_for_certificate("certificate");
  // The first report goes ahead of it, so that the scheduler knows of the directory's pods.
  if (const auto declared = membership_ || renewal_is_due_
                                ? std::nullopt
                                : directory_.take_for_cluster(std::exchange(directory_is_due_, false))) {
    return ask("PUT", "directory", to_json(*declared), [this](JsonView reply) {
      directory_has_problems_ = !reply.items().empty();
      directory_.note_cluster_problems(from_json<std::vector<api::Problem>>(reply));
    });
  }
  const bool is_renewal = std::exchange(renewal_is_due_, false);
  const auto report = reporter_.take(is_renewal);
  if (node_.has_work()) on_news_();
  if (!report) return;
  directory_is_due_ = directory_is_due_ || (is_renewal && directory_has_problems_);
  ask("POST", "report", to_json(*report), [this, is_renewal, sent = monotonic_now()](JsonView reply) {
    failures_ = 0;
    if (is_renewal)
      renewal_.set(sent + std::clamp<Duration>(from_json<api::Receipt>(reply).renew_within, 100ms, kLongestSilence));
  });
}

void ClusterLink::ask(const char* method, const char* route, const json::value& body,
                      std::function<void(JsonView)> on_reply) {
  is_busy_ = true;
  requests_->send(api::json_request(method, api::node_route(node_.facts().name, route), body), kPatience,
                  [this, on_reply = std::move(on_reply)](const Result<api::Response>& response) {
                    is_busy_ = false;
                    const auto reply = api::document_of(response);
                    if (!reply) return fail(reply.error());
                    on_reply(*reply);
                    on_news_();
                  });
}

void ClusterLink::ask_for_certificate(const char* route) {
  const api::JoinRequest request{membership_->unused_secret, api::public_key_of(membership_->key).value_or("")};
  ask("POST", route, to_json(request), [this](JsonView reply) {
    const auto issued = from_json<api::NodeCertificate>(reply);
    membership_->certificate = issued.certificate;
    membership_->renew_at = wall_now() + issued.renew_after;
    membership_->unused_secret.clear();
    writer_.write(node_.facts().state.membership(), [this] { return to_json(*membership_); });
    connect();
  });
}

}  // namespace podkeeper::agent
