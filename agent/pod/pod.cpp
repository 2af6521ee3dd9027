#include "agent/pod/pod.h"

#include "base/json_fields.h"
#include "manifests/objects/failover.h"

namespace podkeeper::agent {
namespace {

constexpr std::size_t kEventsKept = 30;

PodSpec spec_for(const PodRecord& record, const HostImages& images) {
  json::value document = record.manifest.document;
  std::size_t index = 0;
  manifests::edit_containers(document.as_object()["spec"], [&](json::value& container, const char* /*list*/) {
    if (index < record.containers.size() && record.containers[index].old_image)
      container.as_object()["image"] = *record.containers[index].old_image;
    ++index;
  });
  PodSpec spec = PodSpec::of(document, images);
  if (record.assigned) spec.lease = manifests::lease_of(record.manifest.document);
  return spec;
}

}  // namespace

json::value PodRecord::encode() const { return to_json(*this); }

PodRecord PodRecord::decode(JsonView stored) { return from_json<PodRecord>(stored); }

Pod::Pod(PodRecord record, const HostImages& images) : spec_{spec_for(record, images)}, record_{std::move(record)} {
  record_.containers.resize(spec.containers.size());
  live.containers.resize(spec.containers.size());
}

void Pod::add_event(Event event) {
  live.unlogged_events.push_back(event);
  std::vector<Event>& events = edit().events;
  const auto same = std::ranges::find_if(
      events, [&](const Event& old) { return old.reason == event.reason && old.message == event.message; });
  if (same != events.end()) {
    event.count += same->count;
    events.erase(same);
  } else if (events.size() >= kEventsKept) {
    events.erase(events.begin());
  }
  events.push_back(std::move(event));
}

void Pod::set_sync_error(const std::string& cause, WallTime now) {
  const std::string message = "Its stop is not confirmed until its writes are safe: " + cause;
  if (std::exchange(live.sync_error, message) != message) add_event({now, true, "FailedSync", message});
}

void Pod::require_confirmation() {
  if (is_movable()) edit().is_confirmed = live.awaits_confirmation = false;
}

void Pod::set_manifest(manifests::Object manifest) {
  edit().manifest = std::move(manifest);
  for (const JsonView wanted : containers_of(document())) {
    const auto index = index_of(wanted["name"].text());
    if (index && wanted["image"].text() != spec.containers[*index].image)
      record_.containers[*index].old_image = spec.containers[*index].image;
  }
}

void Pod::take_new_image(std::size_t index, const HostImages& images) {
  ContainerState& state = edit().containers[index];
  state.old_image.reset();
  state.quick_exits = 0;
  if (state.restart_at) state.restart_at = Instant{};
  if (index < record_.images.size()) record_.images[index] = {};
  spec_ = spec_for(record_, images);
  live.fetches.erase(spec.containers[index].name);
  live.containers[index] = {};
  live.start_revision = revision_;
}

void Pod::count_repeated_event(const std::string& earlier, Event event) {
  const auto same = std::ranges::find(record_.events, earlier, &Event::message);
  if (same == record_.events.end()) return add_event(std::move(event));
  event.count += same->count;
  record_.events.erase(same);
  record_.events.push_back(std::move(event));
}

void Pod::set_condition(std::string_view type, bool holds, WallTime now) {
  const auto known = std::ranges::find(record_.transitions, type, &Transition::type);
  if (known == record_.transitions.end()) {
    // One that has never held has been false since the pod's creation.
    if (holds) record_.transitions.push_back({std::string{type}, holds, now});
  } else if (std::exchange(known->holds, holds) != holds) {
    known->time = now;
  }
}

void Pod::set_image_for_start(std::size_t index, ImageUse image) {
  record_.images.resize(container_count());
  record_.images[index] = std::move(image);
}

void Pod::rerun_outdated_init_containers() {
  for (std::size_t index = 0; index < container_count(); ++index) {
    if (spec.containers[index].role == Role::kInit && container(index).outdated && has_ended_for_good(index))
      record_.containers[index].restart_at = Instant{};
  }
}

std::optional<std::size_t> Pod::index_of(std::string_view container) const {
  const auto found = std::ranges::find(spec.containers, container, &ContainerSpec::name);
  if (found == spec.containers.end()) return std::nullopt;
  return found - spec.containers.begin();
}

const std::string& Pod::stop_signal(std::size_t index) const {
  const std::vector<ImageUse>& images = record_.images;
  return index < images.size() && !images[index].id.empty() ? images[index].stop_signal
                                                            : spec.containers[index].stop_signal;
}

std::vector<std::string> Pod::cgroup_paths(const std::string& prefix) const {
  std::vector<std::string> paths;
  for (const ContainerSpec& container : spec.containers) {
    if (!prefix.empty()) paths.push_back(prefix + uid() + "." + container.name);
  }
  return paths;
}

api::EndpointState Pod::endpoint_state() const {
  if (!has_left_services()) return api::EndpointState::kReady;
  return stop()->endpoint_removal->step == EndpointRemoval::Step::kLeavingRules ? api::EndpointState::kWithdrawn
                                                                                : api::EndpointState::kStopping;
}

bool Pod::is_critical() const { return record_.priority >= manifests::system_priority("system-cluster-critical"); }

bool Pod::is_movable() const { return record_.assigned && manifests::is_movable(document()); }

bool Pod::is_any_alive(std::size_t first) const {
  for (std::size_t index = first; index < container_count(); ++index) {
    if (is_alive(index)) return true;
  }
  return false;
}

bool Pod::has_run_under_this_shim() const {
  return std::ranges::any_of(record_.containers, &ContainerState::is_up_to_date);
}

bool Pod::lets_next_start(std::size_t index) const {
  if (spec.containers[index].role == Role::kInit)
    return has_ended_for_good(index) && container(index).current.value().exit_code == 0;
  // A sidecar that restarts holds up nothing that it has let start before.
  const auto later = record_.containers.begin() + static_cast<std::ptrdiff_t>(index) + 1;
  return container(index).started() ||
         std::any_of(later, record_.containers.end(), std::mem_fn(&ContainerState::is_up_to_date));
}

bool Pod::init_failed() const {
  for (std::size_t index = 0; spec.containers[index].role != Role::kApp; ++index) {
    if (spec.containers[index].role == Role::kInit && has_ended_for_good(index) && !lets_next_start(index)) return true;
  }
  return false;
}

bool Pod::finished() const {
  if (stops_for(StopCause::kDeadline) || stops_for(StopCause::kEvicted) || record_.refusal || record_.is_final ||
      init_failed())
    return true;
  for (std::size_t index = 0; index < container_count(); ++index) {
    if (spec.containers[index].role == Role::kApp && !has_ended_for_good(index)) return false;
  }
  return true;
}

}  // namespace podkeeper::agent
