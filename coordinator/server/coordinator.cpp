// The coordinator's process: its sockets, its store and, on etcd, whether it leads.
#include "coordinator/server/coordinator.h"

#include <csignal>

#include "base/os/host.h"
#include "base/os/log.h"
#include "coordinator/auth/audit_file.h"
#include "coordinator/auth/authentication.h"
#include "coordinator/server/pipeline.h"
#include "coordinator/store/election.h"
#include "coordinator/store/etcd_check.h"
#include "coordinator/store/etcd_database.h"

namespace podkeeper::coordinator {
namespace {

using api::ExchangePtr;
using api::Request;

constexpr int kUsualPort = 7443;
constexpr std::size_t kMostConnections = 2048;
constexpr std::size_t kLargestBody = 4U << 20U;
constexpr Duration kLoadRetryDelay = 250ms;
constexpr Duration kTick = 10s;

// Founds the cluster if etcd has none. Blocks.
Result<json::value> authority_in_etcd(const EtcdMembers& members, const Result<void>& may_found) {
  auto stored = read_from_etcd(members, authority_key());
  if (!stored || !stored->is_null()) return stored;
  if (!may_found) return may_found.error();
  // Another coordinator may have been quicker.
  const auto filled = open_etcd(members)->fill(Authority::found_cluster());
  if (!filled && !filled.error().is(ErrorKind::kStoreNotEmpty) && !filled.error().is(ErrorKind::kStoreChanged))
    return filled.error();
  return read_from_etcd(members, authority_key());
}

// The network that etcd is on is the likeliest to reach the other machines, and to be private.
std::string own_address(const Options& options) {
  if (!options.node_address.empty()) return options.node_address;
  for (const api::Address& member : options.etcd.members) {
    const auto peer = member.is_loopback() ? std::nullopt : Ipv4::parse(member.host);
    if (std::string facing = peer ? address_toward(*peer) : ""; !facing.empty()) return facing;
  }
  return host_address();
}

class Coordinator {
 public:
  explicit Coordinator(const Options& options) : options_{options} {}

  Result<void> run();

 private:
  Result<void> start_alone();
  Result<void> start_with_etcd();
  void find_cluster();
  Result<void> listen_locally();
  Result<void> open(const Authority& authority, const api::Credentials& access);
  Result<void> stand_for_election(JsonView stored_authority);
  void follow_election();
  void announce_members();
  void lead(std::int64_t term, const std::shared_ptr<Database>& database, Result<Snapshot> cluster);
  void note_problem(const std::string& problem);
  void tick();
  void stop(Result<void> outcome);
  // The address at which others reach this coordinator now.
  api::Address address() const;
  std::function<api::Address()> address_source() const {
    return [this] { return address(); };
  }
  std::function<void(std::int64_t)> revision_listener(JsonView authority) const;

  void serve(const Request& request, const ExchangePtr& exchange);
  api::HttpServer::Handler handler() {
    return [this](const Request& request, const ExchangePtr& exchange) { serve(request, exchange); };
  }

  const Options& options_;
  EventLoop loop_;
  AuditFile audit_file_{loop_, options_.audit_folder, options_.audit_size};
  Audit audit_{options_.audit_size > 0 ? std::bind_front(&AuditFile::append, &audit_file_) : Audit::Sink{}};
  std::optional<Authority> authority_;
  api::Address listening_;
  std::list<api::HttpServer> servers_;
  std::optional<Leader> leader_;
  Timer tick_{loop_, [this] { tick(); }};
  Result<void> outcome_;

