#include "coordinator/engine/control_loop.h"

#include "coordinator/engine/garbage.h"
#include "coordinator/engine/writer.h"
#include "coordinator/kinds/all.h"
#include "coordinator/scheduler/scheduler.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::size_t kMostPlansInARun = 2000;
constexpr Duration kLongestRun = 20ms;
constexpr Duration kRefusalRetryDelay = 10s;

// Takes the steps of one plan. After a create that is refused it makes no other, since those may depend on it.
class Executor {
 public:
  Executor(Writer writer, StoredObjectPtr subject) : writer_{std::move(writer)}, subject_{std::move(subject)} {}

  bool was_refused() const { return was_refused_; }

  void operator()(Plan::Create step) {
    if (was_refused_) return;
    const auto made = writer_.add(std::move(step.document));
    if (!made) writer_.note(*subject_, {true, "FailedCreate", made.error().message});
    was_refused_ = !made;
    created_ = made ? *made : "";
  }

  void operator()(Plan::Put step) {
    json::value& document = step.document;
    if (const StoredObject* old = writer_.cluster().find(ObjectKey::of(document))) {
      for (const char* field : {"uid", "creationTimestamp", "resourceVersion"})
        object_at(document, "metadata")[field] = old->metadata()[field].value();
    }
    writer_.put(std::move(document));
  }

  void operator()(const Plan::Patch& step) {
    if (const StoredObject* object = writer_.cluster().find(step.key)) writer_.patch(*object, step.merge);
  }

  void operator()(const Plan::SetStatus& step) {
    const StoredObject* object = writer_.cluster().find(step.key);
    if (object == nullptr) return;
    json::value document = object->document;
    document.as_object()["status"] = step.status;
    writer_.put(std::move(document));
  }

  void operator()(const Plan::Delete& step) {
    const StoredObject* object = writer_.cluster().find(step.key);
    if (object == nullptr) return;
    if (const auto removed = writer_.remove(*object, {step.grace}); !removed)
      writer_.note(*subject_, {true, "FailedDelete", removed.error().message, true});
  }

  void operator()(const Plan::Erase& step) { writer_.erase(step.key); }

  void operator()(Plan::Note step) {
    if (step.names_created && was_refused_) return;
    if (step.names_created) step.message += created_;
    const StoredObject* object = step.about.empty() ? subject_.get() : writer_.cluster().find_uid(step.about);
    if (object != nullptr) writer_.note(*object, step);
  }

 private:
  Writer writer_;
  StoredObjectPtr subject_;
  std::string created_;
  bool was_refused_ = false;
};

}  // namespace

void carry_out_request(Plan plan, const Writer& writer, StoredObjectPtr subject) {
  Executor executor{writer, std::move(subject)};
  for (Plan::Step& step : plan.steps) std::visit(executor, std::move(step));
}

void ControlLoop::notice_everything() {
  for (const auto& [key, object] : registry_.cluster().all()) {
    woken_.add(object.get());
    if (const Pod* pod = if_a<Pod>(object.get()); pod != nullptr && pod->needs_a_node()) unplaced_.insert(pod->uid);
  }
  woken_.retries_placement = true;
}

void ControlLoop::wake_owners(const StoredObject& version) {
  const Cluster& cluster = registry_.cluster();
  for (const OwnerReference& reference : version.owners()) {
    const StoredObject* owner = cluster.find_uid(reference.uid);
    woken_.add(owner);
    // The owner's controller too: a Deployment counts its sets' pods itself.
    if (owner != nullptr) woken_.add(cluster.find_uid(owner->controller.uid));
  }
}

void ControlLoop::queue_for_placement(const Change& change) {
  const Pod* pod = if_a<Pod>(&change.object());
  if (pod == nullptr || !change.is_essential()) return;
  if (change.after && pod->needs_a_node()) {
    unplaced_.insert(pod->uid);
    to_place_.insert(pod->uid);
  } else {
    unplaced_.erase(pod->uid);
  }
  const bool was_placed = change.before && as<Pod>(*change.before).is_placed;
  if (pod->is_placed) (was_placed ? woken_.retries_placement : has_new_neighbours_) = true;
}

