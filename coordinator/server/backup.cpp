#include "coordinator/server/backup.h"

#include <fcntl.h>

#include <fmt/core.h>

#include "base/base64.h"
#include "base/os/host.h"
#include "coordinator/auth/authority.h"
#include "coordinator/engine/apply.h"
#include "coordinator/kinds/all.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::int64_t kBackupFormatVersion = 1;
constexpr std::string_view kBeginning = R"({"kind":"PodkeeperBackup",)";
// So that no resourceVersion which a client has seen since the backup comes to mean something else.
constexpr std::int64_t kRevisionLeap = 1'000'000'000;

std::string first_line_for(std::int64_t revision, WallTime now) {
  return fmt::format(R"({}"formatVersion":{},"revision":{},"time":"{}"}})"
                     "\n",
                     kBeginning, kBackupFormatVersion, revision, format_rfc3339(now));
}

std::string last_line_for(std::string_view text) {
  return to_text({{"digest", encode_base64(api::keyed_digest("podkeeper backup", text))}}) + "\n";
}

Result<void> read_beginning(int file, const Path& path) {
  std::string beginning(kBeginning.size(), '\0');
  for (std::size_t filled = 0; filled < beginning.size();) {
    const ssize_t count = ::read(file, beginning.data() + filled, beginning.size() - filled);
    if (count < 0) return os_error("read", path);
    if (count == 0) break;
    filled += count;
  }
  if (beginning != kBeginning) return Error{path.native() + " is not a file that `podkeeper backup` made"};
  return {};
}

// It may be a pipe.
Result<std::string> read_if_backup(const Path& path) {
  const auto file = open_file(path, O_RDONLY);
  if (!file) return file.error();
  if (const auto begun = read_beginning(file->get(), path); !begun) return begun.error();
  const auto rest = read_all(file->get(), path);
  if (!rest) return rest.error();
  return std::string{kBeginning} + *rest;
}

}  // namespace

std::string backup_text(std::int64_t revision, const std::vector<const json::value*>& documents, WallTime now) {
  std::string text = first_line_for(revision, now);
  for (const json::value* document : documents) text.append(to_text(*document)) += '\n';
  return text + last_line_for(text);
}

std::string backup_text(std::int64_t revision, const std::map<ObjectKey, StoredObjectPtr>& objects, WallTime now) {
  std::string text = first_line_for(revision, now);
  for (const auto& [key, object] : objects) text.append(object->whole_text()) += '\n';
  return text + last_line_for(text);
}

Result<void> check_replaceable(const Path& path) {
  std::error_code unknown;
  if (!path_exists(path) || file_size(path, unknown) == 0) return {};
  const auto file = open_file(path, O_RDONLY);
  return file ? read_beginning(file->get(), path) : file.error();
}

Result<Backup> read_backup(const Path& path) {
  const auto text = read_if_backup(path);
  if (!text) return text.error();
  const json::value header = parse_json(std::string_view{*text}.substr(0, text->find('\n'))).value_or({});
  if (const auto version = JsonView{header}["formatVersion"].integer(); version > kBackupFormatVersion)
    return from_later_release(path, *version, kBackupFormatVersion);
  const std::string_view body = std::string_view{*text}.substr(0, text->rfind('\n', text->size() - 2) + 1);
  if (body.empty() || text->substr(body.size()) != last_line_for(body))
    return Error{path.native() + " is cut short or damaged: it does not end with the digest of what it holds"};

  Backup backup{{JsonView{header}["revision"].integer().value_or(0)}, JsonView{header}["time"].string()};
  const auto lines = split(body, '\n');
  std::set<ObjectKey> keys;
  for (std::size_t index = 1; index + 1 < lines.size(); ++index) {
    auto document = parse_json(lines[index]);
    if (!document || ObjectKey::of(*document).name.empty() || !keys.insert(ObjectKey::of(*document)).second)
      return Error{
          fmt::format("{}:{}: this is not an object, or is one for the second time", path.native(), index + 1)};
    backup.snapshot.documents.push_back(std::move(*document));
  }
  if (!keys.contains(authority_key())) return Error{path.native() + " lacks the cluster's authority"};
  return backup;
}

Snapshot for_restoring(Snapshot snapshot) {
  snapshot.revision += kRevisionLeap;
  for (json::value& document : snapshot.documents) {
    detach_from_directories(document);
    if (ObjectKey::of(document) == authority_key()) object_at(document, "metadata")["uid"] = random_uuid();
    if (const auto restore = handler_for(ObjectKey::of(document).kind).restore) restore(document, snapshot.revision);
  }
  return snapshot;
}

}  // namespace podkeeper::coordinator
