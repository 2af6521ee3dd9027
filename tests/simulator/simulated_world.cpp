#include "tests/simulator/simulated_world.h"

#include <fmt/core.h>

#include "api/kube/paths.h"
#include "coordinator/engine/apply.h"
#include "coordinator/maintenance/roll_requests.h"
#include "coordinator/maintenance/volume_requests.h"
#include "manifests/objects/failover.h"
#include "tests/simulator/simulated_cluster.h"
#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

using coordinator::StoredObject;

Drift random_drift(SimulatedTime& time, std::int64_t largest) {
  return {time.below(static_cast<int>(2 * largest + 1)) - largest};
}

}  // namespace

SimulatedWorld::SimulatedWorld(const Options& options)
    : time_{options.seed}, coordinator_{time_, options.settings, random_drift(time_, options.largest_drift)} {
  coordinator_.on_change = [this](const coordinator::Change& change) { check_change(change); };
  coordinator_.on_durable_change = [this](const coordinator::Change& change) { workloads_.check_durable(change); };
  for (const std::string_view name : words(options.machines)) {
    SimulatedMachine& machine =
        machines_.emplace_back(time_, coordinator_, disks_, std::string{name},
                               Drift{random_drift(time_, options.largest_drift).per_mille - options.lag});
    machine.on_reboot = [this, &machine] {
      history_.push_back(at(time_.now(), "reboot of " + machine.name()));
      const auto* roll = coordinator_.is_up() ? coordinator::Roll::under_way(coordinator_.cluster()) : nullptr;
      for (const api::Turn& turn : roll != nullptr ? roll->state.turns : std::vector<api::Turn>{})
        require(
            turn.node == machine.name() || turn.step != api::Turn::Step::kDone || !(*this)[turn.node].is_rebooting(),
            turn.node, "is rebooted together with another node");
    };
    machine.node().on_happening = [this, &machine](const std::string& pod, const std::string& what) {
      history_.push_back(at(time_.now(), fmt::format("{} {} on {}", pod, what, machine.name())));
      if (what == "start") check_start(machine, pod);
      if (what == "SIGTERM") check_stop(machine, pod);
    };
  }
  advance(1s);
}

SimulatedMachine& SimulatedWorld::operator[](const std::string& name) {
  const auto found = std::ranges::find(machines_, name, &SimulatedMachine::name);
  require(found != machines_.end(), name, "is no machine");
  return *found;
}

SimulatedMachine& SimulatedWorld::home_of(const std::string& pod) {
  const std::vector<std::string> homes = running(pod);
  require(homes.size() == 1, pod, "is not running exactly once");
  return (*this)[homes.front()];
}

bool SimulatedWorld::run_next(Duration end) {
  Duration next =
      std::min(time_.next_event().value_or(Duration::max()), coordinator_.next_event().value_or(Duration::max()));
  SimulatedMachine* first = nullptr;
  for (SimulatedMachine& machine : machines_) {
    if (const Duration own = machine.next_event().value_or(Duration::max()); own <= next)
      std::tie(next, first) = std::pair{own, &machine};
  }
  time_.move_to(std::min(next, end));
  if (next > end) return false;
  if (first != nullptr) {
    first->node();
  } else {
    time_.next_event() == next ? time_.run_next() : coordinator_.step();
  }
  return true;
}

void SimulatedWorld::advance(Duration duration) {
  constexpr int kMostEvents = 200'000;
  const Duration end = time_.now() + duration;
  for (int count = 0; run_next(end); ++count) require(count < kMostEvents, "the cluster", "never comes to rest");
}

Duration SimulatedWorld::await(const std::string& what, const std::function<bool()>& condition,
                               Duration request_timeout) {
  const Duration began = time_.now();
  while (!condition()) require(run_next(began + request_timeout), what, "did not happen in time");
  return time_.now() - began;
}

void SimulatedWorld::apply(const std::string& yaml) {
  const auto file = manifests::parse_manifests(yaml);
  if (has_errors(file.diagnostics)) throw std::runtime_error{file.diagnostics.back().format("yaml")};
  for (const manifests::Object& object : file.objects) {
    if (const auto applied = apply_manifest(coordinator_.writer(), object.document); !applied)
      throw std::runtime_error{applied.error().message};
  }
}

void SimulatedWorld::ask(const char* method, const std::string& object, const json::value& body) {
  // It may have a subresource after it.
  const auto end = std::min(object.find('/', object.find('/') + 1), object.size());
  const api::Request request =
      api::json_request(method, api::object_path(key_of(object.substr(0, end))) + object.substr(end), body);
  is_operator_writing_ = true;
  const auto answer = serve_operator(coordinator_.registry(), request);
  is_operator_writing_ = false;
  if (!answer) throw std::runtime_error{answer.error().message};
}

void SimulatedWorld::patch(const std::string& object, const json::value& merge) { ask("PATCH", object, merge); }

