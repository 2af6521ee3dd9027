// The part of Node that keeps a pod from running here once it may have been started elsewhere.
#include "agent/node/node.h"

namespace podkeeper::agent {
namespace {

constexpr Duration kSyncRetryDelay = 2s;

}  // namespace

std::vector<std::string> Node::ask_for_confirmation() {
  std::vector<std::string> uids;
  for (auto& [uid, pod] : pods_) {
    pod.awaits_confirmation = pod.is_movable() && !pod.gone && !pod.completed_for_good();
    if (pod.awaits_confirmation) uids.push_back(uid);
  }
  return uids;
}

void Node::confirm(const std::string& uid, Duration asked_at) {
  const auto found = pods_.find(uid);
  if (found == pods_.end() || !std::exchange(found->second.awaits_confirmation, false)) return;
  Pod& pod = touch(uid);
  if (!std::exchange(pod.is_confirmed, true)) ++pod.revision;
  if (!pod.spec.lease) return;
  pod.lease = runtime::Lease::renewed_at(asked_at, *pod.spec.lease, pod.spec.grace);
  pod.lease_is_new = true;
}

void Node::volumes_synced(const std::string& uid, const Result<void>& result, Moment now) {
  if (!pods_.contains(uid)) return;
  Pod& pod = touch(uid);
  pod.is_syncing = false;
  pod.sync_due_at = now.monotonic + (result ? 0s : kSyncRetryDelay);
  if (result) return pod.sync_trouble.clear();
  pod.has_unsynced_writes = true;
  pod.note_sync_trouble(result.error().message, now.wall);
}

bool Node::is_syncing() const {
  return std::ranges::any_of(pods_, [](const auto& entry) { return entry.second.is_syncing; });
}

}  // namespace podkeeper::agent
