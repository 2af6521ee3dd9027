#include "agent/cluster/assignment_cache.h"

#include "base/json_fields.h"
#include "base/os/log.h"
#include "base/os/state_file.h"

namespace podkeeper::agent {

// A crash may leave one file older than the other. That lets no stranger in: a group that is missing has no members,
// and the node finds its own pods by itself.
Result<void> restore_network(Node& node) {
  const auto network = read_state_file(node.facts().state.known_network());
  const auto policies = read_state_file(node.facts().state.known_policies());
  for (const auto* file : {&network, &policies}) {
    if (!*file && file->error().is(ErrorKind::kNewerFormat)) return file->error();
  }
  api::NetworkUpdate update;
  if (network) from_json(*network, update);
  if (policies) from_json(*policies, update.policies);
  if (!network && !network.error().is_errno(ENOENT)) log::warn(network.error().message);
  if (!policies && !policies.error().is_errno(ENOENT)) {
    log::warn(policies.error().message + "; every pod is isolated until the coordinator sends the policies again");
    update.policies = api::isolation_of_all();
  }
  if (update.has_state()) node.network().apply(update, true);
  return {};
}

AssignmentCache::AssignmentCache(Node& node, StateWriter& writer) : node_{node}, writer_{writer} {
  const Path folder = node_.facts().state.assigned_objects();
  for (const std::string& name : list_directory(folder).value_or({})) {
    const auto stored = name.ends_with(".json") ? read_state_file(folder / name) : json::value{};
    if (!stored) log::warn(stored.error().message + "; a pod that needs it waits for the coordinator");
    const JsonView object = stored ? JsonView{*stored}["object"] : JsonView{};
    if (object) node_.assigned().restore(object);
    if (manifests::traits_of(object["kind"].text()).on_node == manifests::OnNode::kVolume)
      volumes_[folder / name] = object.value();
    cached_[folder / name] = short_hash(to_text(object.value()));
  }
}

void AssignmentCache::keep_objects(const api::Assignments& assignments) {
  const auto path_of = [this](const ObjectKey& key) {
    return node_.facts().state.assigned_objects() / (short_hash(key.describe()) + ".json");
  };
  std::set<Path> unwanted;
  for (const ObjectKey& key : assignments.removed) unwanted.insert(path_of(key));
  for (const auto& [path, version] : cached_) {
    if (assignments.is_whole) (volumes_.contains(path) ? dropped_ : unwanted).insert(path);
  }
  for (const json::value& object : assignments.objects) {
    const auto key = ObjectKey::of(object);
    if (key.traits().is_pod()) continue;
    unwanted.erase(path_of(key));
    dropped_.erase(path_of(key));
    if (key.traits().on_node == manifests::OnNode::kVolume) volumes_[path_of(key)] = object;
    const std::string version = short_hash(to_text(object));
    if (std::exchange(cached_[path_of(key)], version) != version)
      writer_.write(path_of(key), [object] { return json::value{{"object", object}}; });
  }
  for (const Path& path : unwanted) forget(path);
}

void AssignmentCache::forget(const Path& path) {
  volumes_.erase(path);
  dropped_.erase(path);
  if (cached_.erase(path) > 0) writer_.remove(path);
}

std::vector<json::value> AssignmentCache::dropped_volumes() const {
  std::vector<json::value> volumes;
  volumes.reserve(dropped_.size());
  for (const Path& path : dropped_) volumes.push_back(volumes_.at(path));
  return volumes;
}

void AssignmentCache::forget_dropped_volumes() {
  for (const Path& path : std::exchange(dropped_, {})) forget(path);
}

void AssignmentCache::keep_network(const api::NetworkUpdate& update) {
  const StateDir& state = node_.facts().state;
  const NetworkView& network = node_.network().view();
  if (std::exchange(kept_policies_, network.policies.revision()) != network.policies.revision()) {
    network.policies.sent().isolations.empty()
        ? writer_.remove(state.known_policies())
        : writer_.write(state.known_policies(), [&network] { return to_json(network.policies.sent()); });
  }
  if (update.has_state() && !unsaved_network_) unsaved_network_ = node_.network().revision();
  // No pod's address means anything without the node's range.
  if (update.cluster_network) save_network();
}

void AssignmentCache::follow() {
  if (unsaved_network_ && !node_.network().is_applying(*unsaved_network_)) save_network();
}

void AssignmentCache::save_network() {
  unsaved_network_.reset();
  writer_.write(node_.facts().state.known_network(),
                [&network = node_.network().view()] { return to_json(network.as_update()); });
}

}  // namespace podkeeper::agent
