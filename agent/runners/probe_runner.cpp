#include "agent/runners/probe_runner.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include "agent/requests/environment.h"
#include "agent/runners/http_hook.h"
#include "api/http/grpc_health.h"
#include "runtime/client/exec_call.h"

namespace podkeeper::agent {
namespace {

using Verdict = ProbeResult::Verdict;

// If the agent itself is out of descriptors, memory or ports, the probe could not run, and does not count as failed.
ProbeResult network_failure(const Error& error) {
  constexpr std::array kOurOwn{EMFILE, ENFILE, ENOMEM, ENOBUFS, EADDRNOTAVAIL, ECANCELED, EINVAL};
  return {std::ranges::count(kOurOwn, error.errno_value()) > 0 ? Verdict::kCannotRun : Verdict::kFailed, error.message};
}

ProbeResult judge_response(const Result<api::Response>& response) {
  if (!response) return network_failure(response.error());
  if (response->status < 200 || response->status >= 400)
    return {Verdict::kFailed, "HTTP probe failed with statuscode: " + std::to_string(response->status)};
  return {Verdict::kPassed, response->is_redirect() ? "a redirect to another host is not followed, and passes" : ""};
}

ProbeResult judge_command(const runtime::ExecResult& result) {
  if (!result.error.empty()) return {Verdict::kCannotRun, result.error};
  if (!result.exit_code) return {Verdict::kTooLate, ""};
  if (result.exit_code == 0) return {};
  return {Verdict::kFailed,
          trim(result.output).empty() ? "exited with code " + std::to_string(*result.exit_code) : result.output};
}

// Within a host the kernel finishes the handshake within connect(), so the usual case needs no timer and no turn of
// the loop, which cost as much again. Any other outcome is left to the full attempt.
bool passes_at_once(JsonView container, JsonView tcp_socket, Ipv4 host) {
  const int port = tcp_socket && !tcp_socket["host"] ? port_number(container, tcp_socket["port"]).value_or(0) : 0;
  if (port == 0) return false;
  const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(host.bits)}};
  const UniqueFd socket{::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return true;
  pollfd entry{socket.get(), POLLOUT, 0};
  return errno == EINPROGRESS && ::poll(&entry, 1, 0) == 1 && entry.revents == POLLOUT;
}

}  // namespace

// Destruction abandons whatever it has under way.
struct ProbeRunner::Attempt {
  Result<void> start_command(EventLoop& loop, const Path& shim_socket, JsonView container, JsonView exec) {
    auto argv = expand_words(exec["command"], literal_variables(container));
    if (!argv) return argv.error();
    const runtime::ExecRequest request{container["name"].string(), std::move(*argv)};
    auto started = runtime::ExecCall::start(
        loop, shim_socket, request, {}, [this](const runtime::ExecResult& result) { finish(judge_command(result)); });
    if (!started) return started.error();
    command = std::move(*started);
    return {};
  }

  Result<void> start_connection(EventLoop& loop, JsonView container, JsonView probe, const Pod& pod,
                                const NodeFacts& node) {
    const JsonView http_get = probe["httpGet"];
    const JsonView handler = http_get ? http_get : probe[probe["grpc"] ? "grpc" : "tcpSocket"];
    auto address = handler_address(container, handler, node.address);
    if (!address) return address.error();
    // The agent's loopback is not the pod's.
    if (pod.spec.has_own_address && handler["host"].text().empty())
      *address = {pod.record().address, address->port, address->tls};
    const auto judge = [this](const auto& done) { finish(done ? ProbeResult{} : network_failure(done.error())); };
    if (http_get) {
      auto request = http_request_for(http_get, std::move(*address), "kube-probe/1.34");
      if (!request) return request.error();
      http.emplace(loop, std::move(*request),
                   [this](const Result<api::Response>& response) { finish(judge_response(response)); });
    } else if (probe["grpc"]) {
      grpc = std::make_unique<api::GrpcHealthCheck>(loop, *address, handler["service"].string(), judge);
    } else {
      tcp.emplace(loop, *address, judge);
    }
    return {};
  }

  // The callback destroys this object.
  void finish(const ProbeResult& result) { std::exchange(on_result, nullptr)(result); }

  Done on_result;
  std::optional<Timer> timeout;
  std::unique_ptr<runtime::ExecCall> command;
  std::optional<api::HttpProbe> http;
  std::unique_ptr<api::GrpcHealthCheck> grpc;
  std::optional<api::Dialer> tcp;
};

ProbeRunner::ProbeRunner(EventLoop& loop) : loop_{loop} {}

ProbeRunner::~ProbeRunner() = default;

void ProbeRunner::run(const Pod& pod, const RunProbe& probe, const NodeFacts& node, Done done) {
  const JsonView container = pod.container_document(probe.container);
  const JsonView written = container[kProbeFields[probe.kind]];
  if (passes_at_once(container, written["tcpSocket"], pod.live.endpoint.address.value_or(kLoopback))) return done({});
  const Duration timeout = clamped_seconds(written["timeoutSeconds"].integer().value_or(1));

  const auto attempt = attempts_.emplace(attempts_.end());
  attempt->on_result = [this, attempt, done = std::move(done)](const ProbeResult& result) {
    attempts_.erase(attempt);
    done(result);
  };
  attempt->timeout.emplace(loop_, [attempt, timeout] {
    attempt->finish({Verdict::kFailed, "timed out after " + format_duration(timeout)});
  });
  attempt->timeout->set(monotonic_now() + timeout);
  const auto started =
      written["exec"] ? attempt->start_command(loop_, node.state.shim_socket(pod.uid()), container, written["exec"])
                      : attempt->start_connection(loop_, container, written, pod, node);
  if (!started) attempt->finish({Verdict::kCannotRun, started.error().message});
}

}  // namespace podkeeper::agent
