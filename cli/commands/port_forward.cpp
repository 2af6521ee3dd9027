#include <poll.h>

#include <csignal>
#include <list>
#include <span>

#include "api/http/stream_protocols.h"
#include "api/kube/paths.h"
#include "base/loop/acceptor.h"
#include "base/os/host.h"
#include "cli/clients/coordinator_client.h"
#include "cli/clients/exec_streams.h"
#include "cli/clients/pod_query.h"
#include "cli/clients/spdy_forwarder.h"
#include "cli/commands/commands.h"

namespace podkeeper::cli {
namespace {

struct PortMapping {
  int local = 0;  // 0 for any that is free.
  int remote = 0;
};

struct LocalPort {
  UniqueFd listener;
  api::Address address;
  int remote;
};

// The Service that the first operand names; null if it names something else.
Result<json::value> named_service(const Arguments& arguments) {
  const std::string& operand = arguments.operands.front();
  if (operand.find('/') == std::string::npos) return json::value{};
  const auto selections = parse_selections({.operands = {operand}});
  if (!selections) return selections.error();
  if (!selections->back().kind->routes_to_pods) return json::value{};
  const auto objects = CoordinatorClient{arguments.state}.fetch(selections->back(), arguments);
  if (!objects) return objects.error();
  return objects->front();
}

bool is_tcp_port(JsonView port) { return !port["protocol"] || port["protocol"].text() == "TCP"; }

Result<int> container_port(JsonView pod, std::string_view port) {
  if (const auto number = api::parse_port_number(port)) return *number;
  for (const JsonView container : manifests::containers_of(pod)) {
    const JsonView named = container["ports"].item_with("name", port);
    if (named && is_tcp_port(named)) return static_cast<int>(named["containerPort"].integer().value_or(0));
  }
  return Error{quote(port) + " is neither a number from 1 to 65535 nor the name of a TCP port of the pod"};
}

Result<PortMapping> port_behind(JsonView service, JsonView pod, std::string_view port) {
  for (const JsonView each : service["spec"]["ports"].items()) {
    const int number = static_cast<int>(each["port"].integer().value_or(0));
    if (!is_tcp_port(each) || (each["name"].text() != port && std::to_string(number) != port)) continue;
    const JsonView target = each["targetPort"];
    const auto remote = container_port(
        pod, target.text().empty() ? std::to_string(target.integer().value_or(number)) : target.string());
    if (!remote) return remote.error();
    return PortMapping{number, *remote};
  }
  return Error{"the Service has no TCP port " + quote(port)};
}

Result<PortMapping> parse_port_mapping(std::string_view operand, JsonView pod, JsonView service) {
  const auto parts = split(operand, ':');
  if (parts.size() > 2 || parts.back().empty()) return Error{quote(operand) + " is not [LOCAL:]REMOTE"};
  Result<PortMapping> mapping = Error{};
  if (service["spec"]) {
    mapping = port_behind(service, pod, parts.back());
  } else {
    const auto remote = container_port(pod, parts.back());
    mapping = remote ? Result<PortMapping>{{*remote, *remote}} : remote.error();
  }
  if (!mapping || parts.size() == 1) return mapping;
  const auto local = parts.front().empty() || parts.front() == "0" ? 0 : api::parse_port_number(parts.front());
  if (!local) return Error{"the local port " + quote(parts.front()) + " is not a number from 0 to 65535"};
  return PortMapping{*local, mapping->remote};
}

Result<void> listen_for(PortMapping mapping, std::string_view addresses, std::vector<LocalPort>& ports) {
  const auto listen_on = [&](std::string_view host) -> Result<void> {
    auto listener = api::listen_tcp({std::string{host}, mapping.local});
    if (!listener) return listener.error();
    mapping.local = api::local_port(listener->get());
    ports.push_back({std::move(*listener), {std::string{host}, mapping.local}, mapping.remote});
    return {};
  };
  for (const std::string_view host : split(addresses.empty() ? "localhost" : addresses, ',')) {
    if (auto listening = listen_on(host == "localhost" ? "127.0.0.1" : host); !listening) return listening;
    // The machine may have no IPv6. But a client of "localhost" must not reach another program there.
    if (auto also = host == "localhost" ? listen_on("::1") : Result<void>{}; !also && also.error().is_errno(EADDRINUSE))
      return also;
  }
  return {};
}

Result<std::vector<LocalPort>> open_local_ports(const Arguments& arguments, JsonView pod) {
  const auto service = named_service(arguments);
  if (!service) return service.error();
  std::vector<LocalPort> ports;
  for (const std::string& operand : std::span{arguments.operands}.subspan(1)) {
    const auto mapping = parse_port_mapping(operand, pod, *service);
    if (const auto listening = mapping ? listen_for(*mapping, arguments.address, ports) : mapping.error(); !listening)
      return listening.error();
  }
  return ports;
}

// Returns once the link has closed. Only a signal ends a port-forward on purpose.
Error forward_over(EventLoop& loop, std::unique_ptr<api::Connection> link, std::vector<LocalPort> ports) {
  SpdyForwarder forwarder{loop,
                          SpdyForwarder::Side::kClient,
                          std::move(link),
                          {[&] { loop.stop(); }, [](std::string_view problem) { print_failure(printable(problem)); }}};
  std::list<Acceptor> acceptors;
  for (LocalPort& port : ports) {
    acceptors.emplace_back(loop, std::move(port.listener), [&, remote = port.remote](UniqueFd socket) {
      forwarder.forward(std::move(socket), remote);
    });
    print("Forwarding from " + port.address.authority() + " -> " + std::to_string(port.remote) + "\n");
  }
  flush_output();
  loop.run();
  return {"the pod has ended, or the connection to its node was lost"};
}

// Both ends run in this process. The listeners stay in the user's network when it enters the pod's.
Error forward_within_node(const agent::PodListing& pod, const agent::StateDir& state, std::vector<LocalPort> ports) {
  const auto lifeline = enter_network_of(pod, state);
  auto ends = lifeline ? make_socket_pair() : lifeline.error();
  if (!ends) return ends.error();
  EventLoop loop;
  std::optional<SpdyForwarder> pods_end;
  pods_end.emplace(loop, SpdyForwarder::Side::kPod, std::make_unique<api::Connection>(loop, std::move(ends->front())),
                   SpdyForwarder::Handlers{[&] { loop.post([&] { pods_end.reset(); }); }});
  std::optional<FdWatch> shim_exit;
  shim_exit.emplace(loop, lifeline->get(), POLLIN, [&] {
    shim_exit.reset();
    if (pods_end) pods_end->wind_down();
  });
  return forward_over(loop, std::make_unique<api::Connection>(loop, std::move(ends->back())), std::move(ports));
}

}  // namespace

Outcome port_forward(const Arguments& arguments) {
  if (arguments.operands.size() < 2) return Error{"give a port, as in `podkeeper port-forward web 8080:80`"};
  const auto reply = with_cluster_pods(live_or_recorded_pods(arguments.state), arguments, Detail::kAsOnNode);
  const auto pod = reply ? find_pod(reply->pods, arguments) : reply.error();
  if (!pod) return pod.error();
  auto ports = open_local_ports(arguments, pod->document);
  if (!ports) return ports.error();
  raise_descriptor_limit();
  std::signal(SIGPIPE, SIG_IGN);
  if (!pod->containers.empty()) return forward_within_node(*pod, arguments.state, std::move(*ports));

  CoordinatorClient coordinator{arguments.state};
  auto link = coordinator.upgrade(
      {.method = "POST",
       .path = api::object_path(manifests::ObjectKey::of(pod->document)) + "/portforward",
       .headers = {{"connection", "Upgrade"}, {"upgrade", "SPDY/3.1"}, {"x-stream-protocol-version", api::kBareSpdy}}});
  if (!link) return link.error();
  return forward_over(coordinator.loop(), std::move(*link), std::move(*ports));
}

}  // namespace podkeeper::cli
