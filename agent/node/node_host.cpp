// The part of Node that follows changes to its machine.
#include "agent/node/node.h"
#include "agent/requests/pod_names.h"

namespace podkeeper::agent {

bool Node::observe_host(const NodeFacts& found) {
  facts_.pids_limit = found.pids_limit;
  const bool has_new_names = found.name_files != facts_.name_files;
  if (has_new_names) {
    const NodeFacts before = facts_;
    facts_.name_files = found.name_files;
    for (const auto& [uid, pod] : pods_) {
      if (pod.may_have_processes() &&
          file_overrides_for(pod, {before, config_, network_}) != file_overrides_for(pod, {facts_, config_, network_}))
        touch(uid).file_overrides_behind = true;
    }
  }
  const bool has_moved = found.address != facts_.address;
  if (!has_moved && found.host_name == facts_.host_name && found.capacity == facts_.capacity) return has_new_names;

  facts_.address = found.address;
  facts_.host_name = found.host_name;
  facts_.capacity = found.capacity;
  ++host_revision_;
  ++network_revision_;
  // What waits for room may now fit.
  touched_.insert(held_.begin(), held_.end());
  unreconciled_.merge(unstartable_);
  // Each one's status has the address, and is told again whenever its record changes.
  for (auto& [uid, pod] : pods_) {
    if (has_moved && !pod.gone) ++touch(uid).revision;
  }
  return true;
}

}  // namespace podkeeper::agent
