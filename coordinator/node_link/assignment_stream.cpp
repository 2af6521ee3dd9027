#include "coordinator/node_link/assignment_stream.h"

namespace podkeeper::coordinator {
namespace {

// For a line to arrive.
constexpr Duration kDeliveryTimeout = 5s;

// The names of ConfigMaps and Secrets, wherever a pod's containers and volumes can have them.
void find_references(JsonView part, const std::string& ns, std::set<ObjectKey>& keys) {
  for (const JsonView item : part.items()) find_references(item, ns, keys);
  for (const auto& [field, child] : part.entries()) {
    if (field == "configMap" || field == "configMapRef" || field == "configMapKeyRef") {
      keys.insert({"ConfigMap", ns, child["name"].string()});
    } else if (field == "secret" || field == "secretRef" || field == "secretKeyRef") {
      keys.insert({"Secret", ns, child[child["secretName"] ? "secretName" : "name"].string()});
    } else {
      find_references(child, ns, keys);
    }
  }
}

std::set<ObjectKey> needs_of(const StoredObject& pod, const Cluster& cluster) {
  std::set<ObjectKey> keys{pod.key};
  if (pod.is_finished()) return keys;
  for (const char* list : {"initContainers", "containers", "volumes"})
    find_references(pod.spec()[list], pod.key.ns, keys);
  for (const JsonView secret : pod.spec()["imagePullSecrets"].items())
    keys.insert({"Secret", pod.key.ns, secret["name"].string()});
  for (const ObjectKey& key : pod.claims()) {
    keys.insert(key);
    if (const StoredObject* claim = cluster.find(key))
      keys.insert({"PersistentVolume", "", claim->spec()["volumeName"].string()});
  }
  return keys;
}

}  // namespace

ApiError out_of_step() { return {409, "the node is not following its current stream of assignments"}; }

void AssignmentStream::notice(const Change& change) {
  const StoredObject& item = change.item();
  const bool concerns_it =
      item.key.kind == "Pod" ? item.node == node_ && !item.is_mirror() : entries_.contains(item.key);
  if (concerns_it && change.is_essential()) changed_.insert(item.key);
  network_.notice(change);
}

void AssignmentStream::count_needs(const ObjectKey& pod, const Cluster& cluster) {
  for (const ObjectKey& key : needs_[pod]) --entries_[key].users;
  changed_.merge(needs_.extract(pod).mapped());
  const StoredObject* item = cluster.find(pod);
  if (item == nullptr || item->node != node_ || item->is_mirror() || !item->is_placed) return;
  for (const ObjectKey& key : needs_[pod] = needs_of(*item, cluster)) {
    ++entries_[key].users;
    changed_.insert(key);
  }
}

std::optional<api::Assignments> AssignmentStream::next(const ClusterView& view) {
  const Cluster& cluster = view.cluster;
  api::Assignments news{.is_whole = cursor_.line == 0, .network = network_.next(view)};
  if (!news.network && changed_.empty()) return std::nullopt;
  std::set<ObjectKey> pods;
  for (const StoredObject* pod : news.is_whole ? cluster.pods_on(node_) : StoredObjects{}) pods.insert(pod->key);
  for (const ObjectKey& key : changed_) {
    if (key.kind == "Pod") pods.insert(key);
    // It may name another volume now.
    for (const StoredObject* user : key.kind == "PersistentVolumeClaim" ? cluster.pods_using(key) : StoredObjects{})
      pods.insert(user->key);
  }
  for (const ObjectKey& pod : pods) count_needs(pod, cluster);

  for (const ObjectKey& key : std::exchange(changed_, {})) {
    Entry& entry = entries_[key];
    const Change change{entry.told, entry.users > 0 ? cluster.share(key) : nullptr};
    entry.told = change.after;
    if (entry.users == 0) entries_.erase(key);
    if (change.before && (!change.after || change.before->uid != change.after->uid)) news.removed.push_back(key);
    if (change.after && change.before != change.after && change.is_essential())
      news.objects.push_back(change.after->document);
  }
  std::ranges::stable_partition(news.objects, [](JsonView object) { return object["kind"].text() != "Pod"; });
  if (!news.network && news.objects.empty() && news.removed.empty()) return std::nullopt;
  ++cursor_.line;
  news.cursor = cursor_;
  return news;
}

ApiResult<void> AssignmentStream::check_heard(const api::Cursor& heard, Instant now) {
  if (heard.stream != cursor_.stream) return out_of_step();
  if (heard.line < awaited_line_) return now - awaited_since_ < kDeliveryTimeout ? ApiResult<void>{} : out_of_step();
  awaited_line_ = cursor_.line;
  awaited_since_ = now;
  return {};
}

}  // namespace podkeeper::coordinator
