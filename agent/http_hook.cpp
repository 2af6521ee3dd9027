#include "agent/http_hook.h"

#include "base/text.h"

namespace podkeeper::agent {
namespace {

api::HttpRequest request_for(JsonView http_get, int port) {
  api::HttpRequest request{{http_get["host"].text().empty() ? "127.0.0.1" : http_get["host"].string(), port,
                            http_get["scheme"].text() == "HTTPS"},
                           http_get["path"].string()};
  for (const JsonView header : http_get["httpHeaders"].items())
    request.headers.emplace_back(header["name"].text(), header["value"].text());
  // A usual header can be replaced, and an empty value removes it.
  for (const auto& [name, value] : {std::pair{"User-Agent", "kube-lifecycle/1.34"}, std::pair{"Accept", "*/*"}}) {
    const auto named = [lower = lower_case(name)](const auto& header) { return lower_case(header.first) == lower; };
    if (std::ranges::none_of(request.headers, named)) request.headers.emplace_back(name, value);
    std::erase_if(request.headers, [&](const auto& header) { return named(header) && header.second.empty(); });
  }
  return request;
}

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

Result<api::HttpResponse> run_http_hook(JsonView http_get) {
  const auto port = http_get["port"].integer();
  if (!port) return Error{"the container has no port named " + quote(http_get["port"].text())};
  api::HttpRequest request = request_for(http_get, static_cast<int>(*port));
  auto response = fetch(request);
  if (response || response.error().code != EPROTO) return response;
  // The kubelet once sent every hook in plain HTTP, and still falls back to it.
  request.address.tls = false;
  std::erase_if(request.headers, [](const auto& header) { return lower_case(header.first) == "authorization"; });
  return fetch(request);
}

}  // namespace podkeeper::agent
