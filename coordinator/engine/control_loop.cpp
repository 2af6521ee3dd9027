#include "coordinator/engine/control_loop.h"

#include "coordinator/kinds/controllers.h"
#include "coordinator/rules/host_paths.h"
#include "coordinator/rules/node_health.h"
#include "coordinator/rules/service_addresses.h"
#include "coordinator/rules/services.h"
#include "manifests/schema/patch.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::size_t kMostPlansInARun = 2000;
constexpr Duration kLongestRun = 20ms;
constexpr Duration kRefusalRetryDelay = 10s;
constexpr const char* kSource = "coordinator";

using Controller = Plan (*)(const StoredObject&, const ClusterView&);

Controller controller_for(const StoredObject& item) {
  static const std::map<std::string_view, Controller> kControllers{
      {"Deployment", control_deployment},   {"Event", control_event},
      {"Namespace", control_namespace},     {"Node", control_node},
      {"PersistentVolume", control_volume}, {"PersistentVolumeClaim", control_claim},
      {"ReplicaSet", control_replica_set},  {"Service", control_service},
      {"StatefulSet", control_stateful_set}};
  if (!item.node.empty()) return control_bound_pod;
  const auto found = kControllers.find(item.key.kind);
  return found == kControllers.end() ? nullptr : found->second;
}

// Takes the steps of one plan. After a create that is refused it makes no other, since those may depend on it.
class Executor {
 public:
  Executor(Registry& registry, StoredObjectPtr subject) : registry_{registry}, subject_{std::move(subject)} {}

  bool was_refused() const { return was_refused_; }

  void operator()(const Plan::Create& step) {
    if (was_refused_) return;
    const auto made = registry_.create(step.document, *manifests::find_kind(ObjectKey::of(step.document).kind));
    if (!made) (*this)(Plan::Note{true, "FailedCreate", made.error().message});
    was_refused_ = !made;
    created_ = made ? made->key().name : "";
  }

  void operator()(const Plan::Put& step) {
    json::value document = step.document;
    if (const StoredObject* old = registry_.cluster().find(ObjectKey::of(document))) {
      for (const char* field : {"uid", "creationTimestamp", "resourceVersion"})
        object_at(document, "metadata")[field] = old->metadata()[field].value();
    }
    registry_.put(std::move(document));
  }

  void operator()(const Plan::Patch& step) {
    if (const StoredObject* item = registry_.cluster().find(step.key))
      registry_.put(manifests::merge_patch(item->document, step.merge));
  }

  void operator()(const Plan::SetStatus& step) {
    const StoredObject* item = registry_.cluster().find(step.key);
    if (item == nullptr) return;
    json::value document = item->document;
    document.as_object()["status"] = step.status;
    registry_.put(std::move(document));
  }

  void operator()(const Plan::Delete& step) {
    const StoredObject* item = registry_.cluster().find(step.key);
    if (item == nullptr) return;
    if (const auto removed = registry_.remove(*item, {step.grace}); !removed)
      (*this)(Plan::Note{
          .warning = true, .reason = "FailedDelete", .message = removed.error().message, .is_standing = true});
  }

  void operator()(const Plan::Erase& step) { registry_.erase(step.key); }

  void operator()(const Plan::Note& step) {
    if (step.names_created && was_refused_) return;
    const StoredObject* item = step.about.empty() ? subject_.get() : registry_.cluster().find_uid(step.about);
    const api::Event event{registry_.now().wall, step.warning, step.reason,
                           step.message + (step.names_created ? created_ : "")};
    if (item == nullptr || (step.is_standing && registry_.has_recorded_lately(item->key, item->uid, event, kSource)))
      return;
    registry_.record(item->key, item->uid, event, kSource);
  }

 private:
  Registry& registry_;
  StoredObjectPtr subject_;
  std::string created_;
  bool was_refused_ = false;
};

bool needs_a_node(const StoredObject& item) { return item.key.kind == "Pod" && item.node.empty() && item.is_active(); }

}  // namespace

void ControlLoop::mark(const StoredObject* item) {
  if (item != nullptr) marked_.insert(item->uid);
}

void ControlLoop::mark(const StoredObjects& items) {
  for (const StoredObject* item : items) mark(item);
}

