#include "coordinator/maintenance/volume_requests.h"

#include "coordinator/maintenance/claims.h"
#include "coordinator/maintenance/inventory.h"
#include "coordinator/rules/volumes.h"

namespace podkeeper::coordinator {
namespace {

using api::Operation;

Result<VolumeJobs> jobs_for_claims(const api::VolumeRequest& request, const std::vector<ObjectKey>& claims,
                                   const Cluster& cluster) {
  VolumeJobs jobs;
  std::set<ObjectKey> taken;
  for (const ObjectKey& claim : claims) {
    if (taken.contains(claim)) continue;
    auto folders = folders_with(claim, cluster);
    if (!folders) return folders.error();
    const bool is_local = volume_of(claim, cluster)->is_of_local_class;
    if (request.operation == Operation::kMove && !is_local)
      return Error{"the claim " + claim.name + " is not of the class local, and only those can be moved"};
    if (request.operation == Operation::kMove) std::erase_if(*folders, std::not_fn(&api::VolumeFolder::is_local));
    const auto has_arrived = [&](const api::VolumeFolder& folder) {
      return home_of(*volume_of(folder.claim, cluster)) == request.to;
    };
    if (request.operation == Operation::kMove && !std::ranges::all_of(*folders, has_arrived))
      std::erase_if(*folders, has_arrived);
    for (const api::VolumeFolder& folder : *folders) taken.insert(folder.claim);
    // A restore chooses its snapshot by the first.
    std::ranges::stable_partition(*folders, [&](const api::VolumeFolder& folder) { return folder.claim == claim; });
    jobs.push_back({.operation = request.operation,
                    .folders = std::move(*folders),
                    .to = request.to,
                    .snapshot = request.snapshot});
  }
  return jobs;
}

Result<VolumeJobs> jobs_for_whole_backup(const api::VolumeRequest& request, bool is_scheduled, const Cluster& cluster) {
  std::vector<ObjectKey> claims;
  for (const Volume* volume : lasting_volumes(cluster)) {
    if (folder_of(*volume).was_used) claims.push_back(folder_of(*volume).claim);
  }
  auto jobs = jobs_for_claims(request, claims, cluster);
  if (!jobs) return jobs;
  const Nodes nodes = cluster.nodes();
  const bool has_claims = !jobs->empty();
  if (is_scheduled || std::ranges::any_of(nodes, [](const Node* node) { return node->health.backs_up_cluster; }))
    jobs->push_back({.operation = Operation::kClusterBackup});
  if (!is_scheduled || !has_claims) return jobs;
  for (const Node* node : one_node_per_repository(cluster))
    jobs->push_back({.operation = Operation::kForget, .from = node->key.name});
  return jobs;
}

VolumeJobs jobs_for_leftovers(const std::vector<api::Leftover>& leftovers) {
  VolumeJobs jobs;
  for (const api::Leftover& leftover : leftovers) {
    auto job = std::ranges::find(jobs, leftover.node, &api::VolumeJob::from);
    if (job == jobs.end()) job = jobs.insert(job, {.operation = Operation::kPrune, .from = leftover.node});
    job->folders.push_back(leftover.folder);
  }
  return jobs;
}

Result<const Node*> working_node(const std::string& name, bool needs_repository, const Cluster& cluster) {
  const Node* node = cluster.find_node(name);
  if (node == nullptr) return Error{"there is no node " + quote(name)};
  if (!node->is_ready()) return Error{"the node " + name + " is not Ready"};
  if (!node->takes_tasks()) return Error{"the node " + name + " runs an earlier release of podkeeper; upgrade it"};
  if (needs_repository && node->health.repository.empty())
    return Error{"the node " + name + " has no backupRepository in its settings"};
  return node;
}

// The node that has the folders, or else one that can reach them.
Result<std::string> node_with(const Folders& folders, const Cluster& cluster) {
  std::set<std::string> homes;
  for (const api::VolumeFolder& folder : folders) homes.insert(home_of(*cluster.find<Volume>("", folder.volume)));
  homes.erase("");
  if (homes.size() > 1)
    return Error{"these claims belong together, and are on the different nodes " + join(homes, " and ")};
  if (!homes.empty()) return *homes.begin();
  for (const Pod* pod : users_of(folders, cluster)) {
    if (pod->may_have_processes()) return pod->node;
  }
  for (const Node* node : cluster.nodes()) {
    const bool reaches =
        folders.front().place != api::VolumeFolder::Place::kSharedRoot || node->annotation(api::kSharedRootAnnotation);
    if (reaches && working_node(node->key.name, true, cluster)) return node->key.name;
  }
  return Error{"no Ready node both reaches its files and has a backupRepository"};
}

Result<void> check_target(const api::VolumeJob& job, const Cluster& cluster) {
  const bool is_restore = job.operation == Operation::kRestore;
  const auto to = working_node(job.to, is_restore, cluster);
  if (!to && is_restore && job.to == job.from) return Error{to.error().message + "; --to chooses another"};
  if (!to) return to.error();
  if (job.to == job.from && !is_restore) return {};
  if (const auto from = working_node(job.from, false, cluster); !from && !is_restore) return from.error();
  for (const api::VolumeFolder& folder : job.to != job.from ? job.folders : Folders{}) {
    if (folder.place == api::VolumeFolder::Place::kOwnPath)
      return Error{"the volume of " + folder.claim_name() + " is not of a built-in class, and must stay on " +
                   job.from};
  }
  for (const Pod* pod : users_of(job.folders, cluster)) {
    const Node* node = cluster.find_node(pod->node);
    if (pod->may_have_processes() && node != nullptr && node->is_silent())
      return Error{fmt::format(
          "the pod {0} may still be running on the silent node {1}; if that is off, run: podkeeper delete node {1}",
          pod->key.name, pod->node)};
  }
  const std::string refusal = move_refusal(job.folders, **to, cluster);
  return refusal.empty() ? Result<void>{} : Error{refusal};
}

Result<void> check_leftovers(const api::VolumeJob& job, const Cluster& cluster) {
  for (const api::VolumeFolder& folder : job.folders) {
    const auto leftover = leftover_at(job.from, {folder.place, folder.path}, cluster);
    if (!leftover) return Error{quote(folder.path) + " is in use"};
    if (!leftover->kept_for.empty()) return Error{quote(folder.path) + " is kept, since " + leftover->kept_for};
  }
  return {};
}

bool share_a_volume(const api::VolumeJob& one, const api::VolumeJob& other) {
  return std::ranges::find_first_of(one.folders, other.folders, {}, &api::VolumeFolder::volume,
                                    &api::VolumeFolder::volume) != one.folders.end();
}

// restic needs a repository to itself in order to forget, and a node's disk has room for one staging copy.
bool compete(const api::VolumeJob& one, const api::VolumeJob& other) {
  const auto uses_repository = [](Operation operation) {
    return operation == Operation::kBackup || operation == Operation::kRestore || operation == Operation::kForget;
  };
  if (one.operation == Operation::kForget || other.operation == Operation::kForget)
    return uses_repository(one.operation) && uses_repository(other.operation);
  if (one.operation != other.operation) return false;
  return one.operation == Operation::kClusterBackup ||
         (one.operation == Operation::kBackup && other.step != api::VolumeJob::Step::kQueued && one.from == other.from);
}

}  // namespace

Result<VolumeJobs> request_volume_jobs(const api::VolumeRequest& request, const ClusterView& view, Plan& plan,
                                       const std::vector<api::KeepRule>& keep) {
  const Cluster& cluster = view.cluster;
  Result<VolumeJobs> jobs = Error{"the request names no claim"};
  if (request.operation == Operation::kPrune) {
    jobs = jobs_for_leftovers(request.leftovers);
  } else if (request.operation == Operation::kBackup && request.claims.empty()) {
    jobs = jobs_for_whole_backup(request, !keep.empty(), cluster);
  } else if (request.operation <= Operation::kBackup && !request.claims.empty()) {
    jobs = jobs_for_claims(request, request.claims, cluster);
  }
  if (!jobs) return jobs;
  std::string id = format_rfc3339_nano(view.now.wall);
  for (api::VolumeJob& job : *jobs) {
    do {
      id = short_hash(id.append(job.subject()));
    } while (cluster.find<VolumeJob>("", id) != nullptr);
    job.id = id;
    job.keep = keep;
    job.began = job.step_began = view.now.wall;
    plan.put(VolumeJob::document_of(job));
  }
  return jobs;
}

VolumeJobs cancel_volume_jobs(const std::vector<ObjectKey>& claims, const Cluster& cluster, Plan& plan) {
  VolumeJobs cancelled;
  const auto is_named = [&](const api::VolumeFolder& folder) { return std::ranges::count(claims, folder.claim) > 0; };
  for (const VolumeJob* job : cluster.list<VolumeJob>()) {
    if (job->state.is_over() || (!claims.empty() && std::ranges::none_of(job->state.folders, is_named))) continue;
    plan.patch(*job, {{"state", {{"isCancelled", true}}}});
    cancelled.push_back(job->state);
  }
  return cancelled;
}

Result<void> choose_nodes(api::VolumeJob& job, const Cluster& cluster) {
  if (job.operation == Operation::kClusterBackup) {
    const Nodes nodes = cluster.nodes();
    const auto able =
        std::ranges::find_if(nodes, [](const Node* node) { return node->is_ready() && node->health.backs_up_cluster; });
    if (able == nodes.end())
      return Error{"no coordinator's machine is Ready and has a clusterBackupRepository in its settings"};
    job.from = (*able)->key.name;
  } else if (job.operation == Operation::kPrune) {
    if (auto unused = check_leftovers(job, cluster); !unused || job.from.empty()) return unused;
  } else if (job.operation != Operation::kForget) {
    for (api::VolumeFolder& folder : job.folders) {
      const Volume* volume = volume_of(folder.claim, cluster);
      if (volume == nullptr || volume->key.name != folder.volume)
        return Error{"the claim " + folder.claim_name() + " has been deleted"};
      folder = folder_of(*volume);
    }
    const auto home = node_with(job.folders, cluster);
    if (!home) return home.error();
    job.from = *home;
    if (job.operation == Operation::kRestore && job.to.empty()) job.to = job.from;
    if (job.operation != Operation::kBackup) return check_target(job, cluster);
  }
  const auto node = working_node(job.from, job.operation == Operation::kBackup, cluster);
  return node ? Result<void>{} : node.error();
}

const VolumeJob* job_in_the_way(const api::VolumeJob& job, const std::string& uid, const Cluster& cluster) {
  // The jobs that are queued before a roll's move may be waiting for that roll.
  const Roll* roll = Roll::under_way(cluster);
  const bool jumps_queue = roll != nullptr && roll->state.job == job.id;
  for (const VolumeJob* other : cluster.list<VolumeJob>()) {
    const api::VolumeJob& state = other->state;
    if (other->uid == uid || (state.step == api::VolumeJob::Step::kQueued && (other->uid > uid || jumps_queue)))
      continue;
    const bool is_at_work = state.step < api::VolumeJob::Step::kStarting;
    if (is_at_work && compete(job, state)) return other;
    // A clean-up that came late would set aside the copy that this job has just put there.
    const auto is_pending_here = [&](const AssignedTask& each) {
      return !each.report.is_over && (each.node == job.to || each.node == job.from);
    };
    if (share_a_volume(job, state) &&
        (is_at_work || !state.bare_pods.empty() || std::ranges::any_of(other->tasks, is_pending_here)))
      return other;
  }
  return nullptr;
}

}  // namespace podkeeper::coordinator
