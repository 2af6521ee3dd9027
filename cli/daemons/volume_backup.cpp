// The tasks that use a restic repository. A snapshot has a folder for each of its claims, and a tag
// claim=NAMESPACE/NAME. Its tag cluster=ID keeps one cluster's snapshots from counting against another's retention.
#include "api/node/node_protocol.h"
#include "cli/clients/agent_client.h"
#include "cli/clients/coordinator_client.h"
#include "cli/daemons/volume_task.h"
#include "runtime/client/pod_freeze.h"
#include "runtime/volumes/copiers.h"
#include "runtime/volumes/restic.h"

namespace podkeeper::cli {
namespace {

using runtime::Repository;

constexpr Duration kLongestFreeze = 30s;
constexpr std::string_view kClaimTag = "claim=";
constexpr std::string_view kClusterTag = "cluster=";
// Only snapshots with this tag are ever forgotten.
constexpr const char* kScheduledTag = "podkeeper-scheduled";

Result<Repository> open_repository(const agent::StateDir& state, const agent::MaintenanceSettings& settings,
                                   const agent::RepositorySettings& which, bool may_create) {
  if (which.location.empty()) return Error{"it has no such repository in its settings"};
  return Repository::open({which.location, which.password_file, settings.backup_environment_file, state.restic_cache()},
                          may_create);
}

Result<Repository> open_for(const VolumeTask& work, bool may_create) {
  const agent::MaintenanceSettings& settings = work.settings.maintenance;
  auto repository = open_repository(
      work.state, settings, work.task.verb == api::Task::Verb::kBackUpCluster ? settings.cluster : settings.volumes,
      may_create);
  if (repository) repository->kept_open = work.lock.get();
  return repository;
}

std::vector<std::string> tags_for(const api::Task& task) {
  std::vector<std::string> tags{"podkeeper", std::string{kClusterTag} + task.cluster};
  if (!task.keep.empty()) tags.emplace_back(kScheduledTag);
  return tags;
}

Result<void> forget_in(const Repository& repository, const api::Task& task) {
  std::vector<std::string> flags;
  flags.reserve(task.keep.size());
  for (const api::KeepRule& rule : task.keep) flags.push_back(fmt::format("--keep-{}={}", rule.period, rule.count));
  return flags.empty() ? Result<void>{} : repository.forget(kScheduledTag, flags);
}

std::string cluster_of(const Repository::Snapshot& snapshot) {
  const auto tag = std::ranges::find_if(snapshot.tags, [](const auto& each) { return each.starts_with(kClusterTag); });
  return tag != snapshot.tags.end() ? tag->substr(kClusterTag.size()) : "";
}

// A new machine begins with an empty cluster, which must not become the latest snapshot of the one that was lost.
Result<void> check_is_own(const Repository& repository, const api::Task& task) {
  const auto snapshots = repository.snapshots();
  if (!snapshots) return snapshots.error();
  for (const Repository::Snapshot& each : *snapshots) {
    if (const std::string cluster = cluster_of(each); !cluster.empty() && cluster != task.cluster)
      return Error{"its clusterBackupRepository holds another cluster; restore that, or name another repository"};
  }
  return {};
}

Result<std::vector<api::Snapshot>> snapshots_in(const Repository& repository) {
  const auto all = repository.snapshots();
  if (!all) return all.error();
  std::vector<api::Snapshot> ours;
  for (const Repository::Snapshot& each : *all) {
    api::Snapshot snapshot{each.id, each.time, {}, std::ranges::count(each.tags, kScheduledTag) > 0, cluster_of(each)};
    for (const std::string& tag : each.tags) {
      if (tag.starts_with(kClaimTag)) snapshot.claims.push_back(tag.substr(kClaimTag.size()));
    }
    if (!snapshot.claims.empty()) ours.push_back(std::move(snapshot));
  }
  return ours;
}

// Copies a task's folders as they are at one moment. Where files can be cloned, that is all done while the pods are
// frozen. Elsewhere a first copy is made while they run, and only what has changed is copied during the freeze.
class Staging {
 public:
  explicit Staging(VolumeTask& work) : work_{work} {}

  Path folder() const { return scratch_ / "files"; }

