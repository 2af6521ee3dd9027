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

ManifestDirectory::Reading ManifestDirectory::read(const Path& directory, Reading reading) {
  const Path path = directory / reading.name;
  const auto bytes = manifests::read_trusted_file(path);
  std::error_code ignored;
  if (bytes) {
    reading.digest = short_hash(*bytes);
    reading.is_readable_by_all = manifests::is_readable_by_all(path);
    if (reading.digest != reading.known_digest) reading.content = manifests::parse_manifests(*bytes);
  } else if (is_symlink(path, ignored) || (!bytes.error().is_errno(ENOENT) && !bytes.error().is_errno(ENOTDIR))) {
    reading.content = {.diagnostics = {{.message = bytes.error().message}}};
  } else {
    reading.gone = is_directory(directory, ignored);
  }
  return reading;
}

void ManifestDirectory::process_changes() {
  if (busy_) return;
  const Instant now = monotonic_now();
  if (watch_.needs_listing()) {
    watch_.watch_directory();
    busy_ = true;
    return reader_.run(
        [directory = directory_, is_recursive = node_.facts().settings.recursive_manifests] {
          return list_manifests(directory, is_recursive);
        },
        [this](const Result<ManifestListing>& listing) { take_listing(listing); });
  }

  std::vector<Reading> readings;
  for (const std::string& name : watch_.take_due(now)) {
    watch_.watch_link(name);
    readings.push_back({name, parsed_.contains(name) ? catalog_.digest(name) : ""});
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
        for (Reading& reading : readings) reading = read(directory, std::move(reading));
        return std::move(readings);
      },
      [this](std::vector<Reading> done) {
        busy_ = false;
        watch_.read_events(monotonic_now());
        for (Reading& reading : done) take_reading(std::move(reading));
        settle(monotonic_now());
        publish();
        process_changes();
      });
}

void ManifestDirectory::take_listing(const Result<ManifestListing>& listing) {
  busy_ = false;
  const Instant now = monotonic_now();
  watch_.read_events(now);
  if (!scan_ends_) scan_ends_ = now + kVanishDelay;
  const std::string error =
      listing ? ""
              : (node_.facts().settings.recursive_manifests ? listing.error().message
                                                            : std::strerror(listing.error().errno_value())) +
                    std::string{"; no pod is removed meanwhile"};
  if (std::exchange(listing_error_, error) != error && !listing) log::warn(directory_.native() + ": " + error);
  if (listing) {
    watch_.watch_folders(listing->folders);
    for (const std::string& name : catalog_.file_names()) {
      if (!std::ranges::binary_search(listing->files, name)) watch_.mark_vanished(name, now);
    }
    for (const std::string& name : listing->files) watch_.schedule(name, now);
  }
  on_change_();
  process_changes();
}

void ManifestDirectory::take_reading(Reading reading) {
  const std::string& name = reading.name;
  // It changed while it was being read, and will be read again.
  if (watch_.is_scheduled(name) || watch_.needs_listing()) return;
  // A file in a subfolder is as good as gone once recursiveManifests is turned off.
  if (reading.gone || (!node_.facts().settings.recursive_manifests && name.find('/') != std::string::npos)) {
    catalog_.remove(name);
    for (auto* names : {&parsed_, &secret_files_, &logged_as_exposed_}) names->erase(name);
    return;
  }
  log_exposure(reading);
  if (!reading.content) return;
  if (!catalog_.contains(name) && !reading.digest.empty()) {
    const auto& vanished = watch_.vanished();
    const auto old_name = std::ranges::find_if(vanished, [&](const std::string& old) {
      return catalog_.contains(old) && catalog_.digest(old) == reading.digest;
    });
    if (old_name != vanished.end()) {
      catalog_.rename(*old_name, name);
      parsed_.erase(*old_name);
    }
  }
  catalog_.update(name, reading.digest, std::move(*reading.content), watch_.vanished());
  parsed_.insert(name);
}

void ManifestDirectory::log_exposure(const Reading& reading) {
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
