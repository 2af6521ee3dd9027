#include "agent/node/launch_queue.h"

#include <algorithm>

namespace podkeeper::agent {
namespace {

constexpr std::size_t kMostAtOnce = 16;
// A program on a dead network mount must not keep the whole node from starting.
constexpr Duration kLaunchTimeout = 5s;

}  // namespace

void LaunchQueue::request(const std::string& uid, std::int64_t priority) {
  if (const auto known = places_.find(uid); known != places_.end() && std::get<0>(known->second) == -priority) return;
  remove(uid);
  waiting_.insert(places_[uid] = {-priority, ++arrivals_, uid});
}

void LaunchQueue::remove(const std::string& uid) {
  launching_.erase(uid);
  if (const auto place = places_.extract(uid)) waiting_.erase(place.mapped());
}

std::vector<std::string> LaunchQueue::admit(Instant now) {
  std::erase_if(launching_, [&](const auto& entry) { return entry.second.deadline <= now; });
  std::vector<std::string> admitted;
  while (!waiting_.empty() && launching_.size() < kMostAtOnce) {
    const auto [rank, arrival, uid] = *waiting_.begin();
    const std::int64_t priority = -rank;
    if (std::ranges::any_of(launching_, [&](const auto& entry) { return entry.second.priority > priority; })) break;
    remove(uid);
    launching_[uid] = {priority, now + kLaunchTimeout};
    admitted.push_back(uid);
  }
  return admitted;
}

std::optional<Instant> LaunchQueue::next_wake() const {
  std::optional<Instant> wake;
  if (waiting_.empty()) return wake;
  for (const auto& [uid, launch] : launching_) keep_earliest(wake, launch.deadline);
  return wake;
}

}  // namespace podkeeper::agent
