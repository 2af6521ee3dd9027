#include "agent/catalog.h"

namespace podkeeper::agent {

using manifests::Object;
using manifests::ObjectKey;

void Catalog::restore(FileRecord record) {
  File& file = files_[record.name] = {.digest = record.digest};
  for (Object& object : record.objects) {
    const ObjectKey key = object.key();
    std::vector<std::string>& claimants = claims_[key];
    claimants.insert(std::ranges::count(record.shadowed, key.describe()) > 0 ? claimants.end() : claimants.begin(),
                     record.name);
    file.objects[key] = std::move(object);
    changes_.objects.insert(key);
  }
}

void Catalog::update(const std::string& name, const std::string& digest, manifests::ManifestFile content) {
  File& file = files_[name];
  if (file.digest != digest || file.diagnostics != content.diagnostics) changes_.files.insert(name);
  file.digest = digest;
  file.diagnostics = std::move(content.diagnostics);
  if (has_errors(file.diagnostics)) return;

  const auto before = std::exchange(file.objects, {});
  for (Object& object : content.objects) {
    const ObjectKey key = object.key();
    const auto old = before.find(key);
    if (old == before.end()) claims_[key].push_back(name);
    if (old == before.end() || old->second != object) mark_changed(key);
    file.objects[key] = std::move(object);
  }
  for (const auto& [key, object] : before) {
    if (!file.objects.contains(key)) withdraw(key, name);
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
  const auto removed = files_.extract(name);
  if (!removed) return;
  changes_.files.insert(name);
  for (const auto& [key, object] : removed.mapped().objects) withdraw(key, name);
}

void Catalog::withdraw(const ObjectKey& key, const std::string& name) {
  mark_changed(key);
  std::erase(claims_.at(key), name);
  if (claims_.at(key).empty()) claims_.erase(key);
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
  FileRecord record{name, digest(name)};
  for (const auto& [key, object] : files_.at(name).objects) {
    record.objects.push_back(object);
    if (claims_.at(key).front() != name) record.shadowed.push_back(key.describe());
  }
  return record;
}

manifests::Diagnostics Catalog::diagnostics(const std::string& name) const {
  manifests::Diagnostics found = files_.at(name).diagnostics;
  for (const auto& [key, object] : files_.at(name).objects) {
    const Definition owner = find(key).value();
    if (owner.file == name) continue;
    found.push_back({manifests::Severity::kError, object.line, "metadata.name",
                     key.describe() + " is already defined in " + owner.file + ":" +
                         std::to_string(owner.object->line) + ", which keeps it"});
  }
  return found;
}

std::vector<Catalog::Definition> Catalog::all_but_pods() const {
  std::vector<Definition> found;
  for (const auto& [key, claimants] : claims_) {
    if (key.kind != "Pod") found.push_back(find(key).value());
  }
  return found;
}

std::optional<Catalog::Definition> Catalog::find(const ObjectKey& key) const {
  const auto claim = claims_.find(key);
  if (claim == claims_.end()) return std::nullopt;
  const std::string& owner = claim->second.front();
  return Definition{&files_.at(owner).objects.at(key), owner};
}

}  // namespace podkeeper::agent
