#include "agent/runners/housekeeper.h"

#include "base/os/log.h"
#include "runtime/images/reference.h"
#include "runtime/images/store.h"
#include "runtime/logs/published_log.h"
#include "runtime/process/cgroup.h"
#include "runtime/process/mount_points.h"

namespace podkeeper::agent {
namespace {

// Shippers look for new files at least once a minute.
constexpr Duration kShippingTime = 1min;
// Long enough for a log's removal to have been carried out, and for a tick to come after that.
constexpr Duration kLogSweepPeriod = 30s;

struct Survey {
  std::map<std::string, PodUsage> usage;
  Levels levels;
};

PodUsage measure(const std::string& uid, const std::vector<std::string>& cgroups, const StateDir& state,
                 bool with_disk) {
  PodUsage usage;
  for (const std::string& path : cgroups) {
    if (const auto cgroup = runtime::Cgroup::open(path)) usage.memory += cgroup->working_set();
  }
  if (!with_disk) return usage;
  const auto add = [&](const Path& path, bool divides_links) {
    const TreeSize size = measure_tree(path, divides_links);
    usage.disk = {usage.disk.bytes + size.bytes, usage.disk.files + size.files};
    return size.bytes;
  };
  const Path folder = state.pod(uid);
  const Path volumes = state.volumes(uid);
  for (const std::string& name : list_directory(folder).value_or({})) {
    // A log's other link is the published one, which goes when the log does.
    if (folder / name != volumes) add(folder / name, false);
  }
  for (const std::string& name : list_directory(volumes).value_or({})) usage.volumes[name] = add(volumes / name, true);
  return usage;
}

// Those that were used longest ago, until there is enough; but none that could not be pulled again. Returns their
// names.
std::vector<std::string> collect_images(const StateDir& state, const Shortage& shortage,
                                        const std::set<std::string>& in_use, Duration minimum_age) {
  const runtime::ImageStore store{state.images()};
  std::vector<std::string> removed;
  for (const runtime::StoredImage& image : store.list().value_or({})) {
    if (read_levels(state).at(static_cast<std::size_t>(shortage.supply)).available >= shortage.floor) break;
    const auto is_used = [&](const std::string& name) { return in_use.contains(name); };
    if (image.is_imported || is_used(image.id) || std::ranges::any_of(image.names, is_used)) continue;
    if (wall_now() - image.last_used < minimum_age || !store.remove(image.id)) continue;
    removed.emplace_back(image.names.empty() ? image.id : runtime::familiar_name(image.names.front()));
  }
  return removed;
}

}  // namespace

void Housekeeper::clear_volumes(const std::string& uid, const ClearVolumes& wanted) {
  ++removals_;
  const StateDir& state = node_.facts().state;
  std::vector<Path> folders{state.volumes(uid), state.ephemeral_volumes(uid)};
  if (wanted.with_logs && node_.pods().contains(uid)) {
    expect_log_removal();
    for (const ContainerSpec& container : node_.pods().at(uid).spec.containers)
      folders.push_back(state.logs(uid, container.name));
  }
  worker_.run(
      [folders = std::move(folders), mount_points = wanted.mount_points]() -> Result<void> {
        for (const Path& path : mount_points) runtime::release_mount_point(path);
        for (const Path& folder : folders) {
          if (auto removed = remove_tree(folder); !removed) return removed;
        }
        return {};
      },
      [this](const Result<void>& removed) {
        if (!removed) log::warn(removed.error().message);
        if (--removals_ == 0) on_change_();
      });
}

void Housekeeper::clear_layer(Path layer) {
  worker_.run(std::bind_front(remove_tree, std::move(layer)), [](const Result<void>& removed) {
    if (!removed) log::warn(removed.error().message);
  });
}

void Housekeeper::tidy_images(const DiskReading& reading) {
  const StateDir& state = node_.facts().state;
  std::optional<Shortage> shortage = node_.evictor().pressure().shortage();
  if (shortage && (shortage->supply == Supply::kMemory || !reading.has_images)) shortage.reset();
  if ((!shortage && !reading.has_image_drafts) || std::exchange(tidying_, true)) return;
  worker_.run(
      [state, shortage, in_use = node_.images().in_use(), age = node_.facts().settings.image_minimum_age] {
        runtime::ImageStore{state.images()}.sweep();
        return shortage ? collect_images(state, *shortage, in_use, age) : std::vector<std::string>{};
      },
      [this](const std::vector<std::string>& removed) {
        tidying_ = false;
        if (!removed.empty()) log::info("the disk is short, so unused images were removed: " + join(removed, ", "));
      });
}

void Housekeeper::expect_log_removal() { sweeps_logs_until_ = monotonic_now() + kLogSweepPeriod; }

void Housekeeper::sweep_published_logs() {
  const NodeFacts& facts = node_.facts();
  const runtime::PublishedLogs logs{facts.settings.pod_logs.value_or(""), kContainerLogLinks, facts.state.pods()};
  if (logs.pods.empty() || !sweeps_logs_until_ || std::exchange(sweeping_logs_, true)) return;
  if (monotonic_now() > *sweeps_logs_until_) sweeps_logs_until_.reset();
  // On a short disk nothing waits for a shipper, since a pod would be evicted for the space meanwhile.
  const Duration retention = node_.evictor().pressure().on_disk() ? 0s : kShippingTime;
  worker_.run([logs, retention] { return logs.sweep(retention); },
              [this](bool has_kept_some) {
                sweeping_logs_ = false;
                if (has_kept_some) expect_log_removal();
              });
}

void Housekeeper::survey_memory() { survey({.levels = {memory_level(), levels_[1], levels_[2]}}); }

void Housekeeper::survey(const DiskReading& reading) {
  levels_ = reading.levels;
  const StateDir& state = node_.facts().state;
  const Pressure& pressure = node_.evictor().pressure();
  const bool was_pressed = pressure.on_memory() || pressure.on_disk();
  node_.observe_levels(levels_, monotonic_now());
  if (was_pressed || pressure.shortage()) on_change_();
  tidy_images(reading);
  sweep_published_logs();

  std::map<std::string, std::vector<std::string>> subjects;  // The cgroups of each pod.
  for (const Pod* pod : node_.evictor().pods_to_measure()) subjects[pod->uid()] = pod->record().cgroups;
  if (subjects.empty() || std::exchange(measuring_, true)) return;
  const auto short_of = pressure.shortage() ? std::optional{pressure.shortage()->supply} : std::nullopt;
  worker_.run(
      [state, subjects = std::move(subjects), short_of] {
        Survey found;
        // Short memory cannot wait for a walk over the disk.
        for (const auto& [uid, cgroups] : subjects)
          found.usage[uid] = measure(uid, cgroups, state, short_of != Supply::kMemory);
        // Nor does it wait for a disk that may not answer.
        found.levels = short_of == Supply::kMemory ? Levels{memory_level()} : read_levels(state);
        return found;
      },
      [this, short_of](const Survey& found) {
        measuring_ = false;
        const Levels with_last_disk{found.levels[0], levels_[1], levels_[2]};
        node_.observe_levels(short_of == Supply::kMemory ? with_last_disk : found.levels, monotonic_now());
        // For another shortage, other pods and other things would have been measured.
        const auto& now_short = node_.evictor().pressure().shortage();
        if (!now_short || now_short->supply == short_of) node_.evictor().observe_usage(found.usage, Moment::now());
        on_change_();
      });
}

}  // namespace podkeeper::agent
