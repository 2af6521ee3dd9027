// A client of etcd's v3 JSON gateway. There, bytes are base64 and 64-bit numbers are text.
#pragma once

#include <atomic>

#include "api/http/http_client.h"
#include "api/net/etcd_settings.h"

namespace podkeeper::coordinator {

// The members of etcd. Copies of this share their choice of which member to ask.
struct EtcdMembers {
  // Reads the certificates.
  static Result<EtcdMembers> of(const api::EtcdSettings& settings);

  std::vector<api::Endpoint> endpoints;
  std::shared_ptr<std::atomic<std::size_t>> current = std::make_shared<std::atomic<std::size_t>>();
};

// A client that makes one call, and keeps one watch, at a time.
class Etcd {
 public:
  using Done = std::function<void(const Result<json::value>&)>;

  // The timeout for each member. A healthy one answers in milliseconds, and etcd elects a leader in about this time.
  static constexpr Duration kMemberTimeout = 1s;

  Etcd(EventLoop& loop, EtcdMembers members) : loop_{loop}, members_{std::move(members)} {}

  // Tries the members in turn, for three times `member_timeout`; so the request must be safe to repeat.
  void call(std::string_view method, const json::value& body, Done done, Duration member_timeout = kMemberTimeout);

  void watch(const json::value& request, std::function<void(JsonView)> on_result);
  // A watch does not count once its member has failed a call: one that is frozen or cut off would stay silent for ever.
  bool is_watching() const { return watcher_ && watcher_member_ == *members_.current; }
  void stop_watching() { watcher_.reset(); }

 private:
  api::Endpoint endpoint_at(std::size_t current) const;
  void attempt();
  void take(const Result<api::Response>& response);

  EventLoop& loop_;
  EtcdMembers members_;
  std::optional<api::HttpClient> client_;
  std::size_t client_member_ = 0;
  std::optional<api::HttpClient> watcher_;
  std::size_t watcher_member_ = 0;
  api::Request request_;
  Done done_;
  Duration member_timeout_{};
  Instant deadline_;
  std::size_t refusals_ = 0;    // The members in a row that have failed at once, for any reason.
  std::size_t rejections_ = 0;  // The members in a row that have rejected the request.
  Timer retry_{loop_, [this] { attempt(); }};
};

// The same client, for a thread that may block.
class BlockingEtcd {
 public:
  explicit BlockingEtcd(EtcdMembers members) : etcd_{loop_, std::move(members)} {}
  Result<json::value> call(std::string_view method, const json::value& body,
                           Duration member_timeout = Etcd::kMemberTimeout);

 private:
  EventLoop loop_;
  Etcd etcd_;
};

// The parts of requests and replies.
namespace etcd {

inline std::int64_t number(JsonView field) { return parse_integer(field.text()).value_or(0); }
inline std::int64_t revision_of(JsonView reply) { return number(reply["header"]["revision"]); }

// From `key` to just before `end`; or that key alone.
json::value range(std::string_view key, std::string_view end = "");
json::value put(std::string_view key, std::string_view value, std::int64_t lease = 0);
// A key that is absent was last written at 0.
json::value was_last_written_at(std::string_view key, std::int64_t revision);

}  // namespace etcd

}  // namespace podkeeper::coordinator
