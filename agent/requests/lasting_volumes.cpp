#include "agent/requests/lasting_volumes.h"

#include <sys/stat.h>

#include "agent/requests/volume_requests.h"
#include "manifests/objects/failover.h"
#include "manifests/values/host_paths.h"

namespace podkeeper::agent {
namespace {

using runtime::Volume;
using runtime::VolumeKind;

unsigned file_type(std::string_view host_path_type) {
  if (host_path_type.starts_with("Directory")) return S_IFDIR;
  if (host_path_type.starts_with("File")) return S_IFREG;
  if (host_path_type == "Socket") return S_IFSOCK;
  if (host_path_type == "CharDevice") return S_IFCHR;
  return host_path_type == "BlockDevice" ? S_IFBLK : 0;
}

Volume on_host(Volume volume, JsonView source) {
  volume.path = absolute_path(source["path"].text());
  volume.host_file_type = file_type(source["type"].text());
  // Without a type, container runtimes make a directory.
  volume.create_on_host = volume.host_file_type == 0 || source["type"].text().ends_with("OrCreate");
  return volume;
}

runtime::FolderGuard guard_for(const std::string& folder, const StateDir& state, std::string owner = "",
                               bool was_used = false) {
  return {folder, state.folder_record(folder), std::move(owner), was_used};
}

// A disk may be mounted at a subPath too.
void guard_sub_paths(Volume& volume, const Pod& pod, const StateDir& state) {
  for (const JsonView mount : manifests::writable_mounts(pod.document(), volume.name)) {
    if (const std::string inner = absolute_path(mount["subPath"].text()); inner != "/")
      volume.guards.push_back(guard_for(absolute_path(volume.path + inner), state));
  }
}

// As under the kubelet, fsGroup changes neither a read-only claim nor the host's files behind a hostPath volume.
runtime::GroupChange group_change_of(JsonView claim, const Pod& pod) {
  const JsonView context = pod.spec_document()["securityContext"];
  if (!context["fsGroup"] || claim["readOnly"].is_true()) return runtime::GroupChange::kNever;
  return context["fsGroupChangePolicy"].text() == "Always" ? runtime::GroupChange::kAlways
                                                           : runtime::GroupChange::kOnRootMismatch;
}

}  // namespace

Volume resolve_host_path(Volume volume, JsonView source, const Pod& pod, const StateDir& state) {
  volume = on_host(std::move(volume), source);
  const unsigned type = volume.host_file_type;
  const auto mounts = manifests::writable_mounts(pod.document(), volume.name);
  if (mounts.empty() || (type != 0 && type != S_IFDIR && type != S_IFREG)) return volume;
  const JsonView set = manifests::stateful_set_of(pod.document());
  volume.guards = {guard_for(volume.path, state, set["uid"].string())};
  if (set) {
    const std::string use = pod.spec.key.ns + "/" + set["name"].string() + mounts.front()["mountPath"].string();
    volume.guards.front().last_folder_file = state.used_folders() / ("mount-" + short_hash(use));
  }
  guard_sub_paths(volume, pod, state);
  return volume;
}

Result<JsonView> bound_volume(JsonView written, const Pod& pod, const PodInputs& inputs) {
  return inputs.config.find_volume(pod.spec.key.ns, manifests::claim_name_of(written, pod.spec.key.name),
                                   written["ephemeral"] ? pod.uid() : "");
}

// A folder is made for a claim's first use alone: later, an empty one would pass for data on a disk that is not
// mounted.
Result<Volume> resolve_claim(Volume volume, JsonView written, const Pod& pod, const PodInputs& inputs,
                             std::vector<Volume>& prerequisites) {
  const auto bound = bound_volume(written, pod, inputs);
  if (!bound) return bound.error();
  const StateDir& state = inputs.node.state;
  const JsonView spec = (*bound)["spec"];
  const JsonView annotations = (*bound)["metadata"]["annotations"];
  const std::string_view provisioner = annotations[api::kProvisionerAnnotation].text();
  const bool was_used = static_cast<bool>(annotations[api::kFolderMadeAnnotation]);
  volume.host_file_type = S_IFDIR;
  volume.group_change = group_change_of(written["persistentVolumeClaim"], pod);
  if (provisioner != api::kLocalProvisioner && provisioner != api::kSharedProvisioner) {
    if (spec["hostPath"]) {
      volume = on_host(std::move(volume), spec["hostPath"]);
      volume.group_change = runtime::GroupChange::kNever;
    } else if (spec["local"]) {
      volume.path = absolute_path(spec["local"]["path"].text());
    } else {
      return Error{"its PersistentVolume is not of the type hostPath or local"};
    }
    volume.guards = {guard_for(volume.path, state, (*bound)["metadata"]["uid"].string(), was_used)};
    guard_sub_paths(volume, pod, state);
    return volume;
  }
  if (const JsonView owner = annotations[manifests::kDeletedWithAnnotation]) {
    if (owner.text() != pod.uid()) return Error{"its files belong to another pod, and are deleted with that"};
    volume.kind = VolumeKind::kDisk;
    volume.path = state.ephemeral_volumes(pod.uid()) / volume.name;
    volume.guards = {guard_for(absolute_path(state.claimed_volumes().native()), state)};
    return volume;
  }
  const bool is_shared = provisioner == api::kSharedProvisioner;
  const Path root = is_shared ? inputs.node.settings.shared_volume_root : state.claimed_volumes();
  if (root.empty()) return Error{"this node has no sharedVolumeRoot in its settings"};
  if (is_shared) prerequisites.push_back({.name = volume.name, .path = root, .host_file_type = S_IFDIR});
  volume.path = root / (*bound)["metadata"]["name"].text();
  const bool root_was_used = is_shared && (was_used || annotations[api::kSharedRootUsedAnnotation]);
  volume.guards = {
      guard_for(absolute_path(root.native()), state, is_shared ? std::string{provisioner} : "", root_was_used),
      guard_for(volume.path, state)};
  if (!was_used) volume.kind = VolumeKind::kDisk;
  return volume;
}

}  // namespace podkeeper::agent
