// The part of Node that holds an edit back for as long as it could not start.
#include "agent/lifecycle/pod_images.h"
#include "agent/node/node.h"
#include "agent/requests/shim_requests.h"
#include "agent/requests/volume_requests.h"
#include "manifests/values/host_paths.h"

namespace podkeeper::agent {
namespace {

constexpr Duration kFileCheckPeriod = 2s;

JsonView spec_of(const Pod& pod) { return JsonView{pod.manifest.document}["spec"]; }

// Whether the running version has another hostPath under the volume's name, or at one of its mount paths.
bool replaces_other_path(const runtime::Volume& volume, const Pod& trial, const Pod& running) {
  std::set<std::string_view> targets;
  for (const JsonView mount : manifests::writable_mounts(trial.manifest.document, volume.name))
    targets.insert(mount["mountPath"].text());
  return std::ranges::any_of(spec_of(running)["volumes"].items(), [&](JsonView old) {
    if (!old["hostPath"] || absolute_path(old["hostPath"]["path"].text()) == volume.path) return false;
    return old["name"].text() == volume.name ||
           std::ranges::any_of(manifests::writable_mounts(running.manifest.document, old["name"].text()),
                               [&](JsonView mount) { return targets.contains(mount["mountPath"].text()); });
  });
}

void add_host_paths(const runtime::StartRequest& request, const Pod& trial, const Pod& running, NeededFiles& needed) {
  for (const runtime::Volume& volume : request.storage.volumes) {
    if (volume.kind != runtime::VolumeKind::kHostPath) continue;
    // A path with no type is made if it is missing. After a slip in it, the pod would start beside its data.
    const bool has_moved = volume.host_file_type == 0 && replaces_other_path(volume, trial, running);
    needed.host_paths.push_back({volume.name, volume.path, volume.host_file_type, volume.create_on_host && !has_moved});
  }
}

void add_program(const runtime::StartRequest& request, bool follows_new_init, NeededFiles& needed) {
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
  return std::ranges::none_of(pod.containers, [](const ContainerState& container) {
    return container.current && !container.current->start_error.empty();
  });
}

}  // namespace

// What would keep the edit from starting even on an empty node. A pull that fails thus costs no running pod its life,
// and one that succeeds costs no time without one. While an answer is merely awaited, the hold has no message.
std::optional<WaitReason> Node::find_lasting_hold(const Declaration& edit, Pod& running, Instant now) {
  Pod trial{.manifest = edit.object, .file = edit.file};
  trial.derive_spec(facts_.settings.host_images);
  trial.priority = classes_.priority_of(trial.spec);
  ImageFetches earlier = std::exchange(running.edit_fetches, {});
  auto earlier_check = file_checks_.extract(running.uid);
  if (auto hold = find_hold(trial, classes_, facts_, {})) return hold;
  const Surroundings around{facts_, config_, network_};
  for (std::size_t index = 0; index < trial.containers.size(); ++index) {
    const ContainerSpec& spec = trial.spec.containers[index];
    if (spec.has_image) trial.fetches[spec.name] = fetch_for(trial, index, around, earlier);
  }
  running.edit_fetches = trial.fetches;
  for (const auto& [container, fetch] : trial.fetches) {
    if (!fetch.answer) return fetch.hold.value_or(WaitReason{});
  }
  const bool has_new_init = spec_of(trial)["initContainers"].value() != spec_of(running)["initContainers"].value();
  NeededFiles needed;
  for (std::size_t index = 0; index < trial.containers.size(); ++index) {
    const auto request = start_request(trial, index, around);
    if (const WaitReason* hold = std::get_if<WaitReason>(&request)) {
      doubt_image(running.edit_fetches, trial.spec.containers[index].name, now);
      return *hold;
    }
    const bool follows_init = index > 0 && trial.spec.containers.front().role != Role::kApp;
    if (index == 0) add_host_paths(std::get<runtime::StartRequest>(request), trial, running, needed);
    add_program(std::get<runtime::StartRequest>(request), follows_init && has_new_init, needed);
  }
  if (!has_started_properly(running)) return std::nullopt;
  const bool is_same = earlier_check && earlier_check.mapped().needed == needed;
  const FileCheck& check = file_checks_[running.uid] = is_same ? std::move(earlier_check.mapped()) : FileCheck{needed};
  if (check.missing == "") return std::nullopt;
  for (const auto& [container, fetch] : check.missing ? trial.fetches : ImageFetches{})
    doubt_image(running.edit_fetches, container, now);
  return WaitReason{.message = check.missing.value_or("")};
}

// Returns when it is next due. A missing file is looked for again and again, since nothing says when it comes.
std::optional<Instant> Node::pursue_file_check(const Pod& pod, Instant now, Actions& actions) {
  if (pod.retired || !unstartable_.contains(pod.spec.key)) file_checks_.erase(pod.uid);
  const auto found = file_checks_.find(pod.uid);
  if (found == file_checks_.end() || found->second.is_under_way || is_shutting_down()) return std::nullopt;
  FileCheck& check = found->second;
  if (check.due > now) return check.due;
  check.is_under_way = true;
  actions.push_back({pod.uid, CheckFiles{check.needed}});
  return std::nullopt;
}

void Node::files_checked(const std::string& uid, const NeededFiles& needed, const std::string& missing, Moment now) {
  const auto found = file_checks_.find(uid);
  if (found == file_checks_.end() || found->second.needed != needed) return;
  FileCheck& check = found->second;
  check.is_under_way = false;
  check.due = now.monotonic + kFileCheckPeriod;
  const Pod& pod = touch(uid);
  // It does not displace an edit that has come meanwhile.
  if (std::exchange(check.missing, missing) != missing) unreconciled_.insert(unstartable_.extract(pod.spec.key));
}

}  // namespace podkeeper::agent