  // These are for etcd.
  EtcdMembers etcd_;
  Worker loader_{loop_};
  Timer retry_{loop_, [this] { find_cluster(); }};
  std::optional<Etcd> revision_reader_;
  std::optional<EtcdCheck> etcd_check_;
  std::optional<Election> election_;
  std::optional<Relays> relays_;
  std::optional<std::int64_t> term_;  // Of the leader here, which may still be loading.
  std::vector<std::string> members_;
  std::string problem_;
  std::string logged_problem_;
  std::vector<std::pair<Request, ExchangePtr>> early_requests_;
};

Result<void> Coordinator::run() {
  const SignalWatch signals{loop_, {SIGINT, SIGTERM}, [this](int /*signal*/) {
                              if (!election_) return stop({});
                              election_->retire([this] { stop({}); });
                              follow_election();
                            }};
  if (auto started = options_.etcd.members.empty() ? start_alone() : start_with_etcd(); !started) return started;
  tick_.set(monotonic_now() + kTick);
  loop_.run();
  return outcome_;
}

void Coordinator::tick() {
  tick_.set(monotonic_now() + kTick);
  options_.on_tick();
  if (!election_) return leader_ ? leader_->publish_api({address().authority()}) : void();
  // An address that is missing for a moment is no reason to step down.
  if (const api::Address now = address(); !now.is_loopback()) election_->move_to(now.authority());
  if (leader_) etcd_check_->start();
  // A follower notes etcd's revision too, so that it can tell if etcd has been rolled back when it comes to lead.
  if (!leader_)
    read_revision(revision_reader_.emplace(loop_, etcd_), authority_key(),
                  [this](JsonView authority, std::int64_t revision) {
                    if (authority) revision_listener(authority)(revision);
                  });
}

api::Address Coordinator::address() const {
  api::Address address = listening_;
  if (address.host == "0.0.0.0" || address.host == "::") address.host = own_address(options_);
  return address;
}

std::function<void(std::int64_t)> Coordinator::revision_listener(JsonView authority) const {
  return std::bind_front(options_.on_revision, authority["metadata"]["uid"].string());
}

void Coordinator::stop(Result<void> outcome) {
  outcome_ = std::move(outcome);
  loop_.stop();
}

Result<void> Coordinator::listen_locally() {
  auto socket = listen_unix(options_.socket);
  if (!socket) return socket.error();
  const api::Peer root{options_.machine, std::string{api::kCoordinators}, "", WallTime::max()};
  servers_.emplace_back(loop_, std::move(*socket), api::HttpServer::Options{kMostConnections, 0, {}, root}, handler());
  return {};
}

Result<void> Coordinator::open(const Authority& authority, const api::Credentials& access) {
  authority_ = authority;
  listening_ = options_.listen.value_or(api::Address{"127.0.0.1", kUsualPort});
  const auto tls = authority.server_context(address().host, options_.settings.network);
  if (!tls) return tls.error();
  auto socket = api::listen_tcp(listening_);
  if (!socket && !options_.listen) socket = api::listen_tcp({listening_.host, 0});
  if (!socket) return Error{socket.error().message + "; the coordinator needs another address in the setting listen"};
  listening_.port = api::local_port(socket->get());
  const std::string known_as = address().authority();
  log::info("the coordinator listens on " + listening_.authority() +
            (known_as != listening_.authority() ? ", and is known to others as " + known_as : ""));
  const auto is_trusted = [this](std::string_view header) { return is_signed_bearer(header, *authority_); };
  servers_.emplace_back(loop_, std::move(*socket),
                        api::HttpServer::Options{kMostConnections, kLargestBody, *tls, std::nullopt, is_trusted},
                        handler());
  return options_.on_open(authority.pin(), access, address());
}

Result<void> Coordinator::start_alone() {
  const auto database = open_sqlite(options_.database, options_.check_store);
  auto cluster = database ? (*database)->load() : database.error();
  if (cluster && cluster->revision == 0) {
    cluster = Authority::found_cluster();
    if (auto filled = (*database)->fill(*cluster); !filled) return filled;
  }
  const auto authority = cluster ? Authority::in(*cluster, options_.node_certificate_lifetime) : cluster.error();
  if (!authority) return authority.error();
  if (auto listening = listen_locally(); !listening) return listening;
  if (auto opened = open(*authority, {}); !opened) return opened;
  auto on_committed = revision_listener(Authority::document_in(*cluster));
  leader_.emplace(loop_,
                  Leader::Start{*database, std::move(*cluster), options_.settings, *authority, address_source(),
                                [this](const Error& error) { stop(error); }, std::move(on_committed), handler()});
  leader_->when_durable([this](const Result<void>& saved) {
    if (!saved) return stop(saved);
    // Only now, since a new address is a write, and a full disk must not keep the coordinator from starting.
    leader_->publish_api({address().authority()});
    options_.on_ready();
  });
  return {};
}

// It reports ready before etcd answers, since this machine's agent starts only after that, and must not wait for etcd.
Result<void> Coordinator::start_with_etcd() {
  auto members = EtcdMembers::of(options_.etcd);
  if (!members) return members.error();
  etcd_ = std::move(*members);
  if (auto listening = listen_locally(); !listening) return listening;
  find_cluster();
  options_.on_ready();
  return {};
}

void Coordinator::find_cluster() {
  const auto on_found = [this](const Result<json::value>& stored) {
    if (!stored && stored.error().is(ErrorKind::kUnreachable)) {
      note_problem(stored.error().message);
      retry_.set(monotonic_now() + kLoadRetryDelay);
    } else if (auto started = stored ? stand_for_election(*stored) : stored.error(); !started) {
      return stop(started);
    }
    for (const auto& [request, exchange] : std::exchange(early_requests_, {})) serve(request, exchange);
  };
  const Result<void> may_found = options_.check_cluster("");
  loader_.run([members = etcd_, may_found] { return authority_in_etcd(members, may_found); }, on_found);
}

Result<void> Coordinator::stand_for_election(JsonView stored_authority) {
  const auto authority = Authority::of(stored_authority, options_.node_certificate_lifetime);
  if (!authority) return authority.error();
  if (auto is_ours = options_.check_cluster(authority->pin()); !is_ours) return is_ours;
  const auto access = authority->new_coordinators_credentials(options_.machine);
  auto tls = access ? api::TlsContext::make(api::TlsContext::Side::kClient, *access, authority->pin()) : access.error();
  if (!tls) return tls.error();
  if (auto opened = open(*authority, *access); !opened) return opened;
  if (address().is_loopback() && !std::ranges::all_of(options_.etcd.members, &api::Address::is_loopback))
    log::warn("no other machine can reach this coordinator; set `listen: 0.0.0.0:7443` and restart");
  problem_.clear();
  relays_.emplace(loop_, std::move(*tls), address_source(), handler());
  etcd_check_.emplace(loop_, etcd_, [this](const EtcdHealth& health) {
    if (leader_) leader_->set_etcd_health(health);
  });
  election_.emplace(loop_, etcd_, address().authority(), [this] { follow_election(); });
  return {};
}

void Coordinator::note_problem(const std::string& problem) {
  problem_ = problem;
  if (!problem.empty() && std::exchange(logged_problem_, problem).empty())
    log::warn(problem + "; requests get 503 meanwhile");
  if (problem.empty() && !logged_problem_.empty() && (leader_ || !election_->other_leader().empty())) {
    logged_problem_.clear();
    log::info("etcd is in use again");
  }
}

void Coordinator::follow_election() {
  note_problem(election_->problem());
  if (std::exchange(term_, election_->term()) != term_) {
    if (leader_) log::info("this coordinator leads no longer");
    if (leader_) leader_->give_up(Error{problem_.empty() ? "another coordinator takes over" : problem_});
    leader_.reset();
    if (term_) {
      const auto database = open_etcd(etcd_, term_);
      loader_.run([database] { return database->load(); },
                  [this, database, term = *term_](Result<Snapshot> cluster) {
                    if (term == term_) lead(term, database, std::move(cluster));
                  });
    }
  }
  if (!problem_.empty()) relays_->refuse(problem_);
  relays_->lead_to(election_->other_leader());
  if (std::exchange(members_, election_->members()) != members_) options_.on_coordinators(members_);
  announce_members();
}

void Coordinator::announce_members() {
  if (!leader_) return;
  leader_->announce(members_);
  leader_->publish_api(members_);
}

void Coordinator::lead(std::int64_t term, const std::shared_ptr<Database>& database, Result<Snapshot> cluster) {
  const auto on_lost = [this, term](const Error& error) {
    if (election_->term() == term) election_->end_term(error);
  };
  if (!cluster) return cluster.error().is(ErrorKind::kOther) ? stop(cluster.error()) : on_lost(cluster.error());
  if (const auto found = Authority::in(*cluster); !found || found->pin() != authority_->pin())
    return stop(Error{"etcd no longer holds this cluster; restore a backup into it"});
  const JsonView stored_authority = Authority::document_in(*cluster);
  if (auto is_current = options_.check_store(stored_authority, cluster->revision); !is_current) return stop(is_current);
  log::info("this coordinator leads");
  auto on_committed = revision_listener(stored_authority);
  leader_.emplace(loop_, Leader::Start{database, std::move(*cluster), options_.settings, *authority_, address_source(),
                                       on_lost, std::move(on_committed), handler(), [this] { etcd_check_->start(); }});
  leader_->set_etcd_health({.members = etcd_.endpoints.size()});
  announce_members();
  relays_->lead_here();
}

void Coordinator::serve(const Request& request, const ExchangePtr& exchange) {
  // Nobody can be authenticated before the authority has been read from etcd.
  if (!authority_ && problem_.empty()) return void(early_requests_.emplace_back(request, exchange));
  if (!authority_) return exchange->respond(unavailable(problem_).response());
  Leader* leader = leader_ ? &*leader_ : nullptr;
  Relays* relays = relays_ ? &*relays_ : nullptr;
  serve_request(request, exchange, {*authority_, audit_, problem_, leader, relays});
}

}  // namespace

Result<void> run_coordinator(const Options& options) {
  std::signal(SIGPIPE, SIG_IGN);
  return Coordinator{options}.run();
}

}  // namespace podkeeper::coordinator
