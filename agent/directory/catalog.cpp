#include "agent/directory/catalog.h"

namespace podkeeper::agent {

using manifests::Object;
using manifests::ObjectKey;

namespace {

// If the same bytes now give more objects, an earlier release has skipped those. An upgrade must not put them to work.
void hold_back_new_objects(const std::map<ObjectKey, Object>& known, manifests::ManifestFile& content) {
  std::erase_if(content.objects, [&](const Object& object) {
    if (known.contains(object.key()) || object.key().traits().use == manifests::Use::kStored) return false;
    content.diagnostics.push_back(
        {manifests::Severity::kWarning, object.line, "",
         object.key().describe() + " was skipped before the upgrade, and waits until this file is edited"});
    return true;
  });
}

}  // namespace

// A crash may have left one record saying that an object is leaving, and a later one that has it. The later one counts.
void Catalog::restore(FileRecord record) {
  File& file = files_[record.name] = {.digest = record.digest, .restored_as_shadowed = std::move(record.shadowed)};
  const auto is_owner = [this](const std::string& name, const ObjectKey& key) {
    return !name.empty() && std::ranges::count(files_.at(name).restored_as_shadowed, key.describe()) == 0;
  };
  for (Object& object : record.objects) {
    const ObjectKey key = object.key();
    if (is_owner(record.name, key)) remove_now(key);
    std::vector<std::string>& claimants = claims_[key];
    claimants.insert(is_owner(record.name, key) ? claimants.begin() : claimants.end(), record.name);
    file.objects[key] = std::move(object);
    changes_.objects.insert(key);
  }
  for (Object& object : record.leaving) {
    const ObjectKey key = object.key();
    if (!leaving_.contains(key) && !is_owner(successor(key), key)) add_leaving(std::move(object), record.name);
  }
}

void Catalog::update(const std::string& name, const std::string& digest, manifests::ManifestFile content,
                     const std::set<std::string>& vanished) {
  File& file = files_[name];
  if (file.digest == digest && !digest.empty()) hold_back_new_objects(file.objects, content);
  if (file.digest != digest || file.last_read.diagnostics != content.diagnostics) changes_.files.insert(name);
  std::vector<Object> objects = std::exchange(content.objects, {});
  file.digest = digest;
  file.last_read = std::move(content);
  if (has_errors(file.last_read.diagnostics)) return;

  auto before = std::exchange(file.objects, {});
  for (Object& object : objects) {
    const ObjectKey key = object.key();
    const auto old = before.find(key);
    if (old == before.end()) claim(key, name, vanished);
    if (old == before.end() || old->second != object) mark_changed(key);
    file.objects[key] = std::move(object);
  }
  for (auto& [key, object] : before) {
    if (!file.objects.contains(key)) unclaim(std::move(object), name);
  }
}

void Catalog::rename(const std::string& from, const std::string& to) {
  const File& file = files_[to] = std::move(files_.extract(from).mapped());
  changes_.files.insert({from, to});
  for (const auto& [key, object] : file.objects) {
    std::ranges::replace(claims_.at(key), from, to);
    mark_changed(key);
  }
}

void Catalog::remove(const std::string& name) {
  auto removed = files_.extract(name);
  if (!removed) return;
  changes_.files.insert(name);
  for (auto& [key, object] : removed.mapped().objects) unclaim(std::move(object), name);
}

void Catalog::claim(const ObjectKey& key, const std::string& name, const std::set<std::string>& vanished) {
  const bool takes_over = leaving_.contains(key) || vanished.contains(successor(key));
  remove_now(key);
  std::vector<std::string>& claimants = claims_[key];
  claimants.insert(takes_over ? claimants.begin() : claimants.end(), name);
}

void Catalog::unclaim(Object object, const std::string& name) {
  const ObjectKey key = object.key();
  mark_changed(key);
  const bool was_owner = successor(key) == name && !leaving_.contains(key);
  std::erase(claims_.at(key), name);
  if (claims_.at(key).empty()) claims_.erase(key);
  if (!was_owner) return;
  const std::string next = successor(key);
  if (next.empty() || files_.at(next).objects.at(key).document != object.document) add_leaving(std::move(object), name);
}

void Catalog::add_leaving(Object object, const std::string& name) {
  const ObjectKey key = object.key();
  leaving_[key] = {std::move(object), name};
  leaving_by_file_[name].insert(key);
  changes_.objects.insert(key);
}

void Catalog::remove_now(const ObjectKey& key) {
  const auto removed = leaving_.extract(key);
  if (!removed) return;
  const std::string& name = removed.mapped().file;
  changes_.objects.insert(key);
  changes_.files.insert(name);
  if (claims_.contains(key)) mark_changed(key);
  leaving_by_file_.at(name).erase(key);
  if (leaving_by_file_.at(name).empty()) leaving_by_file_.erase(name);
}

// With no good version to go by, and no names to read, it could be any file under a new name.
bool Catalog::File::is_unparsable() const {
  return objects.empty() && has_errors(last_read.diagnostics) && !last_read.names_are_legible;
}

bool Catalog::has_unparsable_file() const {
  return std::ranges::any_of(files_, [](const auto& entry) { return entry.second.is_unparsable(); });
}

std::optional<Instant> Catalog::settle(Instant now, Duration delay) {
  if (leaving_.empty()) return std::nullopt;
  std::vector<std::string> broken = file_names();
  std::erase_if(broken, [this](const std::string& name) { return !has_errors(files_.at(name).last_read.diagnostics); });
  std::optional<Instant> next;
  std::vector<ObjectKey> over;
  for (auto& [key, each] : leaving_) {
    const auto holder = std::ranges::find_if(broken, [this, &wanted = key.name](const std::string& name) {
      return files_.at(name).is_unparsable() || files_.at(name).last_read.mentions(wanted);
    });
    const bool is_held = holder != broken.end();
    if (is_held == each.due.has_value()) changes_.objects.insert(key);
    each.broken_file = is_held ? *holder : "";
    each.due = is_held ? std::nullopt : std::optional{each.due.value_or(now + delay)};
    if (is_held) continue;
    *each.due <= now ? over.push_back(key) : keep_earliest(next, each.due);
  }
  for (const ObjectKey& key : over) remove_now(key);
  return next;
}

void Catalog::suspend_removals() {
  for (auto& [key, each] : leaving_) {
    if (std::exchange(each.due, std::nullopt)) changes_.objects.insert(key);
    each.broken_file.clear();
  }
}

void Catalog::mark_changed(const ObjectKey& key) {
  changes_.objects.insert(key);
  changes_.files.insert(claims_.at(key).begin(), claims_.at(key).end());
}

std::vector<std::string> Catalog::file_names() const {
  std::vector<std::string> names;
  names.reserve(files_.size());
  for (const auto& [name, file] : files_) names.push_back(name);
  return names;
}

FileRecord Catalog::record(const std::string& name) const {
  FileRecord record{name};
  if (const auto keys = leaving_by_file_.find(name); keys != leaving_by_file_.end()) {
    for (const ObjectKey& key : keys->second) record.leaving.push_back(leaving_.at(key).object);
  }
  if (!contains(name)) return record;
  record.digest = digest(name);
  for (const auto& [key, object] : files_.at(name).objects) {
    record.objects.push_back(object);
    if (successor(key) != name || leaving_.contains(key)) record.shadowed.push_back(key.describe());
  }
  return record;
}

manifests::Diagnostics Catalog::diagnostics(const std::string& name) const {
  manifests::Diagnostics found = files_.at(name).last_read.diagnostics;
  for (const auto& [key, object] : files_.at(name).objects) {
    const Definition owner = find(key).value();
    if (owner.file == name) continue;
    found.push_back({manifests::Severity::kError, object.line, "metadata.name",
                     key.describe() + " is already defined in " + owner.file + ":" +
                         std::to_string(owner.object->line) + ", which keeps it"});
  }
  return found;
}

std::vector<ObjectKey> Catalog::keys_in(const std::string& name) const {
  std::vector<ObjectKey> keys;
  if (!contains(name)) return keys;
  for (const auto& [key, object] : files_.at(name).objects) keys.push_back(key);
  return keys;
}

std::vector<Catalog::Definition> Catalog::all_but_pods() const {
  std::vector<Definition> found;
  for (const auto& [key, claimants] : claims_) {
    if (!key.traits().is_pod() && !leaving_.contains(key)) found.push_back(find(key).value());
  }
  return found;
}

std::optional<Catalog::Definition> Catalog::find(const ObjectKey& key) const {
  if (const auto left = leaving_.find(key); left != leaving_.end())
    return Definition{&left->second.object, left->second.file};
  const auto claim = claims_.find(key);
  if (claim == claims_.end()) return std::nullopt;
  const std::string& owner = claim->second.front();
  return Definition{&files_.at(owner).objects.at(key), owner};
}

}  // namespace podkeeper::agent
