#include "coordinator/store/etcd_check.h"

#include "coordinator/store/election.h"

namespace podkeeper::coordinator {
namespace {

constexpr Duration kPauseBetweenChecks = 250ms;

}  // namespace

void EtcdCheck::start() {
  if (unanswered_ > 0 || monotonic_now() < next_) return;
  clients_.clear();
  unanswered_ = members_.endpoints.size();
  for (const api::Endpoint& endpoint : members_.endpoints) {
    const auto on_answer = [this, name = endpoint.name()](const Result<api::Response>& response) {
      if (!response || response->status != 200) failing_.push_back(name);
      if (--unanswered_ > 0) return;
      next_ = monotonic_now() + kPauseBetweenChecks;
      std::ranges::sort(failing_);
      on_found_({wall_now(), members_.endpoints.size(), std::exchange(failing_, {})});
    };
    clients_.emplace_back(loop_, endpoint)
        .send(api::json_request("POST", "/v3/kv/range", etcd::range(kLeaderKey)), Etcd::kMemberTimeout, on_answer);
  }
}

}  // namespace podkeeper::coordinator