  // Returns the claims that it has copied: those whose folders have been made.
  Result<std::vector<std::string>> make() {
    Result<void> done = remove_tree(scratch_);
    if (done) done = make_directories(folder());
    std::vector<std::string> claims;
    for (const api::VolumeFolder& each : work_.task.folders) {
      const auto path = done ? work_.source_of(each) : done.error();
      if (!path) return path.error();
      if (path->empty()) continue;
      sources_.push_back({*path, {scratch_, each.claim.name}, runtime::can_clone(*path, folder())});
      claims.push_back(each.claim_name());
    }
    if (claims.empty()) return Error{"no pod has used the claim yet, so it has no files"};
    done = copy_while_running();
    if (done) done = copy_while_frozen();
    if (!done) return done.error();
    return claims;
  }

 private:
  struct Source {
    Path path;
    runtime::ScratchCopy copy;
    bool is_cloned;
    runtime::Listing listing;
  };

  Result<void> list_sources() {
    for (Source& source : sources_) {
      auto listing = runtime::list_files(source.path);
      if (!listing) return listing.error();
      source.listing = std::move(*listing);
    }
    return {};
  }

  Result<void> copy(const Source& source, bool is_frozen) {
    Result<void> ready = source.is_cloned ? Result<void>{} : runtime::require_tool("rsync");
    if (ready && !source.is_cloned) ready = source.copy.begin_pass(source.listing);
    if (!ready) return ready;
    const Path to = source.copy.folder();
    runtime::Tool tool = source.is_cloned ? runtime::cloner(source.path, to)
                                          : runtime::local_rsync(source.path, source.listing, to, !is_frozen);
    tool.kept_open = work_.lock.get();
    tool.supervise = [this] { return freezes_hold() ? room_.check() : end_of_freeze(); };
    const auto copied = runtime::run_tool(tool);
    return copied ? Result<void>{} : copied.error();
  }

  Result<void> copy_while_running() {
    Result<void> done = list_sources();
    TreeSize needed;
    for (const Source& source : sources_) {
      work_.report.total_bytes += source.listing.bytes;
      needed = {needed.bytes + (source.is_cloned ? 0 : source.listing.bytes), needed.files + source.listing.inodes};
    }
    if (done) done = room_.check(needed);
    for (const Source& source : sources_) {
      // A clone has to write dirty pages first, so this shortens its freeze too.
      if (done) done = runtime::sync_file_system(source.path);
      if (done && !source.is_cloned) done = copy(source, false);
    }
    return done;
  }

  Result<void> freeze_pods() {
    const auto own = AgentClient::ask(work_.state, Verb::kPods);
    if (!own) return Error{own.error().message, ErrorKind::kInterrupted};
    for (const PodListing& pod : own->pods) {
      if (!work_.task.is_used_by(pod.document) || std::ranges::none_of(pod.containers, &agent::ContainerState::running))
        continue;
      auto freeze = runtime::PodFreeze::begin(work_.state.shim_socket(api::uid_on_node(pod.document)), pod.cgroups,
                                              frozen_at_ + kLongestFreeze);
      if (!freeze)
        return freeze.error().reworded("the pod " + pod.name + " cannot be paused: " + freeze.error().message);
      freezes_.push_back(std::move(*freeze));
    }
    return {};
  }

  bool freezes_hold() { return std::ranges::all_of(freezes_, &runtime::PodFreeze::holds); }

  Error end_of_freeze() const {
    if (monotonic_now() < frozen_at_ + kLongestFreeze)
      return {"a container started or stopped during the pause", ErrorKind::kInterrupted};
    return {"the files that change cannot be copied within the longest pause, " + format_duration(kLongestFreeze) +
            "; on XFS or Btrfs, a backup needs no such copy"};
  }

  Result<void> copy_while_frozen() {
    frozen_at_ = monotonic_now();
    Result<void> done = freeze_pods();
    if (done) done = list_sources();
    for (const Source& source : sources_) {
      if (done) done = copy(source, true);
    }
    // A pod that was between two runs had nothing to freeze, and may have started since.
    for (const Source& source : sources_) {
      const auto after = done && work_.task.has_all_pods ? runtime::list_files(source.path) : source.listing;
      if (!after || after->files != source.listing.files)
        done = Error{source.path.native() + " was written to while its pods were paused", ErrorKind::kInterrupted};
    }
    if (!freezes_hold()) done = end_of_freeze();
    if (!freezes_.empty()) work_.report.pause = monotonic_now() - frozen_at_;
    freezes_.clear();
    return done;
  }

