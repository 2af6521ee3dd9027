#include "agent/runners/http_hook.h"

#include <csignal>

#include "agent/pod/pod_spec.h"

namespace podkeeper::agent {
namespace {

Result<api::Response> fetch(const api::ProbeRequest& request) {
  EventLoop loop;
  Result<api::Response> result = Error{};
  const api::HttpProbe get{loop, request, [&](const Result<api::Response>& response) {
                             result = response;
                             loop.stop();
                           }};
  loop.run();
  return result;
}

}  // namespace

Result<api::Address> handler_address(JsonView container, JsonView handler, const std::string& pod_address) {
  const auto port = port_number(container, handler["port"]);
  if (!port) return port.error();
  const bool tls = handler["scheme"].text() == "HTTPS";
  if (!handler["host"].text().empty()) return api::Address{handler["host"].string(), *port, tls};
  // A program of the host may well listen on loopback alone, and one written for Kubernetes on its pod's address alone.
  api::Address address{"127.0.0.1", *port, tls};
  if (pod_address != address.host && manifests::ip_address_problem(pod_address).empty())
    address.ips = {address.host, pod_address};
  return address;
}

Result<api::ProbeRequest> http_request_for(JsonView http_get, api::Address address, const char* user_agent) {
  api::ProbeRequest request{std::move(address), http_get["path"].string()};
  for (const JsonView header : http_get["httpHeaders"].items()) {
    const auto& [name, value] = request.headers.emplace_back(header["name"].text(), header["value"].text());
    if (value.find_first_of(std::string_view{"\r\n\0", 3}) != std::string::npos)
      return Error{"the value of the header " + name + " holds a line break", ErrorKind::kInvalid};
  }
  // A usual header can be replaced, and an empty value removes it.
  for (const auto& [name, value] : {std::pair{"User-Agent", user_agent}, std::pair{"Accept", "*/*"}}) {
    const auto named = [lower = lower_case(name)](const auto& header) { return lower_case(header.first) == lower; };
    if (std::ranges::none_of(request.headers, named)) request.headers.emplace_back(name, value);
    std::erase_if(request.headers, [&](const auto& header) { return named(header) && header.second.empty(); });
  }
  return request;
}

Result<api::Response> run_http_hook(JsonView hook) {
  auto address = handler_address(hook, hook["httpGet"], hook["podIP"].string());
  if (!address) return address.error();
  auto request = http_request_for(hook["httpGet"], std::move(*address), "kube-lifecycle/1.34");
  if (!request) return request.error();
  std::signal(SIGPIPE, SIG_IGN);
  auto response = fetch(*request);
  if (response || !response.error().is(ErrorKind::kNotTls)) return response;
  // The kubelet once sent every hook in plain HTTP, and still falls back to it.
  request->address.tls = false;
  std::erase_if(request->headers, [](const auto& header) { return lower_case(header.first) == "authorization"; });
  return fetch(*request);
}

}  // namespace podkeeper::agent