void ControlLoop::notice_everything() {
  for (const auto& [key, item] : registry_.cluster().all()) {
    mark(item.get());
    if (needs_a_node(*item)) unplaced_.insert(item->uid);
  }
  may_have_room_ = true;
}

void ControlLoop::notice_owners(const StoredObject& version) {
  const Cluster& cluster = registry_.cluster();
  for (const JsonView reference : version.metadata()["ownerReferences"].items()) {
    const StoredObject* owner = cluster.find_uid(reference["uid"].text());
    mark(owner);
    // A Deployment counts its sets' pods itself.
    if (owner != nullptr) mark(cluster.find_uid(owner->controller()["uid"].text()));
  }
}

void ControlLoop::notice_pod(const Change& change) {
  const Cluster& cluster = registry_.cluster();
  const StoredObject& pod = change.item();
  for (const StoredObject* service : cluster.list("Service", pod.key.ns)) {
    if (selects(*service, pod) || (change.before && selects(*service, *change.before))) mark(service);
  }
  const bool was_nominated = change.before && change.before->status()["nominatedNodeName"];
  may_have_room_ = may_have_room_ || (was_nominated && (!change.after || !pod.status()["nominatedNodeName"]));
  if (!change.is_essential()) return;
  // It may be the next one's turn to go.
  if (change.before) mark(cluster.highest_running_sibling(*change.before));
  if (change.after && needs_a_node(pod)) {
    unplaced_.insert(pod.uid);
    to_place_.insert(pod.uid);
  } else {
    unplaced_.erase(pod.uid);
  }
  if (pod.is_placed) (change.before && change.before->is_placed ? may_have_room_ : has_new_neighbours_) = true;
  for (const ObjectKey& claim : pod.claims()) {
    mark(cluster.find(claim));
    if (pod.is_placed && (!change.after || pod.is_finished())) mark(cluster.unplaced_pods_using(claim));
  }
  mark(cluster.find({"StatefulSet", pod.key.ns, pod.key.name.substr(0, pod.key.name.rfind('-'))}));
  if (change.after && !pod.controller()) mark(cluster.list("ReplicaSet", pod.key.ns));
}

void ControlLoop::notice_node(const Change& change) {
  const Cluster& cluster = registry_.cluster();
  const auto readiness = [](const StoredObjectPtr& node) {
    return node ? node->condition("Ready")["status"].text() : "absent";
  };
  if (readiness(change.before) == readiness(change.after) && !change.is_essential()) return;
  // Whether a silent node's pods are evicted depends on how many others are silent.
  for (const StoredObject* other : cluster.nodes()) {
    // And one that has no range may now get one.
    if (is_silent(*other) || (!change.after && !range_of(*other, registry_.settings().network))) mark(other);
  }
  for (const StoredObject* pod : cluster.pods_on(change.item().key.name)) {
    mark(pod);
    mark(cluster.find_uid(pod->controller()["uid"].text()));
  }
  // One may be waiting for a pod that is not its own, or for the node of a volume.
  mark(cluster.list("StatefulSet"));
  mark(cluster.list("Service"));
}

void ControlLoop::notice(const Change& change) {
  const Cluster& cluster = registry_.cluster();
  const StoredObject& item = change.item();
  const std::string& kind = item.key.kind;
  change.after ? mark(&item) : wakes_.set(item.uid, std::nullopt);
  for (const StoredObjectPtr& version : {change.before, change.after}) {
    if (version) notice_owners(*version);
    if (version && kind == "EndpointSlice") mark(cluster.find(version->service()));
  }
  if (!change.after || (item.is_deleting() && change.is_essential())) mark(cluster.dependents(item.uid));
  if (const StoredObject* ns = change.after ? nullptr : cluster.find({"Namespace", "", item.key.ns})) mark(ns);

  if (kind == "Pod") return notice_pod(change);
  if (kind == "Node") notice_node(change);
  if (kind == "ReplicaSet" && !item.controller() && change.is_essential())
    mark(cluster.list("Deployment", item.key.ns));
  if (kind == "PriorityClass") {
    for (const char* waiting : {"ReplicaSet", "StatefulSet"}) mark(cluster.list(waiting));
  }
  if (kind == "PersistentVolumeClaim") {
    mark(cluster.find({"PersistentVolume", "", item.spec()["volumeName"].string()}));
    mark(cluster.unplaced_pods_using(item.key));
    if (!change.after) mark(cluster.list("StatefulSet", item.key.ns));
  }
  if (kind == "PersistentVolume")
    mark(cluster.find_uid((change.before ? *change.before : item).spec()["claimRef"]["uid"].text()));
  // An operator has changed where a pod must stay.
  if (const auto pod = pod_of_node_record(item.key); pod && change.before) {
    mark(cluster.find(*pod));
    may_have_room_ = true;
  }
  if (kind == "StatefulSet" && change.before && change.is_essential()) may_have_room_ = true;
  if (kind == "StorageClass" || (kind == "PersistentVolume" && !item.spec()["claimRef"]["uid"]))
    mark(cluster.list("PersistentVolumeClaim"));
  may_have_room_ = may_have_room_ || kind == "Node" || kind == "Namespace" || kind == "StorageClass" ||
                   kind.starts_with("PersistentVolume");
}

