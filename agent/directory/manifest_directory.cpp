#include "agent/directory/manifest_directory.h"

#include <poll.h>

#include "base/json_fields.h"
#include "base/os/log.h"
#include "base/os/state_file.h"
#include "manifests/yaml/secrecy.h"

namespace podkeeper::agent {

ManifestDirectory::ManifestDirectory(EventLoop& loop, Inotify inotify, Path directory, StateDir state,
                                     StateWriter& writer, Node& node, Callback on_change)
    : directory_{std::move(directory)},
      state_{std::move(state)},
      writer_{writer},
      node_{node},
      on_change_{std::move(on_change)},
      watch_{std::move(inotify), directory_, node.facts().settings.recursive_manifests},
      events_{loop, watch_.fd(), POLLIN,
              [this] {
                watch_.read_events(monotonic_now());
                process_changes();
              }},
      timer_{loop, [this] { process_changes(); }},
      reader_{loop} {
  restore();
  process_changes();
}

Path ManifestDirectory::record_path(const std::string& name) const {
  return state_.last_good_manifests() / (short_hash(name) + ".json");
}

void ManifestDirectory::restore() {
  for (const std::string& name : list_directory(state_.last_good_manifests()).value_or({})) {
    if (!name.ends_with(".json")) continue;
    const auto stored = read_state_file(state_.last_good_manifests() / name);
    if (!stored) {
      log::warn(stored.error().message);
      continue;
    }
    auto record = from_json<FileRecord>(*stored);
    for (auto* objects : {&record.objects, &record.leaving}) {
      for (manifests::Object& object : *objects) object.document = manifests::renormalize(object.document);
    }
    catalog_.restore(std::move(record));
  }
  // A pod's own record stands in for a last good version that was damaged or never written.
  std::map<std::string, FileRecord> recovered;
  for (const auto& [uid, pod] : node_.pods()) {
    const Path inside = Path{pod.record().file}.lexically_relative(directory_);
    const std::string name = inside.empty() || *inside.begin() == ".." ? Path{pod.record().file}.filename() : inside;
    if (pod.is_assigned() || pod.is_retired() || catalog_.contains(name) || catalog_.find(pod.spec.key)) continue;
    recovered.try_emplace(name, FileRecord{name}).first->second.objects.push_back(pod.record().manifest);
  }
  for (auto& [name, record] : recovered) catalog_.restore(std::move(record));
}

void ManifestDirectory::process_changes() {
  if (busy_) return;
  const Instant now = monotonic_now();
  if (watch_.needs_listing()) {
    watch_.watch_directory();
    busy_ = true;
    return reader_.run(
        [directory = directory_, is_recursive = node_.facts().settings.recursive_manifests] {
          auto listing = list_manifests(directory, is_recursive);
          return std::pair{std::move(listing), identity_of(directory)};
        },
        [this](const auto& done) {
          busy_ = false;
          watch_.read_events(monotonic_now());
          if (watch_.confirm_directory(done.second)) take_listing(done.first);
          process_changes();
        });
  }

  std::vector<FileReading> readings;
  for (const std::string& name : watch_.take_due(now)) {
    watch_.watch_link(name);
    readings.push_back({name, parsed_.contains(name) && catalog_.contains(name) ? catalog_.digest(name) : ""});
  }
  if (readings.empty()) {
    // What was removed while no agent ran must not be started first.
    const bool ends_scan = !scanned_ && (watch_.vanished().empty() || scan_ends_ <= now);
    scanned_ = scanned_ || ends_scan;
    if (ends_scan && node_.facts().settings.replaces_directory) {
      catalog_.settle(now, 0s);
      is_complete_ = true;
    }
    const bool was_behind = cluster_is_behind_;
    settle(now);
    if (ends_scan || catalog_.has_changes() || cluster_is_behind_ != was_behind) publish();
    std::optional<Instant> next = watch_.next_due();
    keep_earliest(next, next_removal_);
    return timer_.set(next);
  }
  busy_ = true;
  reader_.run(
      [directory = directory_, readings = std::move(readings)]() mutable {
        for (FileReading& reading : readings) reading.read_from(directory);
        return std::pair{std::move(readings), identity_of(directory)};
      },
      [this](std::pair<std::vector<FileReading>, FileIdentity> done) {
        busy_ = false;
        watch_.read_events(monotonic_now());
        if (watch_.confirm_directory(done.second)) take_readings(std::move(done.first));
        settle(monotonic_now());
        publish();
        process_changes();
      });
}

void ManifestDirectory::take_listing(const Result<ManifestListing>& listing) {
  const Instant now = monotonic_now();
  if (!scanned_) scan_ends_ = now + kVanishDelay;
  const std::string error =
      listing ? ""
              : (node_.facts().settings.recursive_manifests ? listing.error().message
                                                            : std::strerror(listing.error().errno_value())) +
                    std::string{"; no pod is removed meanwhile"};
  if (std::exchange(listing_error_, error) != error && !listing) log::warn(directory_.native() + ": " + error);
  if (listing) {
    watch_.watch_folders(listing->folders);
    // The files are read together with those that are missing, so that a new checkout is one change.
    Instant due = now;
    for (const std::string& name : catalog_.file_names()) {
      if (std::ranges::binary_search(listing->files, name)) continue;
      watch_.mark_vanished(name, now);
      due = now + kVanishDelay;
    }
    for (const std::string& name : listing->files) watch_.schedule(name, due);
  }
  on_change_();
}

void ManifestDirectory::take_readings(std::vector<FileReading> readings) {
  // These changed while they were being read, and will be read again.
  std::erase_if(readings, [this](const FileReading& reading) {
    return reading.digest.empty() ? watch_.is_scheduled(reading.name) : watch_.has_new_content(reading.name);
  });
  for (FileReading& reading : readings) {
    const std::string& name = reading.name;
    // A file in a subfolder is as good as gone once recursiveManifests is turned off.
    if (!node_.facts().settings.recursive_manifests && name.find('/') != std::string::npos) reading.gone = true;
    if (reading.gone) {
      for (auto* names : {&parsed_, &secret_files_, &logged_as_exposed_}) names->erase(name);
      continue;
    }
    log_exposure(reading);
    if (reading.content) parsed_.insert(name);
  }
  enter_readings(std::move(readings), watch_.vanished(), catalog_);
}

void ManifestDirectory::log_exposure(const FileReading& reading) {
  const std::string& name = reading.name;
  if (reading.content) secret_files_.erase(name);
  if (reading.content && reading.content->may_hold_secret()) secret_files_.insert(name);
  if (!reading.is_readable_by_all || !secret_files_.contains(name)) {
    logged_as_exposed_.erase(name);
  } else if (logged_as_exposed_.insert(name).second) {
    log::warn(manifests::exposure_warning(directory_ / name));
  }
}

// While the directory cannot be listed, or a new file is half written, what seems to be missing may not be.
bool ManifestDirectory::may_be_incomplete() const {
  return !listing_error_.empty() || std::ranges::any_of(watch_.being_written(), [this](const std::string& name) {
    return !catalog_.contains(name);
  });
}

void ManifestDirectory::settle(Instant now) {
  next_removal_.reset();
  if (!scanned_ || watch_.needs_listing()) return;
  const Duration delay = node_.facts().settings.removal_delay;
  if (may_be_incomplete()) {
    catalog_.suspend_removals();
  } else {
    next_removal_ = catalog_.settle(now, delay);
  }
  if (is_complete_) return;
  complete_at_ = may_be_incomplete() || catalog_.has_unparsable_file()
                     ? std::nullopt
                     : std::optional{complete_at_.value_or(now + delay)};
  is_complete_ = complete_at_ && *complete_at_ <= now;
  cluster_is_behind_ = cluster_is_behind_ || is_complete_;
  if (!is_complete_) keep_earliest(next_removal_, complete_at_);
}

void ManifestDirectory::remove_now(const std::vector<ObjectKey>& keys) {
  for (const ObjectKey& key : keys) catalog_.remove_now(key);
  publish();
}

// Those whose file has just gone, and has not yet been looked for again.
std::vector<ObjectKey> ManifestDirectory::vanishing_objects() const {
  std::vector<ObjectKey> keys;
  for (const std::string& name : watch_.vanished()) {
    for (const ObjectKey& key : catalog_.keys_in(name)) {
      if (catalog_.find(key).value().file == name) keys.push_back(key);
    }
  }
  return keys;
}

void ManifestDirectory::publish() {
  Catalog::Changes changes = catalog_.take_changes();
  // A file's new name is read before its old one counts as gone, and a pod in it may have to wait for an old one.
  changes.objects.merge(std::exchange(vanishing_pods_, {}));
  for (const ObjectKey& key : vanishing_objects()) {
    if (key.traits().is_pod()) changes.objects.insert(*vanishing_pods_.insert(key).first);
  }
  for (const ObjectKey& key : changes.objects) {
    const auto found = catalog_.find(key);
    cluster_is_behind_ = cluster_is_behind_ || !key.traits().is_pod();
    const auto leaving = catalog_.leaving().find(key);
    const bool is_leaving = leaving != catalog_.leaving().end() && leaving->second.due;
    const bool may_go = is_leaving || vanishing_pods_.contains(key);
    node_.declared().declare(
        key, found ? std::optional{Declaration{*found->object, directory_ / found->file, may_go}} : std::nullopt);
    if (leaving == catalog_.leaving().end()) continue;
    if (const auto removal = pending_removal(leaving->second); removal && (is_leaving || !removal->broken_file.empty()))
      log::warn(key.describe() + ": " + removal->explanation());
  }
  // Before the writes below, so that a new pod's record, which its start waits for, is ahead of them.
  on_change_();
  cluster_problems_.log_new();
  for (const std::string& name : changes.files) {
    if (catalog_.has_record(name)) {
      writer_.write(record_path(name), [this, name] { return to_json(catalog_.record(name)); });
    } else {
      writer_.remove(record_path(name));
    }
    if (!catalog_.contains(name)) {
      logged_.erase(name);
      continue;
    }
    const manifests::Diagnostics diagnostics = catalog_.diagnostics(name);
    if (std::exchange(logged_[name], diagnostics) == diagnostics) continue;
    for (const manifests::Diagnostic& diagnostic : diagnostics)
      log::warn(diagnostic.format((directory_ / name).native()));
  }
}

std::optional<api::Directory> ManifestDirectory::take_for_cluster(bool anyway) {
  cluster_is_behind_ = cluster_is_behind_ || anyway;
  if (!scanned_ || !listing_error_.empty() || !cluster_is_behind_) return std::nullopt;
  if (std::ranges::any_of(vanishing_objects(), [](const ObjectKey& key) { return !key.traits().is_pod(); }))
    return std::nullopt;
  cluster_is_behind_ = false;
  api::Directory declared{.is_complete = is_complete_};
  for (const auto& [object, file] : catalog_.all_but_pods()) declared.objects.push_back({file, object->document});
  for (const auto& [key, leaving] : catalog_.leaving()) {
    if (key.traits().is_pod()) continue;
    declared.objects.push_back({leaving.file, leaving.object.document});
    declared.leaving.push_back(key);
  }
  for (const std::string& name : catalog_.file_names()) {
    if (has_errors(catalog_.diagnostics(name)) && catalog_.record(name).objects.empty())
      declared.broken_files.push_back(name);
  }
  return declared;
}

std::vector<FileProblem> ManifestDirectory::problems() const {
  std::vector<FileProblem> found = cluster_problems_.list();
  if (!listing_error_.empty()) found.push_back({directory_, {.message = listing_error_}});
  for (const std::string& name : catalog_.file_names()) {
    for (manifests::Diagnostic& diagnostic : catalog_.diagnostics(name))
      found.push_back({directory_ / name, std::move(diagnostic)});
  }
  return found;
}

// Nothing for an object whose removal from the catalog will delete nothing.
std::optional<PendingRemoval> ManifestDirectory::pending_removal(const Catalog::Leaving& leaving) const {
  const ObjectKey key = leaving.object.key();
  const manifests::Kind& kind = key.traits();
  if (kind.outlives_its_file || (node_.facts().has_joined && kind.use != manifests::Use::kOnNode)) return std::nullopt;
  return PendingRemoval{key, directory_ / leaving.file,
                        leaving.due ? std::optional{*leaving.due - monotonic_now()} : std::nullopt, leaving.broken_file,
                        catalog_.successor(key)};
}

std::vector<PendingRemoval> ManifestDirectory::pending_removals() const {
  std::vector<PendingRemoval> found;
  for (const auto& [key, leaving] : catalog_.leaving()) {
    if (auto removal = pending_removal(leaving)) found.push_back(std::move(*removal));
  }
  return found;
}

void ManifestDirectory::tick(const FileIdentity& found) {
  watch_.check_directory(found);
  process_changes();
}

}  // namespace podkeeper::agent
