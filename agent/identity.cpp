#include "agent/identity.h"

#include "agent/directory/catalog.h"
#include "agent/directory/directory_watch.h"
#include "agent/pod/pod.h"
#include "base/json_fields.h"
#include "base/os/log.h"
#include "base/os/state_file.h"
#include "base/os/unix_socket.h"
#include "shutdown/report.h"

namespace podkeeper::agent {
namespace {

// What the records of the pods that have not been removed say about their node.
Identity evidence_of_pods(const StateDir& state) {
  Identity found;
  for (const std::string& uid : list_directory(state.pods()).value_or({})) {
    const auto pod = PodRecord::decode(read_state_file(state.pod_record(uid)).value_or({}));
    if (pod.retired) continue;
    if (pod.assigned) found.node_name = PodView{pod.manifest.document}.node_name();
    // A file in a subfolder has a longer path.
    const Path folder = Path{pod.file}.parent_path();
    if (!folder.empty() && (found.manifests.empty() || folder < Path{found.manifests})) found.manifests = folder;
  }
  return found;
}

bool has_running_pods(const StateDir& state) {
  return std::ranges::any_of(list_directory(state.pods()).value_or({}), [&](const std::string& uid) {
    return path_exists(state.shim_socket(uid)) && connect_unix(state.shim_socket(uid));
  });
}

// The file of each object that the manifest directory was last known to declare.
std::map<ObjectKey, std::string> recorded_objects(const StateDir& state) {
  std::map<ObjectKey, std::string> files;
  for (const std::string& name : list_directory(state.last_good_manifests()).value_or({})) {
    const auto record = from_json<FileRecord>(read_state_file(state.last_good_manifests() / name).value_or({}));
    for (const manifests::Object& object : record.objects) files[object.key()] = record.name;
  }
  return files;
}

void drop_those_declared(std::map<ObjectKey, std::string>& objects, const Settings& settings) {
  const ManifestListing listing = list_manifests(settings.manifests, settings.recursive_manifests).value_or({});
  for (const std::string& name : listing.files) {
    const auto file = manifests::parse_manifests(manifests::read_trusted_file(settings.manifests / name).value_or(""));
    for (const manifests::Object& object : file.objects) objects.erase(object.key());
  }
}

}  // namespace

Result<Identity> Identity::load(const StateDir& state) {
  const auto stored = read_state_file(state.identity());
  if (stored) return from_json<Identity>(*stored);
  if (stored.error().is(ErrorKind::kNewerFormat)) return stored.error();
  if (path_exists(state.identity())) log::warn(stored.error().message);
  Identity found = evidence_of_pods(state);
  if (found.node_name.empty())
    found.node_name = JsonView{read_state_file(state.last_good_settings()).value_or({})}["nodeName"].string();
  const auto report = read_state_file(state.shutdown_report());
  found.is_foreground = report && from_json<shutdown::Report>(*report).cause == shutdown::Cause::kSignal;
  return found;
}

Result<void> check_node_name(const StateDir& state, const Identity& identity, const std::string& name) {
  if (identity.node_name.empty() || name == identity.node_name) return {};
  // Without the record, the name may be one that a change of host name brought, and the flag is the way back.
  const bool has_volumes =
      path_exists(state.identity()) && !list_directory(state.claimed_volumes()).value_or({}).empty();
  if (!has_volumes && evidence_of_pods(state).node_name.empty()) return {};
  return Error{
      state.root.native() + " is the state of the node " + identity.node_name +
      ", and its pods and volumes would not run on a node named " + name +
      "; leave out --node-name, or choose another --state-dir. To rename it all the same, drain it, and remove " +
      state.identity().native()};
}

bool is_same_directory(const Path& one, const Path& other) {
  std::error_code missing;
  return (one / "").lexically_normal() == (other / "").lexically_normal() || equivalent(one, other, missing);
}

Result<void> check_manifest_directory(const StateDir& state, const Identity& identity, const Settings& settings,
                                      bool is_foreground) {
  const bool is_known = !identity.manifests.empty();
  if (is_known ? is_same_directory(identity.manifests, settings.manifests) : !is_foreground) return {};
  // One `podkeeper run` may follow another that has stopped its pods.
  if (is_foreground && identity.is_foreground && !has_running_pods(state)) return {};
  const std::string whose = state.root.native() + " is the state of " +
                            (identity.is_foreground ? "`podkeeper run`" : "an agent") + " that watches " +
                            (is_known ? identity.manifests : "another directory");
  auto lacking = recorded_objects(state);
  const std::size_t recorded = lacking.size();
  drop_those_declared(lacking, settings);
  if (is_foreground && !identity.is_foreground) {
    if (!is_known && (recorded == 0 || lacking.size() < recorded)) return {};
    return Error{whose + ", and running " + settings.manifests.native() +
                 " on it would remove its pods and workloads; choose another --state-dir"};
  }
  // What has left the old directory too was moved or removed on purpose.
  std::erase_if(lacking, [&](const auto& entry) { return !path_exists(Path{identity.manifests} / entry.second); });
  if (lacking.empty()) return {};
  const auto& [key, file] = *lacking.begin();
  return Error{whose + ", where " + file + " declares " + key.describe() + ", which " + settings.manifests.native() +
               " lacks; copy or remove that file, or choose another --state-dir. To change directories all the same, "
               "set staticPodPath"};
}

}  // namespace podkeeper::agent
