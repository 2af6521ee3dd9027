// Who has changed what, run what in a pod, or been refused. A line is Kubernetes' audit Event at the level Metadata,
// which has no body, and so nothing of a Secret.
#pragma once

#include "api/http/http_server.h"
#include "coordinator/auth/access.h"

namespace podkeeper::coordinator {

class Audit {
 public:
  using Sink = std::function<void(std::string_view line)>;

  // Stands between a request's route and its client, and writes the line when the request is answered.
  class Entry;

  // With no sink, nothing is recorded.
  explicit Audit(Sink sink) : sink_{std::move(sink)} {}

  // `serve` answers through the exchange that it is given. It returns the changes that the request has made.
  void record(const Access& access, const api::Request& request, const api::ExchangePtr& exchange,
              const std::function<std::vector<Change>(const api::ExchangePtr&)>& serve);

 private:
  // One user's refusals are limited, so that they cannot push everything else out of the log.
  struct Refusals {
    Instant paid_until;
    std::int64_t left_out = 0;
  };

  void write(json::object event, const std::string& sender);

  Sink sink_;
  std::map<std::string, Refusals> refusals_;
  // Requests may outlive the log, when the coordinator stops.
  std::shared_ptr<Audit*> self_ = std::make_shared<Audit*>(this);
};

}  // namespace podkeeper::coordinator
