#include "agent/node/edit_checks.h"

#include "agent/lifecycle/pod_images.h"
#include "agent/requests/shim_requests.h"
#include "agent/requests/volume_requests.h"

namespace podkeeper::agent {
namespace {

constexpr Duration kFileCheckPeriod = 2s;

// Whether the running version has another hostPath under the volume's name, or at one of its mount paths.
bool replaces_other_path(const runtime::Volume& volume, const Pod& trial, const Pod& running) {
  const auto targets = trial.view().writable_mount_paths(volume.name);
  const auto is_target = [&](std::string_view path) { return targets.contains(path); };
  return std::ranges::any_of(running.view().host_paths(), [&](const auto& old) {
    return absolute_path(old.second) != volume.path &&
           (old.first == volume.name || std::ranges::any_of(running.view().writable_mount_paths(old.first), is_target));
  });
}

void add_host_paths(const StartRequest& request, const Pod& trial, const Pod& running, NeededFiles& needed) {
  for (const runtime::Volume& volume : request.storage.volumes) {
    if (volume.kind != runtime::VolumeKind::kHostPath) continue;
    // A path with no type is made if it is missing. After a typo in it, the pod would start without its data.
    const bool has_moved = volume.host_file_type == 0 && replaces_other_path(volume, trial, running);
    needed.host_paths.push_back({volume.name, volume.path, volume.host_file_type, volume.create_on_host && !has_moved});
  }
}

void add_program(const StartRequest& request, bool follows_new_init, NeededFiles& needed) {
  const runtime::SandboxSpec& sandbox = request.sandbox;
  // An init container that has not run yet may install it: in a volume or, for a program of the host, anywhere.
  if (follows_new_init && !sandbox.image) return;
  NeededProgram program{.container = request.container,
                        .root = sandbox.image ? sandbox.image->folder + "/rootfs" : "/",
                        .working_dir = request.working_dir,
                        .makes_working_dir = sandbox.image || sandbox.make_working_dir,
                        .program = request.argv.front()};
  for (const std::string& variable : request.environment) {
    if (variable.starts_with("PATH=")) program.search_path = variable.substr(variable.find('=') + 1);
  }
  for (const std::string& secret : request.storage.secrets) {
    if (!secret.empty() && (program.program + program.search_path).find(secret) != std::string::npos)
      program.is_secret = true;
  }
  for (const runtime::Mount& mount : sandbox.mounts) {
    const auto volume = std::ranges::find(request.storage.volumes, mount.source, &runtime::Volume::path);
    const bool is_known =
        !follows_new_init && volume != request.storage.volumes.end() && volume->kind == runtime::VolumeKind::kHostPath;
    const std::string source = mount.sub_path.empty() ? mount.source : mount.source + "/" + mount.sub_path;
    program.mounts.push_back({mount.target, is_known ? source : ""});
  }
  needed.programs.push_back(std::move(program));
}

// Otherwise there is no working version to keep.
bool has_started_properly(const Pod& pod) {
  return std::ranges::none_of(pod.record().containers, [](const ContainerState& container) {
    return container.current && !container.current->start_error.empty();
  });
}

}  // namespace

std::optional<WaitReason> EditChecks::find_obstacle(Pod& trial, Pod& running, const PriorityClasses& classes,
                                                    const PodInputs& inputs, Instant now) {
  trial.edit().priority = classes.priority_of(trial.spec);
  ImageFetches earlier = std::exchange(running.live.edit_fetches, {});
  auto earlier_check = checks_.extract(running.uid());
  if (auto wait_reason = find_wait_reason(trial, classes, inputs.node, {})) return wait_reason;

  for (std::size_t index = 0; index < trial.container_count(); ++index) {
    const ContainerSpec& spec = trial.spec.containers[index];
    if (spec.has_image) trial.live.fetches[spec.name] = fetch_for(trial, index, inputs, earlier);
  }
  running.live.edit_fetches = trial.live.fetches;
  for (const auto& [container, fetch] : trial.live.fetches) {
    if (!fetch.answer) return fetch.wait_reason.value_or(WaitReason{});
  }
  const bool has_new_init = trial.view().init_containers() != running.view().init_containers();
  NeededFiles needed;
  for (std::size_t index = 0; index < trial.container_count(); ++index) {
    const auto request = start_request(trial, index, inputs);
    if (const WaitReason* wait_reason = std::get_if<WaitReason>(&request)) {
      recheck_image(running.live.edit_fetches, trial.spec.containers[index].name, now);
      return *wait_reason;
    }
    const bool follows_init = index > 0 && trial.spec.containers.front().role != Role::kApp;
    if (index == 0) add_host_paths(std::get<StartRequest>(request), trial, running, needed);
    add_program(std::get<StartRequest>(request), follows_init && has_new_init, needed);
  }
  if (!has_started_properly(running)) return std::nullopt;
  const bool is_same = earlier_check && earlier_check.mapped().needed == needed;
  const FileCheck& check = checks_[running.uid()] = is_same ? std::move(earlier_check.mapped()) : FileCheck{needed};
  if (check.missing == "") return std::nullopt;
  for (const auto& [container, fetch] : check.missing ? trial.live.fetches : ImageFetches{})
    recheck_image(running.live.edit_fetches, container, now);
  return WaitReason{.message = check.missing.value_or("")};
}

std::optional<Instant> EditChecks::request_file_check(const std::string& uid, Instant now, Actions& actions) {
  const auto found = checks_.find(uid);
  if (found == checks_.end() || found->second.is_under_way) return std::nullopt;
  FileCheck& check = found->second;
  if (check.due > now) return check.due;
  check.is_under_way = true;
  actions.push_back({uid, CheckFiles{check.needed}});
  return std::nullopt;
}

std::optional<bool> EditChecks::files_checked(const std::string& uid, const NeededFiles& needed,
                                              const std::string& missing, Instant now) {
  const auto found = checks_.find(uid);
  if (found == checks_.end() || found->second.needed != needed) return std::nullopt;
  FileCheck& check = found->second;
  check.is_under_way = false;
  check.due = now + kFileCheckPeriod;
  return std::exchange(check.missing, missing) != missing;
}

void EditChecks::inherit(Pod& successor, const Pod& evicted) {
  for (const auto& [container, fetch] : evicted.live.edit_fetches)
    successor.live.edit_fetches[container] = {fetch.query};
  if (const auto check = checks_.find(evicted.uid()); check != checks_.end())
    checks_[successor.uid()] = {check->second.needed, check->second.missing};
}

}  // namespace podkeeper::agent