void ControlLoop::notice(const Change& change) {
  const Cluster& cluster = registry_.cluster();
  const StoredObject& object = change.object();
  change.after ? woken_.add(&object) : timers_.set(object.uid, std::nullopt);
  for (const StoredObjectPtr& version : {change.before, change.after}) {
    if (version) wake_owners(*version);
  }
  if (!change.after || (object.is_deleting() && change.is_essential())) woken_.add(cluster.dependents(object.uid));
  if (!change.after) woken_.add(cluster.find_namespace(object.key.ns));
  queue_for_placement(change);
  const ClusterView view = registry_.view();
  for (const KindHandler* handler : all_handlers()) {
    for (const Trigger& trigger : handler->triggers) {
      if (trigger.kind == object.key.kind) trigger.wake(change, view, woken_);
    }
  }
}

// Controllers and the scheduler take turns, so that many changes to one set's pods are seen in one pass.
bool ControlLoop::refill() {
  const Cluster& cluster = registry_.cluster();
  round_.assign(woken_.uids.begin(), woken_.uids.end());
  woken_.uids.clear();
  if (!queue_.empty()) return true;
  Pods pods;
  for (const std::string& uid : woken_.retries_placement || has_new_neighbours_ ? unplaced_ : to_place_) {
    const Pod* pod = cluster.find_uid<Pod>(uid);
    if (pod != nullptr &&
        (woken_.retries_placement || to_place_.contains(uid) || pod->pod_affinity().source || !pod->spread().empty()))
      pods.push_back(pod);
  }
  woken_.retries_placement = has_new_neighbours_ = false;
  to_place_.clear();
  std::ranges::stable_sort(pods, std::greater{}, &Pod::priority);
  for (const StoredObject* pod : pods) queue_.push_back(pod->uid);
  return !round_.empty() || !queue_.empty();
}

void ControlLoop::run() {
  for (std::string& uid : timers_.take_due(registry_.now().monotonic)) woken_.uids.insert(std::move(uid));
  const Cluster& cluster = registry_.cluster();
  const Instant end = registry_.now().monotonic + kLongestRun;
  for (std::size_t count = 0; count < kMostPlansInARun && registry_.now().monotonic < end; ++count) {
    if (round_.empty() && queue_.empty() && !refill()) return;
    std::deque<std::string>& source = round_.empty() ? queue_ : round_;
    const std::string uid = std::move(source.front());
    source.pop_front();
    if (&source == &round_) {
      control(uid);
    } else if (const Pod* pod = cluster.find_uid<Pod>(uid); pod != nullptr && pod->needs_a_node()) {
      carry_out(schedule(*pod, registry_.view()), cluster.share(pod->key), "system:scheduler");
    }
  }
}

bool ControlLoop::is_settled() const {
  return woken_.uids.empty() && round_.empty() && queue_.empty() && to_place_.empty() && !woken_.retries_placement &&
         !has_new_neighbours_;
}

void ControlLoop::control(const std::string& uid) {
  const StoredObject* object = registry_.cluster().find_uid(uid);
  if (object == nullptr) return;
  const StoredObjectPtr subject = registry_.cluster().share(object->key);
  const ClusterView view = registry_.view();
  std::optional<Instant> wake;
  for (const auto controller : {&collect_garbage, handler_for(subject->key.kind).control}) {
    // If the collector has changed the object, that change wakes it again. If not, its own controller must still run.
    if (controller == nullptr || registry_.cluster().find(subject->key) != subject.get()) break;
    Plan plan = controller(*subject, view);
    if (plan.again_in) keep_earliest(wake, view.now.monotonic + *plan.again_in);
    timers_.set(uid, wake);
    if (!plan.steps.empty())
      carry_out(std::move(plan), subject,
                controller == &collect_garbage ? "system:garbage-collector" : "system:controller:" + subject->key.kind);
  }
}

void ControlLoop::carry_out(Plan plan, const StoredObjectPtr& subject, std::string author) {
  Executor executor{Writer{registry_, {std::move(author)}}, subject};
  for (Plan::Step& step : plan.steps) std::visit(executor, std::move(step));
  if (executor.was_refused()) timers_.set(subject->uid, registry_.now().monotonic + kRefusalRetryDelay);
}

}  // namespace podkeeper::coordinator
