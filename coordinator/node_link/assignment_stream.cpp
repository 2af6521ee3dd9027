#include "coordinator/node_link/assignment_stream.h"

#include "coordinator/model/maintenance.h"
#include "coordinator/rules/api_access.h"

namespace podkeeper::coordinator {
namespace {

// How long a line may take to reach the node.
constexpr Duration kDeliveryTimeout = 5s;

std::set<ObjectKey> needs_of(const Pod& pod, const Cluster& cluster) {
  std::set<ObjectKey> keys{pod.key};
  if (pod.is_finished()) return keys;
  keys.merge(pod.data_sources());
  for (const ObjectKey& key : pod.claims()) {
    keys.insert(key);
    if (const Claim* claim = cluster.find<Claim>(key)) keys.insert({Volume::kKind, "", claim->volume_name.string()});
  }
  return keys;
}

void add_objects(api::Task& task, const Cluster& cluster) {
  for (const ObjectKey& key : task.pods) {
    const Pod* pod = cluster.find<Pod>(key);
    if (pod == nullptr) continue;
    task.objects.push_back(pod->document);
    for (const ObjectKey& name : pod->pull_secrets()) {
      if (const StoredObject* secret = cluster.find(name)) task.objects.push_back(secret->document);
    }
  }
}

}  // namespace

ApiError out_of_step() { return {409, "the node is not following its current stream of assignments"}; }

AssignmentStream::AssignmentStream(std::string node, std::string stream, const std::string& token_key)
    : node_{std::move(node)}, cursor_{std::move(stream)} {
  if (!token_key.empty()) tokens_.emplace(node_, token_key);
}

void AssignmentStream::notice(const Change& change) {
  const ObjectKey& key = change.object().key;
  const Pod* pod = if_a<Pod>(&change.object());
  const bool concerns_it = pod != nullptr ? pod->node == node_ && !pod->is_mirror() : entries_.contains(key);
  if (concerns_it && change.is_essential()) changed_.insert(key);
  if (if_a<TaskOwner>(&change.object()) != nullptr) are_tasks_stale_ = true;
  network_.notice(change);
  if (tokens_) tokens_->notice(change);
}

void AssignmentStream::count_needs(const ObjectKey& pod, const Cluster& cluster) {
  for (const ObjectKey& key : needs_[pod]) --entries_[key].users;
  changed_.merge(needs_.extract(pod).mapped());
  const Pod* item = cluster.find<Pod>(pod);
  if (item == nullptr || item->node != node_ || item->is_mirror() || !item->is_placed) return;
  for (const ObjectKey& key : needs_[pod] = needs_of(*item, cluster)) {
    ++entries_[key].users;
    changed_.insert(key);
  }
}

void AssignmentStream::add_changes(api::Assignments& update, const Cluster& cluster) {
  std::set<ObjectKey> pods;
  for (const Pod* pod : update.is_whole ? cluster.pods_on(node_) : Pods{}) pods.insert(pod->key);
  for (const ObjectKey& key : changed_) {
    if (key.traits().is_pod()) pods.insert(key);
    // A claim may name another volume now, which its pods then need.
    for (const Pod* user : key.traits().on_node == manifests::OnNode::kClaim ? cluster.pods_using(key) : Pods{})
      pods.insert(user->key);
  }
  for (const ObjectKey& pod : pods) count_needs(pod, cluster);

  for (const ObjectKey& key : std::exchange(changed_, {})) {
    Entry& entry = entries_[key];
    const Change change{entry.sent, entry.users > 0 ? cluster.share(key) : nullptr};
    entry.sent = change.after;
    if (entry.users == 0) entries_.erase(key);
    if (change.before && (!change.after || change.before->uid != change.after->uid)) update.removed.push_back(key);
    if (!change.after || change.before == change.after || !change.is_essential()) continue;
    const Pod* pod = if_a<Pod>(change.after.get());
    update.objects.push_back(pod != nullptr && !tokens_ ? without_api_access(pod->document) : change.after->document);
    if (pod != nullptr && tokens_) tokens_->add(*pod);
  }
  std::ranges::stable_partition(update.objects,
                                [](JsonView object) { return !ObjectKey::of(object).traits().is_pod(); });
}

std::optional<std::vector<api::Task>> AssignmentStream::changed_tasks(const Cluster& cluster) {
  if (!std::exchange(are_tasks_stale_, false)) return std::nullopt;
  std::vector<api::Task> tasks;
  for (const TaskOwner* owner : TaskOwner::waiting_for(node_, cluster)) {
    for (const AssignedTask& each : owner->tasks) {
      if (each.node == node_ && !each.report.is_over) tasks.push_back(each.task);
    }
  }
  if (std::exchange(tasks_, tasks) == tasks) return std::nullopt;
  for (api::Task& task : tasks) add_objects(task, cluster);
  return tasks;
}

std::optional<api::Assignments> AssignmentStream::next(const ClusterView& view) {
  api::Assignments update{
      .is_whole = cursor_.line == 0, .network = network_.next(view), .tasks = changed_tasks(view.cluster)};
  if (update.is_whole || !changed_.empty()) add_changes(update, view.cluster);
  if (tokens_) update.tokens = tokens_->next(view);
  if (!update.network && !update.tasks && update.objects.empty() && update.removed.empty() && update.tokens.empty())
    return std::nullopt;
  ++cursor_.line;
  update.cursor = cursor_;
  return update;
}

ApiResult<void> AssignmentStream::check_cursor(const api::Cursor& reported, Instant now) {
  if (reported.stream != cursor_.stream) return out_of_step();
  if (reported.line < awaited_line_) return now - awaited_since_ < kDeliveryTimeout ? ApiResult<void>{} : out_of_step();
  awaited_line_ = cursor_.line;
  awaited_since_ = now;
  return {};
}

}  // namespace podkeeper::coordinator