  VolumeTask& work_;
  Path scratch_ = work_.scratch_in(work_.state.claimed_volumes());
  runtime::Room room_ = work_.room_in(work_.state.claimed_volumes());
  std::vector<Source> sources_;
  std::vector<runtime::PodFreeze> freezes_;
  Instant frozen_at_;
};

Result<api::Snapshot> choose_snapshot(const Repository& repository, const api::Task& task) {
  auto snapshots = snapshots_in(repository);
  if (!snapshots) return snapshots.error();
  const std::string claim = task.folders.at(0).claim_name();
  std::erase_if(*snapshots, [&](const api::Snapshot& each) {
    return std::ranges::count(each.claims, claim) == 0 ||
           !(task.snapshot.empty() || task.snapshot.starts_with(each.id));
  });
  // Another cluster may have a claim of the same name.
  std::ranges::stable_partition(*snapshots, [&](const api::Snapshot& each) { return each.cluster != task.cluster; });
  if (!snapshots->empty()) return snapshots->back();
  return Error{"its repository has no snapshot " + (task.snapshot.empty() ? "" : quote(task.snapshot) + " ") + "of " +
               claim + "; see `podkeeper volume snapshots`"};
}

}  // namespace

Result<void> back_up_folders(VolumeTask& work) {
  const auto repository = open_for(work, true);
  if (!repository) return repository.error();
  if (auto made = make_directories(work.state.claimed_volumes()); !made) return made;
  Staging staging{work};
  const auto claims = staging.make();
  std::vector<std::string> tags = tags_for(work.task);
  for (const std::string& claim : claims.value_or({})) tags.push_back(std::string{kClaimTag} + claim);
  const auto id = claims ? repository->back_up(staging.folder(), tags) : claims.error();
  auto removed = remove_tree(staging.folder().parent_path());
  if (!id) return id.error();
  work.report.snapshot = *id;
  return removed;
}

Result<void> back_up_cluster(VolumeTask& work) {
  const auto repository = open_for(work, true);
  if (!repository) return repository.error();
  if (auto own = check_is_own(*repository, work.task); !own) return own;
  auto text = CoordinatorClient{work.state}.ask_for_text(
      api::json_request("POST", std::string{api::kOwnRoutes} + "backup", json::object{}));
  if (!text) return Error{text.error().message, ErrorKind::kInterrupted};
  const auto id = repository->back_up_text("cluster.backup", std::move(*text), tags_for(work.task));
  if (!id) return id.error();
  work.report.snapshot = *id;
  return forget_in(*repository, work.task);
}

Result<void> fetch_snapshot(VolumeTask& work) {
  const auto repository = open_for(work, false);
  const auto snapshot = repository ? choose_snapshot(*repository, work.task) : repository.error();
  const auto size = snapshot ? repository->size_of(snapshot->id) : snapshot.error();
  if (!size) return size.error();
  work.report.snapshot = snapshot->id;
  for (const api::VolumeFolder& folder : work.task.folders) {
    const bool is_in_snapshot = std::ranges::count(snapshot->claims, folder.claim_name()) > 0;
    if (!is_in_snapshot && work.task.changes_node && folder.is_local() && folder.was_used)
      return Error{"the snapshot " + snapshot->id + " lacks " + folder.claim_name() +
                   ", which would have to change nodes too"};
    const auto target = work.target_of(folder);
    if (!target) return target.error();
    const runtime::ScratchCopy copy{work.scratch_in(target->parent_path()), folder.claim.name};
    const runtime::Room room = work.room_in(target->parent_path());
    Result<void> done = copy.begin_afresh();
    if (done && &folder == &work.task.folders.front()) done = room.check(*size);
    if (done && is_in_snapshot)
      done = repository->restore(snapshot->id, folder.claim.name, copy.folder().parent_path(),
                                 [&] { return room.check(); });
    if (done && is_in_snapshot && !path_exists(copy.folder()))
      done = Error{"the snapshot " + snapshot->id + " has no folder " + folder.claim.name};
    if (done) done = copy.complete();
    if (!done) return done;
  }
  return {};
}

Result<void> forget_snapshots(VolumeTask& work) {
  const auto repository = open_for(work, true);
  return repository ? forget_in(*repository, work.task) : repository.error();
}

api::Snapshots list_snapshots_here(const agent::StateDir& state) {
  const agent::MaintenanceSettings settings = settings_in_force(state).maintenance;
  const auto repository = open_repository(state, settings, settings.volumes, false);
  const auto snapshots = repository ? snapshots_in(*repository) : repository.error();
  return snapshots ? api::Snapshots{*snapshots} : api::Snapshots{.errors = {snapshots.error().message}};
}

}  // namespace podkeeper::cli
