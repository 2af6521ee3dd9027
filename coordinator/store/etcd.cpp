#include "coordinator/store/etcd.h"

#include "base/base64.h"

namespace podkeeper::coordinator {
namespace {

constexpr Duration kEndpointRetryDelay = 30ms;
constexpr std::size_t kLargestCertificateFile = 1U << 20U;

api::Request gateway_request(std::string_view method, const json::value& body) {
  api::Request request = api::json_request("POST", "/v3/" + std::string{method}, body);
  // With this header, a member that has no quorum says so at once.
  request.headers.emplace("Grpc-Metadata-Hasleader", "true");
  return request;
}

// An error has the HTTP status that it stands for. A streaming method wraps its result, and may fail after a 200.
Result<json::value> reply_in(const Result<api::Response>& response) {
  if (!response) {
    const Error& error = response.error();
    const bool timed_out = error.is(ErrorKind::kTimedOut) || error.is_errno(ETIMEDOUT);
    return timed_out ? http_error(error.message, 504) : Error{error.message};
  }
  const auto document = parse_json(response->body);
  if (!document || !document->is_object())
    return Error{"its reply is not that of etcd 3.4 or later: " + quote(trim(response->body))};
  const JsonView reply = *document;
  if (const JsonView error = reply["error"]; error.value().is_object())
    return http_error(error["message"].string(), 503);
  if (response->status != 200) return http_error(reply["message"].string(), response->status);
  const JsonView result = reply["result"] ? reply["result"] : reply;
  if (!result["header"]) return Error{"its reply is not that of etcd 3.4 or later: " + quote(trim(response->body))};
  return result.value();
}

}  // namespace

Result<EtcdMembers> EtcdMembers::of(const api::EtcdSettings& settings) {
  std::string authority;
  api::Credentials own;
  for (const auto& [path, text] :
       {std::pair{settings.authority_file, &authority}, std::pair{settings.certificate_file, &own.certificate},
        std::pair{settings.key_file, &own.key}}) {
    auto read = path.empty() ? std::string{} : read_file(path, kLargestCertificateFile);
    if (!read) return read.error();
    if (!path.empty() && read->find("-----BEGIN") == std::string::npos)
      return Error{path.native() + " is not in the PEM format"};
    *text = std::move(*read);
  }
  EtcdMembers members;
  for (const api::Address& address : settings.members) {
    api::Endpoint& endpoint = members.endpoints.emplace_back(api::Endpoint{.address = address});
    if (!address.tls) continue;
    auto tls = api::TlsContext::for_host(address.host, authority, own);
    if (!tls) return Error{"the settings etcdCAFile, etcdCertFile and etcdKeyFile: " + tls.error().message};
    endpoint.tls = std::move(*tls);
  }
  return members;
}

api::Endpoint Etcd::endpoint_at(std::size_t current) const {
  api::Endpoint endpoint = members_.endpoints.at(current % members_.endpoints.size());
  endpoint.attempt = current / members_.endpoints.size();
  return endpoint;
}

void Etcd::call(std::string_view method, const json::value& body, Done done, Duration member_timeout) {
  request_ = gateway_request(method, body);
  done_ = std::move(done);
  member_timeout_ = member_timeout;
  deadline_ = monotonic_now() + 3 * member_timeout;
  refusals_ = rejections_ = 0;
  attempt();
}

void Etcd::attempt() {
  retry_.set(std::nullopt);
  const std::size_t current = *members_.current;
  if (std::exchange(client_member_, current) != current || !client_) client_.emplace(loop_, endpoint_at(current));
  client_->send(request_, member_timeout_, [this](const Result<api::Response>& response) { take(response); });
}

void Etcd::take(const Result<api::Response>& response) {
  const auto reply = reply_in(response);
  if (reply) return std::exchange(done_, nullptr)(reply);
  const int status = reply.error().http_status();
  const std::string message = "etcd at " + endpoint_at(client_member_).name() + ": " + reply.error().message;
  std::size_t failed_member = client_member_;
  members_.current->compare_exchange_strong(failed_member, client_member_ + 1);
  // The gateway has 408 for a call that ran out of time. Any other such answer may be the member's own, or a proxy's.
  const bool is_rejection = status / 100 == 4 && status != 408;
  rejections_ = is_rejection ? rejections_ + 1 : 0;
  if (rejections_ == members_.endpoints.size()) return std::exchange(done_, nullptr)(http_error(message, status));
  refusals_ = status == 0 || is_rejection ? refusals_ + 1 : 0;
  // It takes one more failure than there are members, since a connection that was kept may have been closed long ago.
  if (refusals_ > members_.endpoints.size() || monotonic_now() >= deadline_)
    return std::exchange(done_, nullptr)(Error{message, ErrorKind::kUnreachable});
  retry_.set(monotonic_now() + kEndpointRetryDelay);
}

void Etcd::watch(const json::value& request, std::function<void(JsonView)> on_result) {
  watcher_member_ = *members_.current;
  const auto on_line = [on_result = std::move(on_result)](JsonView line) { on_result(line["result"]); };
  watcher_.emplace(loop_, endpoint_at(watcher_member_))
      .send(
          gateway_request("watch", {{"create_request", request}}), kMemberTimeout,
          [this](const Result<api::Response>&) { stop_watching(); }, api::by_document(on_line));
}

Result<json::value> BlockingEtcd::call(std::string_view method, const json::value& body, Duration member_timeout) {
  Result<json::value> outcome = Error{};
  const auto done = [&](const Result<json::value>& reply) {
    outcome = reply;
    loop_.stop();
  };
  etcd_.call(method, body, done, member_timeout);
  loop_.run();
  return outcome;
}

json::value etcd::range(std::string_view key, std::string_view end) {
  return {{"key", encode_base64(key)}, {"range_end", encode_base64(end)}};
}

json::value etcd::put(std::string_view key, std::string_view value, std::int64_t lease) {
  return {{"key", encode_base64(key)}, {"value", encode_base64(value)}, {"lease", std::to_string(lease)}};
}

json::value etcd::was_last_written_at(std::string_view key, std::int64_t revision) {
  return {{"key", encode_base64(key)}, {"target", "MOD"}, {"mod_revision", std::to_string(revision)}};
}

}  // namespace podkeeper::coordinator