// Controllers and the scheduler take turns, so that many changes to one set's pods are seen in one pass.
bool ControlLoop::refill() {
  const Cluster& cluster = registry_.cluster();
  round_.assign(marked_.begin(), marked_.end());
  marked_.clear();
  if (!queue_.empty()) return true;
  StoredObjects pods;
  for (const std::string& uid : may_have_room_ || has_new_neighbours_ ? unplaced_ : to_place_) {
    const StoredObject* pod = cluster.find_uid(uid);
    if (pod != nullptr && (may_have_room_ || to_place_.contains(uid) || pod->spec()["affinity"]["podAffinity"] ||
                           pod->spec()["topologySpreadConstraints"]))
      pods.push_back(pod);
  }
  may_have_room_ = has_new_neighbours_ = false;
  to_place_.clear();
  std::ranges::stable_sort(pods, std::greater{}, &StoredObject::priority);
  for (const StoredObject* pod : pods) queue_.push_back(pod->uid);
  return !round_.empty() || !queue_.empty();
}

void ControlLoop::run() {
  for (std::string& uid : wakes_.take_due(registry_.now().monotonic)) marked_.insert(std::move(uid));
  const Cluster& cluster = registry_.cluster();
  const Instant end = registry_.now().monotonic + kLongestRun;
  for (std::size_t count = 0; count < kMostPlansInARun && registry_.now().monotonic < end; ++count) {
    if (round_.empty() && queue_.empty() && !refill()) return;
    std::deque<std::string>& source = round_.empty() ? queue_ : round_;
    const std::string uid = std::move(source.front());
    source.pop_front();
    if (&source == &round_) {
      control(uid);
    } else if (const StoredObject* pod = cluster.find_uid(uid); pod != nullptr && needs_a_node(*pod)) {
      carry_out(schedule(*pod, {cluster, registry_.now(), registry_.settings()}), cluster.share(pod->key));
    }
  }
}

bool ControlLoop::is_settled() const {
  return marked_.empty() && round_.empty() && queue_.empty() && to_place_.empty() && !may_have_room_ &&
         !has_new_neighbours_;
}

void ControlLoop::control(const std::string& uid) {
  const StoredObject* item = registry_.cluster().find_uid(uid);
  if (item == nullptr) return;
  const StoredObjectPtr subject = registry_.cluster().share(item->key);
  const ClusterView view{registry_.cluster(), registry_.now(), registry_.settings()};
  std::optional<Instant> wake;
  for (const Controller controller : {Controller{collect_garbage}, controller_for(*subject)}) {
    // A change to it brings on the next look, and what the collector cannot change must not silence its controller.
    if (controller == nullptr || registry_.cluster().find(subject->key) != subject.get()) break;
    const Plan plan = controller(*subject, view);
    if (plan.again_in) keep_earliest(wake, view.now.monotonic + *plan.again_in);
    wakes_.set(uid, wake);
    carry_out(plan, subject);
  }
}

void ControlLoop::carry_out(const Plan& plan, const StoredObjectPtr& subject) {
  Executor executor{registry_, subject};
  for (const Plan::Step& step : plan.steps) std::visit(executor, step);
  if (executor.was_refused()) wakes_.set(subject->uid, registry_.now().monotonic + kRefusalRetryDelay);
}

}  // namespace podkeeper::coordinator
