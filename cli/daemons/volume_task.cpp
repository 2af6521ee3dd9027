#include "cli/daemons/volume_task.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>

#include "agent/runners/disk_reading.h"
#include "agent/runners/image_runner.h"
#include "base/json_fields.h"
#include "base/os/state_file.h"
#include "cli/commands/commands.h"
#include "cli/output/terminal.h"
#include "runtime/images/pull.h"
#include "runtime/images/reference.h"
#include "runtime/process/folder_guard.h"

namespace podkeeper::cli {
namespace {

using FolderPlace = api::VolumeFolder::Place;

constexpr Duration kProgressPeriod = 500ms;
constexpr std::size_t kLargestTask = 4U << 20U;

Path root_of(FolderPlace place, const agent::StateDir& state, const agent::Settings& settings) {
  return place == FolderPlace::kLocalRoot ? state.claimed_volumes() : settings.shared_volume_root;
}

// The checks that a pod's start makes, for a disk that is not mounted.
Result<void> check_disk_of(const Path& folder, bool was_used, const agent::StateDir& state) {
  return runtime::check_folder({folder, state.folder_record(folder), "", was_used}, S_IFDIR);
}

// Jobs lock different bytes of one file.
Result<UniqueFd> lock_job(const agent::StateDir& state, const std::string& job) {
  auto file = open_file(state.volume_jobs_lock(), O_RDWR | O_CREAT);
  struct flock byte{.l_type = F_WRLCK, .l_start = static_cast<off_t>(std::hash<std::string>{}(job) >> 2U), .l_len = 1};
  if (file && ::fcntl(file->get(), F_OFD_SETLKW, &byte) != 0) return os_error("lock", state.volume_jobs_lock());
  return file;
}

Result<void> pull_images(const VolumeTask& work) {
  const runtime::ImageStore store{work.state.images()};
  for (const agent::ImageQuery& query : work.images) {
    const auto stored = agent::find_stored_image(store, query);
    if (stored && *stored && query.policy != agent::PullPolicy::kAlways) continue;
    if (const auto image = stored ? pull_image(store, query.pull, {}) : stored.error(); !image)
      return Error{"cannot pull " + quote(runtime::familiar_name(query.pull.name)) + ": " + image.error().message};
  }
  return {};
}

runtime::ScratchCopy copy_beside(const VolumeTask& work, const api::VolumeFolder& folder, const Path& path) {
  return {work.scratch_in(path.parent_path()), folder.claim.name};
}

Result<void> install_copy(const VolumeTask& work, const api::VolumeFolder& folder, const Path& path) {
  return copy_beside(work, folder, path).install(path, "replaced-" + work.task.suffix);
}

Result<void> uninstall_copy(const VolumeTask& work, const api::VolumeFolder& folder, const Path& path) {
  return copy_beside(work, folder, path).uninstall(path, "replaced-" + work.task.suffix);
}

// Under another name, no pod can start on the copy that this node has given away, whatever it is told.
Result<void> clean_up(const VolumeTask& work, const api::VolumeFolder& folder, const Path& path) {
  Result<void> done;
  if (work.task.changes_node && folder.is_local()) done = runtime::set_aside(path, "moved-" + work.task.suffix);
  for (const Path& parent : {path.parent_path(), work.state.claimed_volumes()}) {
    if (done) done = remove_tree(work.scratch_in(parent));
  }
  return done;
}

Result<void> delete_folder(const VolumeTask& /*work*/, const api::VolumeFolder& folder, const Path& path) {
  if (folder.place == FolderPlace::kOwnPath) return Error{path.native() + " is not podkeeper's to delete"};
  return remove_tree(path);
}

Result<void> for_each_folder(const VolumeTask& work, decltype(&clean_up) act) {
  for (const api::VolumeFolder& folder : work.task.folders) {
    const auto path = work.path_of(folder);
    if (auto done = path ? act(work, folder, *path) : path.error(); !done) return done;
  }
  return {};
}

// An error that is not kInterrupted promises that every folder is as it was before the job.
Result<void> install_all_or_none(const VolumeTask& work) {
  const Result<void> installed = for_each_folder(work, install_copy);
  if (installed) return {};
  const bool is_undone = static_cast<bool>(for_each_folder(work, uninstall_copy));
  return Error{installed.error().message, is_undone ? ErrorKind::kOther : ErrorKind::kInterrupted};
}

Result<void> carry_out(VolumeTask& work) {
  using enum api::Task::Verb;
  switch (work.task.verb) {
    case kPull: return pull_images(work);
    case kSend: return send_folders(work);
    case kReceive: return receive_folders(work);
    case kFetch: return fetch_snapshot(work);
    case kInstall: return install_all_or_none(work);
    case kCleanUp: return for_each_folder(work, clean_up);
    case kBackUp: return back_up_folders(work);
    case kBackUpCluster: return back_up_cluster(work);
    case kForget: return forget_snapshots(work);
    case kDelete: return for_each_folder(work, delete_folder);
    default: return Error{"its release of podkeeper does not know this task; upgrade it"};
  }
}

void print_report(const api::TaskReport& report) {
  print(to_text(to_json(report)) + "\n");
  flush_output();
}

}  // namespace

agent::Settings settings_in_force(const agent::StateDir& state) {
  return agent::parse_settings(JsonView{read_state_file(state.last_good_settings()).value_or({})}["text"].string())
      .settings;
}

Result<Path> VolumeTask::path_of(const api::VolumeFolder& folder) const {
  if (folder.place == FolderPlace::kOwnPath) return (Path{folder.path} / "").lexically_normal().parent_path();
  const Path root = root_of(folder.place, state, settings);
  if (root.empty()) return Error{"it has no sharedVolumeRoot in its settings"};
  if (folder.path.empty() || folder.path.starts_with('.') || folder.path.find('/') != std::string::npos)
    return Error{quote(folder.path) + " is not the name of a volume's folder"};
  return root / folder.path;
}

Result<Path> VolumeTask::source_of(const api::VolumeFolder& folder) const {
  auto path = path_of(folder);
  if (!path) return path;
  const bool is_own = folder.place == FolderPlace::kOwnPath;
  if (const auto mounted = check_disk_of(is_own ? *path : path->parent_path(), is_own && folder.was_used, state);
      !mounted)
    return mounted.error();
  // The folder may be a disk of its own.
  if (const auto mounted = is_own ? Result<void>{} : check_disk_of(*path, false, state); !mounted)
    return mounted.error();
  struct stat info{};
  if (::stat(path->c_str(), &info) != 0)
    return errno == ENOENT && !folder.was_used ? Result<Path>{Path{}} : os_error("find", *path);
  return S_ISDIR(info.st_mode) ? path : Error{path->native() + " is not a folder"};
}

Result<Path> VolumeTask::target_of(const api::VolumeFolder& folder) const {
  auto path = path_of(folder);
  if (!path) return path;
  struct statx info{};
  if (::statx(AT_FDCWD, path->c_str(), AT_SYMLINK_NOFOLLOW, STATX_TYPE, &info) == 0 &&
      ((info.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0 || !S_ISDIR(info.stx_mode)))
    return Error{path->native() + " is a mount point, a link or a file, and so cannot be exchanged for a copy"};
  Result<void> ready = check_disk_of(path->parent_path(), false, state);
  if (ready) ready = make_directories(path->parent_path(), folder.is_local() ? 0700 : 0755);
  return ready ? path : ready.error();
}

runtime::Room VolumeTask::room_in(const Path& folder) const {
  const agent::Levels levels = agent::read_levels(state);
  TreeSize highest;
  for (const agent::Threshold& threshold : settings.eviction.thresholds) {
    const std::int64_t floor = threshold.floor(levels.at(static_cast<std::size_t>(threshold.supply)).capacity);
    if (threshold.supply == agent::Supply::kDisk) highest.bytes = std::max(highest.bytes, floor);
    if (threshold.supply == agent::Supply::kInodes) highest.files = std::max(highest.files, floor);
  }
  return {folder, state.root, highest};
}

void VolumeTask::show_progress(std::int64_t bytes, std::int64_t total) {
  report.bytes = std::min(bytes, total);
  report.total_bytes = total;
  if (monotonic_now() < reported_at + kProgressPeriod) return;
  reported_at = monotonic_now();
  print_report(report);
}

std::vector<api::FolderSize> measure_folders(const agent::StateDir& state, const std::vector<std::string>& own_paths) {
  std::vector<api::FolderSize> sizes;
  const agent::Settings settings = settings_in_force(state);
  for (const FolderPlace place : {FolderPlace::kLocalRoot, FolderPlace::kSharedRoot}) {
    const Path root = root_of(place, state, settings);
    for (const std::string& name : list_directory(root).value_or({})) {
      if (name.starts_with(api::kVolumePrefix) || name.starts_with(api::kScratchPrefix))
        sizes.push_back({place, name, measure_tree(root / name / ".").bytes});
    }
  }
  for (const std::string& path : own_paths) {
    if (path_exists(path)) sizes.push_back({FolderPlace::kOwnPath, path, measure_tree(Path{path} / ".").bytes});
  }
  return sizes;
}

Outcome volume_task(const Arguments& arguments) {
  const auto text = read_all(STDIN_FILENO, "the task", kLargestTask);
  const auto given = text ? parse_json(*text) : text.error();
  if (!given) return Error{"only an agent runs this command"};
  std::signal(SIGPIPE, SIG_IGN);
  VolumeTask work{arguments.state, settings_in_force(arguments.state), JsonView{*given}["node"].string(),
                  from_json<api::Task>(JsonView{*given}["task"])};
  from_json(JsonView{*given}["images"], work.images);
  work.report.id = work.task.id;
  auto lock = lock_job(work.state, work.task.job.empty() ? work.task.id : work.task.job);
  if (lock) work.lock = std::move(*lock);
  const Result<void> done = lock ? carry_out(work) : Error{lock.error().message, ErrorKind::kInterrupted};
  work.report.is_over = true;
  if (!done) {
    work.report.error = "on " + work.node + ": " + done.error().message;
    work.report.may_retry = done.error().is(ErrorKind::kInterrupted);
  }
  print_report(work.report);
  return 0;
}

}  // namespace podkeeper::cli
