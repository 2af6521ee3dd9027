#include "api/http/http_probe.h"

#include "api/net/url.h"

namespace podkeeper::api {

constexpr std::size_t kLongestProbeBody = 10U << 10U;
constexpr int kMostRedirects = 10;

void HttpProbe::send() {
  const auto& [address, target, headers] = request_;
  std::string text = (target.starts_with('/') ? "GET " : "GET /") + escape_target(target) + " HTTP/1.1\r\n";
  if (std::ranges::none_of(headers, [](const auto& header) { return lower_case(header.first) == "host"; }))
    text += "Host: " + address.authority() + "\r\n";
  for (const auto& [name, value] : headers) text.append(name).append(": ").append(value).append("\r\n");
  const auto tls = address.tls ? std::optional{TlsContext::unverified(address.host)} : std::nullopt;
  client_.emplace(loop_, Endpoint{.address = address, .tls = tls})
      .send_raw(text + "Connection: close\r\n\r\n", kLongestProbeBody, std::bind_front(&HttpProbe::receive, this));
}

void HttpProbe::receive(const Result<Response>& response) {
  const bool is_followed = response && response->is_redirect() && follow(response->location);
  if (is_followed && ++redirects_ < kMostRedirects) return send();
  // The callback may destroy this object.
  const HttpClient::Done done = std::move(done_);
  if (is_followed) return done(Error{"stopped after 10 redirects"});
  const bool is_closed = !response && response.error().is(ErrorKind::kClosed);
  done(is_closed ? Error{"the connection was closed without a reply"} : response);
}

// Points the request at the location, unless that is on another host.
bool HttpProbe::follow(const std::string& location) {
  const auto url = parse_url(location);
  Address& address = request_.address;
  if (!url || (!url->host.empty() && lower_case(url->host) != lower_case(address.host))) return false;
  if (url->host.empty()) {
    const std::string path = request_.target.substr(0, request_.target.find('?'));
    request_.target = (location.starts_with('/') ? "" : path.substr(0, path.rfind('/') + 1)) + location;
    return true;
  }
  if (!url->scheme.empty()) address.tls = url->scheme == "https";
  address.port = url->port > 0 ? *url->port : (address.tls ? 443 : 80);
  request_.target = url->target;
  return true;
}

}  // namespace podkeeper::api
