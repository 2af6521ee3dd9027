// podkeeper-network SLOT_FILE
//
// Keeps a node's network as the agent last planned it, and serves the cluster's names. Like a shim it outlives the
// agent. It runs only while the network is needed, and on SIGTERM removes all that it has made.
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <csignal>
#include <cstdio>
#include <list>
#include <random>

#include "base/loop/address_watch.h"
#include "base/loop/channel.h"
#include "base/loop/worker.h"
#include "base/os/host.h"
#include "runtime/dns/name_server.h"
#include "runtime/network/bridge.h"
#include "runtime/network/health_server.h"
#include "runtime/network/host_network.h"
#include "runtime/network/netfilter.h"
#include "runtime/protocol/wire.h"

namespace podkeeper::runtime {
namespace {

constexpr int kSlots = 100;
// How often to repair what other programs have changed, as with `nft flush ruleset`.
constexpr Duration kTick = 10s;
// The delays after which a new device or peer is looked at again. Each is twice the one before, or more by chance.
constexpr Duration kFirstSettling = 100ms;
constexpr Duration kLastSettling = 2s;

// An abstract socket is a lock that belongs to the network namespace, and that no crash can leave behind.
UniqueFd lock_slot(const Slot& slot) {
  sockaddr_un name{.sun_family = AF_UNIX};
  slot.bridge().copy(name.sun_path + 1, sizeof name.sun_path - 1);
  UniqueFd lock{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  if (::bind(lock.get(), reinterpret_cast<const sockaddr*>(&name), sizeof name) != 0) lock.reset();
  return lock;
}

// The forwards to the name server come first, so that no hostPort or external address takes the cluster's names away.
NetworkPlan with_name_forwards(NetworkPlan plan) {
  const Ipv4 gateway = gateway_of(plan.topology.range);
  for (const int protocol : {IPPROTO_UDP, IPPROTO_TCP})
    plan.forwards.insert(plan.forwards.begin(), {gateway, protocol, 53, {{gateway, kNameServerPort}}});
  return plan;
}

class NetworkDaemon {
 public:
  NetworkDaemon(Slot slot, Path slot_file) : slot_{slot}, slot_file_{std::move(slot_file)} {}

  void run() { loop_.run(); }

 private:
  using Client = std::shared_ptr<std::optional<Channel>>;

  void accept(UniqueFd socket);
  void serve(const Client& client, NetworkRequest request);
  Result<void> connect(Ipv4 address, std::vector<UniqueFd> descriptors) const;
  void apply(bool is_answer, std::optional<Isolations> isolations = std::nullopt);
  void settle_after(Duration delay);
  void guard_rules();
  void leave();

  Slot slot_;
  Path slot_file_;
  EventLoop loop_;
  std::shared_ptr<HostNetwork> host_ =
      std::make_shared<HostNetwork>(slot_, slot_file_.parent_path() / "wireguard.json");  // The worker's.
  Worker worker_{loop_};
  NameServer names_{loop_};
  HealthServer health_{loop_};
  UniqueFd ruleset_changes_;
  std::optional<FdWatch> ruleset_watch_;
  std::shared_ptr<const NetworkPlan> plan_;  // Without its names, since the worker copies it.
  bool has_policies_ = false;
  NetworkReport last_report_;
  std::list<Client> clients_;
  Client::weak_type agent_;
  bool is_leaving_ = false;
  Acceptor acceptor_{loop_, UniqueFd{kNetworkListenerFd}, [this](UniqueFd socket) { accept(std::move(socket)); }};
  SignalWatch signals_{loop_, {SIGTERM}, [this](int /*signal*/) { leave(); }};
  Duration settling_{};
  std::minstd_rand random_{std::random_device{}()};
  Timer settle_{loop_, [this] {
                  if (is_leaving_) return;
                  worker_.run([host = host_] { return host->settle(); },
                              [this](bool is_settled) {
                                if (!is_settled) settle_after(2 * settling_);
                              });
                }};
  Timer tick_{loop_, [this] { apply(false); }};
  AddressWatch addresses_{loop_, [this] {
                            if (plan_) apply(false);
                          }};
};

void NetworkDaemon::accept(UniqueFd socket) {
  const auto client = clients_.insert(clients_.end(), std::make_shared<std::optional<Channel>>());
  const auto on_message = [this, client](const std::string& message) {
    if (NetworkRequest request; from_wire(message, request)) serve(*client, std::move(request));
  };
  (*client)->emplace(loop_, std::move(socket), on_message, [this, client] { clients_.erase(client); });
}

void NetworkDaemon::serve(const Client& client, NetworkRequest request) {
  if (request.remove) return leave();
  if (request.connect) {
    const auto connected = connect(*request.connect, (*client)->take_descriptors());
    return (*client)->send(to_wire(NetworkReport{.problem = connected ? "" : connected.error().message}));
  }
  if (!request.plan || is_leaving_) return;
  // After an upgrade the new agent starts the new program, which takes over what this one has made.
  if (agent_.lock() != client && plan_ && !path_exists(own_executable())) return loop_.stop();
  agent_ = client;
  names_.set_zone(Zone{*request.plan});
  request.plan->records.clear();
  plan_ = std::make_shared<const NetworkPlan>(with_name_forwards(std::move(*request.plan)));
  if (request.isolations) has_policies_ = !request.isolations->list.empty();
  // Without waiting for `nft`, since the node may be about to go down.
  health_.serve(plan_->health_checks, last_report_.has_bridge);
  guard_rules();
  apply(true, std::move(request.isolations));
}

// On the loop, so that no pod waits for `nft`.
Result<void> NetworkDaemon::connect(Ipv4 address, std::vector<UniqueFd> descriptors) const {
  if (!plan_ || is_leaving_ || descriptors.size() != 2 || !plan_->topology.range.contains(address))
    return Error{"the node's network is not up"};
  // On a node that the others cannot reach, the pod would be ready and yet lose its share of its Service's requests.
  if (auto own = last_report_.problem.empty() ? Result<void>{} : check_node_address(plan_->topology); !own) return own;
  return connect_pod(slot_, gateway_of(plan_->topology.range), address, descriptors[0].get(),
                     Links{Netlink{std::move(descriptors[1])}});
}

void NetworkDaemon::apply(bool is_answer, std::optional<Isolations> isolations) {
  if (is_leaving_) return;
  const auto done = [this, is_answer, agent = agent_, plan = plan_](HostNetwork::Applied applied) {
    NetworkReport& report = applied.report;
    if (applied.must_settle) settle_after(kFirstSettling);
    const auto listening = report.has_bridge ? names_.listen(gateway_of(plan->topology.range)) : Result<void>{};
    report.serves_names = report.has_bridge && listening;
    if (!listening && report.problem.empty()) report.problem = listening.error().message;
    std::ranges::move(health_.serve(plan_->health_checks, report.has_bridge), std::back_inserter(report.taken_ports));
    const bool has_changed = std::exchange(last_report_, report) != report;
    report.is_answer = is_answer;
    if (const Client client = agent.lock(); client && (is_answer || has_changed)) (*client)->send(to_wire(report));
  };
  if (!is_answer || last_report_ == NetworkReport{}) tick_.set(monotonic_now() + kTick);
  worker_.run(
      [host = host_, plan = plan_, isolations = std::move(isolations), is_answer] {
        if (isolations) host->isolate(*isolations);
        return host->apply(*plan, !is_answer);
      },
      done);
}

// Without the rules no pod is isolated. So while there are policies, `nft flush ruleset` is not left to the next tick.
void NetworkDaemon::guard_rules() {
  if (!has_policies_) {
    ruleset_watch_.reset();
    return ruleset_changes_.reset();
  }
  if (!ruleset_changes_) ruleset_changes_ = watch_ruleset();
  if (ruleset_watch_ || !ruleset_changes_) return;
  ruleset_watch_.emplace(loop_, ruleset_changes_.get(), POLLIN, [this] {
    while (::recv(ruleset_changes_.get(), nullptr, 0, 0) >= 0 || errno == ENOBUFS) continue;
    if (!has_table(NFPROTO_IPV4, slot_.table()) || !has_table(NFPROTO_BRIDGE, slot_.table())) apply(false);
  });
}

// The chance keeps two nodes from repeating their handshakes together.
void NetworkDaemon::settle_after(Duration delay) {
  settling_ = delay;
  const Duration extra{std::uniform_int_distribution<Duration::rep>{0, delay.count()}(random_)};
  if (delay <= kLastSettling) settle_.set(monotonic_now() + delay + extra);
}

void NetworkDaemon::leave() {
  is_leaving_ = true;
  health_.serve({}, false);
  worker_.run([host = host_] { return host->remove(); },
              [this](const Result<void>& removed) {
                if (removed) ::unlink(slot_file_.c_str());
                loop_.stop();
              });
}

int run(const std::vector<std::string>& arguments) {
  if (arguments.size() != 1 || !is_listening(kNetworkListenerFd)) {
    std::fputs("podkeeper-network is started by the podkeeper agent; see podkeeper --help\n", stderr);
    return 2;
  }
  std::signal(SIGPIPE, SIG_IGN);
  // The file says that there may be something to take over or to remove, and under which names.
  const Path slot_file = arguments.front();
  const std::int64_t last = parse_integer(read_file(slot_file).value_or("")).value_or(0);
  for (int step = 0; step < kSlots; ++step) {
    const Slot slot{static_cast<int>((static_cast<std::uint64_t>(last) + step) % kSlots)};
    UniqueFd lock = lock_slot(slot);
    if (!lock) continue;
    if (step > 0 || !path_exists(slot_file)) std::ignore = write_durably(slot_file, std::to_string(slot.number));
    NetworkDaemon daemon{slot, slot_file};
    daemon.run();
    // Before the agent sees the connection end, and starts the next.
    lock.reset();
    // Threads may still be waiting for a name server.
    ::_exit(0);
  }
  return 1;
}

}  // namespace
}  // namespace podkeeper::runtime

int main(int argc, char** argv) { return podkeeper::runtime::run({argv + 1, argv + argc}); }
