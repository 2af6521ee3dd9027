#include "coordinator/briefing.h"

namespace podkeeper::coordinator {
namespace {

// For a line to arrive.
constexpr Duration kPatience = 5s;

// The names of ConfigMaps and Secrets, wherever a pod's containers and volumes can have them.
void find_references(JsonView part, const std::string& space, std::set<ObjectKey>& keys) {
  for (const JsonView item : part.items()) find_references(item, space, keys);
  for (const auto& [field, child] : part.entries()) {
    if (field == "configMap" || field == "configMapRef" || field == "configMapKeyRef") {
      keys.insert({"ConfigMap", space, child["name"].string()});
    } else if (field == "secret" || field == "secretRef" || field == "secretKeyRef") {
      keys.insert({"Secret", space, child[child["secretName"] ? "secretName" : "name"].string()});
    } else {
      find_references(child, space, keys);
    }
  }
}

std::set<ObjectKey> needs_of(const std::string& node, const Cluster& cluster) {
  std::set<ObjectKey> keys;
  for (const Item* pod : cluster.pods_on(node)) {
    if (pod->is_mirror() || !pod->is_placed) continue;
    keys.insert(pod->key);
    if (pod->is_finished()) continue;
    for (const char* list : {"initContainers", "containers", "volumes"})
      find_references(pod->spec()[list], pod->key.space, keys);
    for (const ObjectKey& key : pod->claims()) {
      keys.insert(key);
      if (const Item* claim = cluster.find(key))
        keys.insert({"PersistentVolume", "", claim->spec()["volumeName"].string()});
    }
  }
  return keys;
}

}  // namespace

Refusal out_of_step() { return {409, "the node is not following its current stream of assignments"}; }

void Briefing::notice(const Change& change) {
  if (is_behind_) return;
  const Item& item = change.item();
  is_behind_ = ((item.node == node_ && !item.is_mirror()) || told_->contains(item.key)) && change.is_essential();
}

std::optional<api::Assignments> Briefing::next(const Cluster& cluster) {
  if (!std::exchange(is_behind_, false)) return std::nullopt;
  api::Assignments news{.is_whole = !told_};
  auto earlier = std::exchange(told_, std::map<ObjectKey, ItemPtr>{}).value_or(std::map<ObjectKey, ItemPtr>{});
  for (const ObjectKey& key : needs_of(node_, cluster)) {
    const Change change{std::move(earlier[key]), (*told_)[key] = cluster.share(key)};
    if (change.before && (!change.after || change.before->uid != change.after->uid)) news.removed.push_back(key);
    if (change.after && change.before != change.after && change.is_essential())
      news.objects.push_back(change.after->document);
  }
  for (const auto& [key, item] : earlier) {
    if (item) news.removed.push_back(key);
  }
  std::ranges::stable_partition(news.objects, [](JsonView object) { return object["kind"].text() != "Pod"; });
  if (!news.is_whole && news.objects.empty() && news.removed.empty()) return std::nullopt;
  ++cursor_.line;
  news.cursor = cursor_;
  return news;
}

Answer<void> Briefing::check_heard(const api::Cursor& heard, Instant now) {
  if (heard.stream != cursor_.stream) return out_of_step();
  if (heard.line < awaited_line_) return now - awaited_since_ < kPatience ? Answer<void>{} : out_of_step();
  awaited_line_ = cursor_.line;
  awaited_since_ = now;
  return {};
}

}  // namespace podkeeper::coordinator
