#include "coordinator/maintenance/evacuation.h"

#include "coordinator/maintenance/claims.h"
#include "coordinator/maintenance/roll_requests.h"
#include "coordinator/maintenance/volume_requests.h"
#include "coordinator/rules/disruptions.h"
#include "coordinator/rules/pod_sets.h"

namespace podkeeper::coordinator {
namespace {

std::string pod_title(const Pod& pod) { return pod.key.ns + "/" + pod.key.name; }

bool has_no_node(const Pod* pod) {
  return pod->needs_a_node() && pod->condition("PodScheduled") && pod->nominated_node().empty();
}

}  // namespace

void Evacuation::record(std::string text) {
  roll_.log.push_back({view_.now.wall, std::move(text)});
  roll_.step_began = view_.now.wall;
}

void Evacuation::drop(const Pod& pod) {
  std::erase_if(roll_.relocations, [&](const api::PodFate& fate) { return fate.uid == pod.uid; });
}

Result<std::string> Evacuation::advance(const std::string& ailment) {
  std::erase_if(roll_.relocations, [this](const api::PodFate& fate) {
    const Pod* pod = view_.cluster.find_uid<Pod>(fate.uid);
    return pod == nullptr || !pod->is_active();
  });
  if (!roll_.job.empty()) return await_move();
  if (std::string awaited = await_replacements(); !awaited.empty()) return awaited;
  if (!ailment.empty() || roll_.relocations.empty()) return ailment;
  return send_next();
}

Result<std::string> Evacuation::await_move() {
  const auto* job = view_.cluster.find<VolumeJob>("", roll_.job);
  if (job == nullptr) return Error{"the record of a move is missing"};
  const api::VolumeJob& move = job->state;
  const std::string title = "the move of " + move.subject() + " to " + move.to;
  if (!move.is_over()) return title;
  roll_.job.clear();
  if (!move.error.empty()) return Error{title + " has failed: " + move.error};
  record(fmt::format("{} is on {}, after a pause of {}", move.subject(), move.to, format_duration(move.pause)));
  return title;
}

std::string Evacuation::await_replacements() {
  std::map<std::string_view, Pods> by_set;
  for (const api::PodFate& fate : roll_.relocations) {
    const Pod* pod = view_.cluster.find_uid<Pod>(fate.uid);
    if (fate.way == api::PodFate::Way::kReplaced) by_set[pod->controller.uid].push_back(pod);
  }
  std::string awaited;
  for (const auto& [uid, pods] : by_set) {
    if (const auto* set = view_.cluster.find_uid<ReplicaSet>(uid)) {
      await_replacements_in(*set, pods, awaited);
    } else {
      for (const Pod* pod : pods) drop(*pod);
    }
  }
  return awaited;
}

void Evacuation::await_replacements_in(const PodSet& set, const Pods& old, std::string& awaited) {
  Pods others = pods_of(set, view_.cluster);
  std::erase_if(others, [&](const Pod* pod) {
    return !pod->is_active() || pod->is_withdrawn() || std::ranges::count(old, pod) > 0;
  });
  const std::string workload = workload_key_of(*old.front(), view_.cluster).describe();
  if (awaited.empty()) awaited = "the new pods of " + workload + " to be ready";
  if (std::ranges::count_if(others, [&](const Pod* pod) { return is_available(*pod, set, view_, plan_); }) >=
      set.replicas) {
    for (const Pod* pod : old) plan_.disrupt(*pod, Roll::kReason, "Its replacement is ready", view_.now.wall);
    return record(fmt::format("{} has replaced {}", workload, counted(old.size(), "pod")));
  }
  // Each pod had room elsewhere by itself, but not all of them together. The set then deletes the successor that waits.
  if (std::ssize(others) > set.replicas || std::ranges::none_of(others, has_no_node)) return;
  drop(*old.back());
  record("no node has room to replace " + pod_title(*old.back()) + ", so it stays");
}

// How far the node is with the pod's images.
api::TaskReport Evacuation::pull_for(const Pod& pod, const std::string& node) {
  auto pull = pull_ahead(roll_.id + "-" + pod.uid, {&pod}, node);
  if (!pull || !view_.cluster.find_node(node)->takes_tasks()) return {.is_over = true};
  if (tasks_.empty() || tasks_.front().task != pull->task || tasks_.front().node != node) tasks_ = {std::move(*pull)};
  return tasks_.front().report;
}

// From the back, so that a StatefulSet's highest ordinal tends to go first.
std::string Evacuation::send_next() {
  const Cluster& cluster = view_.cluster;
  const api::PodFate planned = roll_.relocations.back();
  const Pod& pod = *cluster.find_uid<Pod>(planned.uid);
  // The pods that went before it may have taken its room.
  const api::PodFate fate = fate_of(pod, means_of(roll_.request), cluster, nodes_ahead_in(roll_));
  std::string obstacle = fate.why;
  if (obstacle.empty() && !roll_.request.allows_outage && !check_eviction(pod, cluster))
    obstacle = "its disruption budget cannot spare it";
  if (obstacle.empty() && fate.way != api::PodFate::Way::kMoved) {
    const api::TaskReport pull = pull_for(pod, fate.to);
    if (!pull.is_over) return "the node " + fate.to + " to pull the images of " + pod_title(pod);
    obstacle = pull.error;
  }
  roll_.relocations.pop_back();
  obstacle.empty() ? send(pod, fate.way, roll_.phase == api::Roll::Phase::kBalancing ? planned.to : fate.to)
                   : record(pod_title(pod) + " stays: " + obstacle);
  return "the pod " + pod.key.name + " to leave";
}

void Evacuation::send(const Pod& pod, api::PodFate::Way way, const std::string& to) {
  if (way != api::PodFate::Way::kMoved) {
    plan_.disrupt(pod, Roll::kReason, "It is handed over to another node", view_.now.wall);
    return record("handing " + pod_title(pod) + " over");
  }
  const api::VolumeRequest request{api::Operation::kMove, {folder_of(*local_volume_of(pod, view_.cluster)).claim}, to};
  const auto jobs = request_volume_jobs(request, view_, plan_);
  if (!jobs) return record(pod_title(pod) + " stays: " + jobs.error().message);
  roll_.job = jobs->front().id;
  record("moving " + jobs->front().subject() + " to " + request.to);
}

}  // namespace podkeeper::coordinator
