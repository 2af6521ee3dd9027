#include "agent/directory/file_readings.h"

#include "manifests/objects/refusals.h"
#include "manifests/yaml/secrecy.h"

namespace podkeeper::agent {
namespace {

void follow_rename(const FileReading& reading, const std::set<std::string>& vanished, Catalog& catalog) {
  if (catalog.contains(reading.name) || reading.digest.empty()) return;
  const auto old_name = std::ranges::find_if(
      vanished, [&](const std::string& old) { return catalog.contains(old) && catalog.digest(old) == reading.digest; });
  if (old_name != vanished.end()) catalog.rename(*old_name, reading.name);
}

void keep_refusals_of_unedited(FileReading& reading, const Catalog& catalog) {
  if (!catalog.contains(reading.name) || catalog.digest(reading.name) != reading.digest) return;
  manifests::ManifestFile& file = reading.content.value();
  for (manifests::Object& object : file.objects) {
    const auto known = object.key().traits().is_pod() ? catalog.find(object.key()) : std::nullopt;
    if (!known || known->file != reading.name) continue;
    std::ranges::move(keep_refusals(*known->object, object, "this file is edited"),
                      std::back_inserter(file.diagnostics));
  }
}

}  // namespace

void FileReading::read_from(const Path& directory) {
  const Path path = directory / name;
  const auto bytes = manifests::read_trusted_file(path);
  std::error_code ignored;
  if (bytes) {
    digest = short_hash(*bytes);
    is_readable_by_all = manifests::is_readable_by_all(path);
    if (digest != known_digest) content = manifests::parse_manifests(*bytes);
  } else if (is_symlink(path, ignored) || (!bytes.error().is_errno(ENOENT) && !bytes.error().is_errno(ENOTDIR))) {
    content = {.diagnostics = {{.message = bytes.error().message}}};
  } else {
    gone = is_directory(directory, ignored);
  }
}

void enter_readings(std::vector<FileReading> readings, std::set<std::string> vanished, Catalog& catalog) {
  for (const FileReading& reading : readings) {
    if (reading.gone) vanished.insert(reading.name);
  }
  std::map<manifests::ObjectKey, std::string> arrived;  // With the file that did not have it before.
  for (FileReading& reading : readings) {
    if (reading.gone || !reading.content) continue;
    follow_rename(reading, vanished, catalog);
    keep_refusals_of_unedited(reading, catalog);
    const std::vector<manifests::ObjectKey> before = catalog.keys_in(reading.name);
    for (const manifests::Object& object : reading.content->objects) {
      if (!std::ranges::binary_search(before, object.key())) arrived.emplace(object.key(), reading.name);
    }
    catalog.update(reading.name, reading.digest, std::move(*reading.content), vanished);
  }
  for (const FileReading& reading : readings) {
    if (reading.gone) catalog.remove(reading.name);
  }
  // Its old file may have been entered after its new one, which would then have to wait as a second definition does.
  for (const auto& [key, name] : arrived) {
    if (catalog.successor(key) == name) catalog.remove_now(key);
  }
}

}  // namespace podkeeper::agent