void SimulatedWorld::remove(const std::string& object) { ask("DELETE", object, json::object{}); }

api::RollAnswer SimulatedWorld::roll(const api::RollRequest& request) {
  coordinator::Plan plan;
  api::RollAnswer answer = request_roll(request, coordinator_.registry().view(), plan);
  carry_out_request(std::move(plan), coordinator_.writer());
  return answer;
}

void SimulatedWorld::cancel_roll() {
  coordinator::Plan plan;
  if (coordinator::cancel_roll(coordinator_.registry().view(), plan))
    carry_out_request(std::move(plan), coordinator_.writer());
}

std::string SimulatedWorld::move(const std::string& claim, const std::string& to) {
  coordinator::Plan plan;
  const auto jobs =
      request_volume_jobs({api::Operation::kMove, {key_of("pvc/" + claim)}, to}, coordinator_.registry().view(), plan);
  if (!jobs) throw std::runtime_error{jobs.error().message};
  carry_out_request(std::move(plan), coordinator_.writer());
  return jobs->front().id;
}

const StoredObject* SimulatedWorld::find(const std::string& object) const {
  return coordinator_.cluster().find(key_of(object));
}

std::string SimulatedWorld::field(const std::string& object, const std::string& path) const {
  return find(object) == nullptr ? "" : at_path(find(object)->document, path).spelling();
}

std::vector<std::string> SimulatedWorld::events(const std::string& object) const {
  std::vector<std::string> found;
  const manifests::ObjectKey key = key_of(object);
  for (const StoredObject* event : coordinator_.cluster().list("Event")) {
    const JsonView about = (*event)["involvedObject"];
    if (about["kind"].text() == key.kind && about["name"].text() == key.name)
      found.push_back((*event)["reason"].string() + ": " + (*event)["message"].string());
  }
  return found;
}

std::vector<std::string> SimulatedWorld::running(const std::string& prefix) const {
  std::vector<std::string> homes;
  for (const SimulatedMachine& machine : machines_) {
    for (const auto& pod : machine.view().running_pods()) {
      if (pod.name.starts_with(prefix)) homes.push_back(machine.name());
    }
  }
  return homes;
}

std::string SimulatedWorld::unrest() const {
  const coordinator::Cluster& cluster = coordinator_.cluster();
  if (const auto* roll = coordinator::Roll::under_way(cluster)) return "the roll waits for " + roll->state.message;
  for (const auto* job : cluster.list<coordinator::VolumeJob>()) {
    if (!job->state.is_over() || !job->tasks.empty()) return "a volume job is not over: " + to_text(job->document);
  }
  std::int64_t wanted = 0;
  for (const char* kind : {"ReplicaSet", "StatefulSet"}) {
    for (const StoredObject* set : cluster.list(kind)) {
      const std::int64_t replicas = coordinator::number_in(set->spec()["replicas"]);
      wanted += replicas;
      if (set->status()["readyReplicas"].integer() != replicas || set->status()["replicas"].integer() != replicas ||
          set->status()["currentRevision"].text() != set->status()["updateRevision"].text())
        return set->key.describe() + " has the status " + to_text(set->status().value());
    }
  }
  for (const StoredObject* set : cluster.list("DaemonSet")) {
    wanted += std::ssize(machines_);
    for (const char* count : {"numberReady", "updatedNumberScheduled"}) {
      if (set->status()[count].integer() != std::ssize(machines_))
        return set->key.describe() + " has the status " + to_text(set->status().value());
    }
  }
  const WallTime now = coordinator_.moment().wall;
  // A CronJob never comes to rest, but each of its Jobs must.
  for (const StoredObject* job : cluster.list("Job")) {
    if (!job->condition("Complete") && (!job->controller || job->created() + 1min < now))
      return job->key.describe() + " has the status " + to_text(job->status().value());
  }
  for (const SimulatedMachine& machine : machines_) {
    const coordinator::Node* node = cluster.find_node(machine.name());
    if (node == nullptr || !node->is_ready() || node->spec()["taints"]) return machine.name() + " is not in service";
    for (const auto& pod : machine.view().running_pods()) {
      const coordinator::Pod* listed = cluster.find_uid<coordinator::Pod>(pod.uid);
      if (listed != nullptr && listed->controller.source["kind"].text() == "Job") continue;
      if (listed == nullptr || listed->node != machine.name() || !listed->is_active() || !listed->is_ready())
        return pod.name + " runs on " + machine.name() + ", and is not listed so";
      const auto& tokens = machine.view().node().pods().at(pod.uid).live.tokens;
      if (!tokens || tokens->empty()) return pod.name + " has no token on " + machine.name();
      --wanted;
    }
  }
  for (const coordinator::Pod* pod : cluster.list<coordinator::Pod>()) {
    if (pod->is_deleting()) return pod->key.name + " is still being deleted";
  }
  return wanted == 0 ? stale_rules() : "pods are listed as ready that do not run";
}

