#include "agent/runners/http_hook.h"

#include "agent/pod/pod_spec.h"

namespace podkeeper::agent {
namespace {

Result<api::HttpResponse> fetch(const api::HttpRequest& request) {
  EventLoop loop;
  Result<api::HttpResponse> result = Error{};
  const api::HttpGet get{loop, request, [&](const Result<api::HttpResponse>& response) {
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
  return api::Address{"127.0.0.1", *port, tls, pod_address};
}

api::HttpRequest http_request_for(JsonView http_get, api::Address address, const char* user_agent) {
  api::HttpRequest request{std::move(address), http_get["path"].string()};
  for (const JsonView header : http_get["httpHeaders"].items())
    request.headers.emplace_back(header["name"].text(), header["value"].text());
  // A usual header can be replaced, and an empty value removes it.
  for (const auto& [name, value] : {std::pair{"User-Agent", user_agent}, std::pair{"Accept", "*/*"}}) {
    const auto named = [lower = lower_case(name)](const auto& header) { return lower_case(header.first) == lower; };
    if (std::ranges::none_of(request.headers, named)) request.headers.emplace_back(name, value);
    std::erase_if(request.headers, [&](const auto& header) { return named(header) && header.second.empty(); });
  }
  return request;
}

Result<api::HttpResponse> run_http_hook(JsonView hook) {
  auto address = handler_address(hook, hook["httpGet"], hook["podIP"].string());
  if (!address) return address.error();
  api::HttpRequest request = http_request_for(hook["httpGet"], std::move(*address), "kube-lifecycle/1.34");
  auto response = fetch(request);
  if (response || !response.error().is(ErrorKind::kNotTls)) return response;
  // The kubelet once sent every hook in plain HTTP, and still falls back to it.
  request.address.tls = false;
  std::erase_if(request.headers, [](const auto& header) { return lower_case(header.first) == "authorization"; });
  return fetch(request);
}

}  // namespace podkeeper::agent
