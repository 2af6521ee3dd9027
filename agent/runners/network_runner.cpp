#include "agent/runners/network_runner.h"

#include "agent/node/network_plan.h"
#include "agent/runners/programs.h"
#include "base/os/log.h"
#include "base/os/unix_socket.h"
#include "runtime/process/child_process.h"
#include "runtime/protocol/wire.h"

namespace podkeeper::agent {
namespace {

// How long an unused network stays, so that it is not removed between a pod and its replacement.
constexpr Duration kLinger = 3s;
constexpr Duration kHelperTimeout = 5s;
constexpr Duration kNetworkRetryDelay = 1s;
// How long the rules that an earlier agent has left wait for this one to read its directory.
constexpr Duration kDirectoryTimeout = 2s;

}  // namespace

NetworkRunner::NetworkRunner(EventLoop& loop, Node& node, int cgroup, Callback on_change)
    : loop_{loop},
      node_{node},
      cgroup_{cgroup},
      on_change_{std::move(on_change)},
      may_exist_{path_exists(node.facts().state.network_slot())},
      awaits_directory_until_{may_exist_ && !node.facts().has_joined ? monotonic_now() + kDirectoryTimeout
                                                                     : Instant{}} {}

void NetworkRunner::follow() {
  if (is_dismissed_) return;
  const bool lingers = may_exist_ && !node_.network().view().is_wanted;
  if (std::exchange(is_lingering_, lingers) != lingers)
    linger_.set(lingers ? std::optional{monotonic_now() + kLinger} : std::nullopt);
  if (!node_.network().view().is_wanted || is_busy_ || is_backing_off_ || is_removing_) return;
  // A plan without the directory's policies would lift those that the coordinator does not have yet.
  if (!node_.declared().is_complete() && !node_.shutdown().is_under_way() && monotonic_now() < awaits_directory_until_)
    return retry_.set(awaits_directory_until_);
  if (const auto connected = connect(); !connected) {
    is_backing_off_ = true;
    retry_.set(monotonic_now() + kNetworkRetryDelay);
    return fail(connected.error().message);
  }
  if (sent_revision_ != node_.network().revision()) send_plan();
}

Result<void> NetworkRunner::connect() {
  if (channel_) return {};
  const StateDir& state = node_.facts().state;
  auto socket = connect_unix(state.network_socket());
  if (!socket && (socket.error().is_errno(ENOENT) || socket.error().is_errno(ECONNREFUSED))) {
    const auto program = find_program("podkeeper-network");
    const auto listener = program ? listen_unix(state.network_socket()) : program.error();
    if (!listener) return listener.error();
    const runtime::SpawnOptions options{
        .argv = {*program, state.network_slot()}, .descriptors = {-1, -1, -1, listener->get()}, .cgroup = cgroup_};
    if (const auto started = runtime::start_child(loop_, options, [] {}); !started) return started.error();
    socket = connect_unix(state.network_socket());
  }
  if (!socket) return socket.error();
  may_exist_ = true;
  const auto on_message = [this](const std::string& message) {
    if (runtime::NetworkReport report; runtime::from_wire(message, report)) take(std::move(report));
  };
  channel_.emplace(loop_, std::move(*socket), on_message, [this] { on_closed(); });
  return {};
}

void NetworkRunner::send_plan() {
  sent_revision_ = node_.network().revision();
  runtime::NetworkRequest request{plan_network(node_)};
  const PolicyStore& policies = node_.network().view().policies;
  if (std::exchange(sent_policies_, policies.revision()) != policies.revision())
    request.isolations = policies.isolations();
  const std::string bytes = runtime::to_wire(request);
  if (const std::string hash = short_hash(bytes); std::exchange(sent_plan_, hash) == hash) return take(report_);
  is_busy_ = true;
  reply_timeout_.set(monotonic_now() + kHelperTimeout);
  channel_.value().send(bytes);
}

void NetworkRunner::take(runtime::NetworkReport report) {
  if (std::exchange(report.is_answer, true)) {
    is_busy_ = has_failed_ = false;
    reply_timeout_.set(std::nullopt);
  }
  if (report.problem != report_.problem)
    report.problem.empty() ? log::info("the network is in order again") : log::warn("network: " + report.problem);
  for (const runtime::ClosedFirewall& firewall : report.firewalls) {
    if (std::ranges::count(report_.firewalls, firewall) == 0) log::warn(firewall.problem() + ". " + firewall.remedy());
  }
  report_ = std::move(report);
  if (is_busy_) return;
  node_.network_applied(sent_revision_, report_);
  on_change_();
}

// The devices and rules stay when podkeeper-network fails, so no pod waits for an answer that may never come.
void NetworkRunner::fail(const std::string& problem) {
  if (std::exchange(report_.problem, problem) != problem) log::warn("network: " + problem);
  report_.is_behind = report_.has_bridge;
  node_.network_applied(node_.network().revision(), report_);
  on_change_();
}

void NetworkRunner::on_closed() {
  channel_.reset();
  sent_plan_.clear();
  sent_revision_ = sent_policies_ = -1;
  is_busy_ = false;
  reply_timeout_.set(std::nullopt);
  if (std::exchange(is_removing_, false)) {
    ::unlink(node_.facts().state.network_socket().c_str());
    may_exist_ = false;
    report_ = {};
  } else if (std::exchange(has_failed_, true)) {
    is_backing_off_ = true;
    retry_.set(monotonic_now() + kNetworkRetryDelay);
    fail("podkeeper-network keeps exiting");
  }
  on_change_();
}

void NetworkRunner::remove() {
  if (!may_exist_ || is_removing_ || !connect()) return;
  is_removing_ = true;
  channel_.value().send(runtime::to_wire(runtime::NetworkRequest{.remove = true}));
}

void NetworkRunner::dismiss() {
  if (!std::exchange(is_dismissed_, true)) remove();
}

}  // namespace podkeeper::agent