std::string SimulatedWorld::stale_rules() const {
  const coordinator::Cluster& cluster = coordinator_.cluster();
  for (const auto* service : cluster.list<coordinator::Service>()) {
    const auto address = Ipv4::parse(service->spec()["clusterIP"].text());
    std::set<std::string> ready;
    for (const coordinator::Pod* pod : cluster.list<coordinator::Pod>()) {
      if (service->selects(*pod) && pod->is_ready()) ready.insert(pod->status()["podIP"].string());
    }
    for (const SimulatedMachine& machine : machines_) {
      std::set<std::string> reached;
      for (const runtime::Forward& forward : machine.view().network().forwards) {
        for (const runtime::Target& target :
             forward.address == address ? forward.targets : std::vector<runtime::Target>{})
          reached.insert(target.address.text());
      }
      if (address && reached != ready) return machine.name() + " has stale rules for " + service->key.name;
    }
  }
  return "";
}

void SimulatedWorld::check_change(const coordinator::Change& change) {
  const StoredObject& item = change.object();
  if (item.key.kind.starts_with("PersistentVolume")) {
    require(change.after && !item.is_deleting() && item.status()["phase"].text() != "Lost", item.key.name, "was lost");
  }
  WorkloadInvariants::check(change, coordinator_.cluster());
  if (item.key.kind != "Pod" || !change.after) return;
  const coordinator::Pod& pod = as<coordinator::Pod>(item);
  if (const coordinator::Node* node = coordinator_.cluster().find_node(pod.node);
      node != nullptr && pod.is_placed && !(change.before && as<coordinator::Pod>(*change.before).is_placed))
    require(coordinator_.cluster().load(pod.node).requested.cpu <= node->allocatable.cpu, pod.node,
            "was overcommitted");
  check_order(change);
}

void SimulatedWorld::check_order(const coordinator::Change& change) const {
  const coordinator::Pod& pod = as<coordinator::Pod>(*change.after);
  const coordinator::Cluster& cluster = coordinator_.cluster();
  const StoredObject* set = cluster.find_uid(manifests::stateful_set_of(pod.document)["uid"].text());
  if (set == nullptr || set->spec()["podManagementPolicy"].text() != "OrderedReady") return;
  const std::int64_t ordinal = pod.ordinal_in(set->key.name).value();
  const auto sibling = [&](std::int64_t other) {
    return cluster.find<coordinator::Pod>("default", set->key.name + "-" + std::to_string(other));
  };
  for (std::int64_t lower = 0; !change.before && lower < ordinal; ++lower)
    require(sibling(lower) != nullptr && sibling(lower)->is_ready(), pod.key.name,
            "was made before a lower ordinal was ready");
  const bool is_shed = change.before && !change.before->is_deleting() && pod.is_deleting() && !pod.is_force_deleted() &&
                       !is_operator_writing_ && !pod.condition("DisruptionTarget") &&
                       ordinal >= set->spec()["replicas"].integer();
  require(!is_shed || sibling(ordinal + 1) == nullptr, pod.key.name,
          "was scaled away before a higher ordinal was gone");
}

void SimulatedWorld::check_start(const SimulatedMachine& machine, const std::string& pod) {
  const auto here = machine.view().running_pods();
  std::int64_t cpu = 0;
  for (const auto& each : here) cpu += each.cpu;
  require(cpu <= SimulatedNode::kCapacity.cpu, machine.name(), "runs more than it has room for");

  int copies = 0;
  for (const SimulatedMachine& other : machines_) copies += other.view().copies_running(pod);
  require(copies == 1, pod, "runs twice");

  const SimulatedNode::RunningPod& started = *std::ranges::find(here, pod, &SimulatedNode::RunningPod::name);
  require(!started.address || std::ranges::count(here, started.address, &SimulatedNode::RunningPod::address) == 1, pod,
          "has another pod's address");

  const std::string& folder = started.folder;
  require(volumes_.emplace(pod, folder).first->second == folder, pod, "was started with other data than it had");
  if (folder.starts_with("/state")) disks_.write(machine.name(), Path{folder}.filename());
}

void SimulatedWorld::check_stop(const SimulatedMachine& machine, const std::string& pod) {
  const auto queued = [&](const std::string& name) { return machine.view().shutdown_member(name); };
  const auto* member = queued(pod);
  if (member == nullptr || member->queue.empty()) return;
  for (const auto& other : machine.view().running_pods()) {
    const auto* before = queued(other.name);
    // One whose stop window is over keeps its grace, but is no longer waited for.
    if (before != nullptr && before->may_straggle() &&
        machine.view().moment().monotonic >= machine.view().node().shutdown().report()->began + before->deadline)
      continue;
    require(before == nullptr || before->queue != member->queue || before->ordinal <= member->ordinal, pod,
            "was stopped by a shutdown before a higher ordinal had ended");
  }
}

}  // namespace podkeeper::testing
