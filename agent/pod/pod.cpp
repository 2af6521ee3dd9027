#include "agent/pod/pod.h"

#include <algorithm>

#include "manifests/kinds/kind.h"
#include "manifests/objects/failover.h"

namespace podkeeper::agent {
namespace {

constexpr std::size_t kEventsKept = 30;

}  // namespace

std::optional<std::size_t> Pod::index_of(std::string_view container) const {
  const auto found = std::ranges::find(spec.containers, container, &ContainerSpec::name);
  if (found == spec.containers.end()) return std::nullopt;
  return found - spec.containers.begin();
}

void Pod::derive_spec(const HostImages& images) {
  spec = PodSpec::of(manifest.document, images);
  if (assigned) spec.lease = manifests::lease_of(manifest.document);
  containers.resize(spec.containers.size());
}

bool Pod::may_have_processes() const {
  return shim == ShimState::kAwaited || std::ranges::any_of(containers, &ContainerState::alive);
}

api::EndpointState Pod::standing() const {
  if (!is_withdrawn()) return api::EndpointState::kReady;
  return stop->endpoint_removal->step == EndpointRemoval::Step::kLeavingRules ? api::EndpointState::kWithdrawn
                                                                              : api::EndpointState::kStopping;
}

bool Pod::is_critical() const { return priority >= manifests::system_priority("system-cluster-critical"); }

bool Pod::is_movable() const { return assigned && manifests::is_movable(manifest.document); }

bool Pod::is_bare() const {
  const auto is_its_set = [](JsonView owner) {
    return owner["controller"].is_true() && owner["apiVersion"].text().starts_with("apps/");
  };
  return assigned &&
         std::ranges::none_of(JsonView{manifest.document}["metadata"]["ownerReferences"].items(), is_its_set);
}

bool Pod::has_run_under_this_shim() const { return std::ranges::any_of(containers, &ContainerState::is_up_to_date); }

bool Pod::lets_next_start(std::size_t index) const {
  const ContainerState& container = containers[index];
  if (spec.containers[index].role == Role::kInit)
    return container.ended_for_good() && container.current.value().exit_code == 0;
  // A sidecar that restarts holds up nothing that it has let start before.
  const auto later = containers.begin() + static_cast<std::ptrdiff_t>(index) + 1;
  return container.started() || std::any_of(later, containers.end(), std::mem_fn(&ContainerState::is_up_to_date));
}

bool Pod::init_failed() const {
  for (std::size_t index = 0; spec.containers[index].role != Role::kApp; ++index) {
    if (spec.containers[index].role == Role::kInit && containers[index].ended_for_good() && !lets_next_start(index))
      return true;
  }
  return false;
}

bool Pod::finished() const {
  if (stops_for(StopCause::kDeadline) || stops_for(StopCause::kEvicted) || refusal || is_final || init_failed())
    return true;
  for (std::size_t index = 0; index < containers.size(); ++index) {
    if (spec.containers[index].role == Role::kApp && !containers[index].ended_for_good()) return false;
  }
  return true;
}

std::vector<std::string> Pod::cgroup_paths(const std::string& prefix) const {
  std::vector<std::string> paths;
  for (const ContainerSpec& container : spec.containers) {
    if (!prefix.empty()) paths.push_back(prefix + uid + "." + container.name);
  }
  return paths;
}

void Pod::doubt() {
  if (!is_movable()) return;
  is_confirmed = awaits_confirmation = false;
  ++revision;
}

void Pod::note_sync_trouble(const std::string& cause, WallTime now) {
  const std::string message = "Its stop is not confirmed until its writes are safe: " + cause;
  if (std::exchange(sync_trouble, message) != message) note({now, true, "FailedSync", message});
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

void Pod::note_again(const std::string& earlier, Event event) {
  const auto same = std::ranges::find(events, earlier, &Event::message);
  if (same == events.end()) return note(std::move(event));
  event.count += same->count;
  events.erase(same);
  events.push_back(std::move(event));
}

}  // namespace podkeeper::agent
