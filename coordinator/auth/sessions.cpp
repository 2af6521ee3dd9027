#include "coordinator/auth/sessions.h"

#include <sys/socket.h>

namespace podkeeper::coordinator {
namespace {

bool may_take_a_right(const Change& change, const Cluster& cluster) {
  const StoredObject& object = change.object();
  return !change.after || object.is_deleting() || object.kind.group() == kRbacGroup || object.key == authority_key() ||
         &object == cluster.find_namespace(object.key.name);
}

}  // namespace

void Sessions::follow(const Access& access, const api::Request& request, const api::Exchange& exchange) {
  if (access.sender.role != User::Role::kMember) return;
  requests_.erase(exchange.socket());
  if (access.info.verb != "watch" && access.info.subresource != "log" && !access.info.enters_pod()) return;
  std::erase_if(requests_, [](const auto& session) { return session.first.expired(); });
  requests_[exchange.socket()] = {.method = request.method,
                                  .path = request.path,
                                  .query = request.query,
                                  .headers = request.headers,
                                  .peer = request.peer};
  check_again_by(access.sender.expires);
}

void Sessions::notice(const std::vector<Change>& changes) {
  const auto matters = [this](const Change& change) { return may_take_a_right(change, cluster_); };
  if (!requests_.empty() && std::ranges::any_of(changes, matters)) check_all();
}

void Sessions::check_all() {
  first_expiry_ = WallTime::max();
  expiry_.set(std::nullopt);
  std::erase_if(requests_, [this](const auto& session) {
    const auto socket = session.first.lock();
    if (!socket) return true;
    const Access access = check_access(session.second, authority_, &cluster_, wall_now());
    if (access.verdict) check_again_by(access.sender.expires);
    // Whatever holds the connection by now then sees it end, as if the client had gone.
    if (!access.verdict) ::shutdown(socket->get(), SHUT_RDWR);
    return !access.verdict;
  });
}

void Sessions::check_again_by(WallTime expires) {
  if (expires >= first_expiry_) return;
  first_expiry_ = expires;
  expiry_.set(monotonic_now() + std::clamp<Duration>(expires - wall_now(), 0s, kLongestPeriod) + 10ms);
}

}  // namespace podkeeper::coordinator
