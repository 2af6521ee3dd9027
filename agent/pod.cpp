#include "agent/pod.h"

#include <algorithm>

namespace podkeeper::agent {
namespace {

constexpr std::size_t kEventsKept = 30;

}  // namespace

void Pod::derive_spec() {
  spec = PodSpec::of(manifest.document);
  containers.resize(spec.containers.size());
}

bool Pod::may_have_processes() const {
  return shim == ShimState::kAwaited || std::ranges::any_of(containers, &ContainerState::alive);
}

bool Pod::completed() const {
  return !may_have_processes() && std::ranges::none_of(containers, &ContainerState::will_start);
}

std::vector<std::string> Pod::cgroup_paths(const std::string& prefix) const {
  std::vector<std::string> paths;
  for (const ContainerSpec& container : spec.containers) {
    if (!prefix.empty()) paths.push_back(prefix + uid + "." + container.name);
  }
  return paths;
}

void Pod::note(Event event) {
  unannounced.push_back(event);
  const auto same = std::ranges::find_if(
      events, [&](const Event& old) { return old.reason == event.reason && old.message == event.message; });
  if (same != events.end()) {
    event.count += same->count;
    events.erase(same);
  } else if (events.size() >= kEventsKept) {
    events.erase(events.begin());
  }
  events.push_back(std::move(event));
  ++revision;
}

}  // namespace podkeeper::agent
