#include "runtime/images/store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <list>
#include <tuple>

#include "base/json_fields.h"
#include "base/os/host.h"
#include "base/os/state_file.h"
#include "runtime/images/reference.h"

namespace podkeeper::runtime {
namespace {

constexpr const char* kRecord = "image.json";

Result<UniqueFd> lock_folder(const Path& path, int how) {
  auto folder = open_file(path, O_RDONLY | O_DIRECTORY);
  if (folder && TEMP_FAILURE_RETRY(::flock(folder->get(), how)) != 0) return os_error("lock", path);
  return folder;
}

bool is_id(const std::string& name) { return !digits_of_digest("sha256:" + name).empty(); }

constexpr const char* kImportedMark = "imported";

// Every pull gives a name by digest too. This finds the imported images that have no mark, as those of release 0.1.
bool has_unpulled_name(const std::vector<std::string>& names) {
  const auto was_pulled = [&](const std::string& name) {
    const std::string by_digest = std::string{ReferenceParts::of(name).name} + "@";
    return std::ranges::any_of(names, [&](const std::string& other) { return other.starts_with(by_digest); });
  };
  return names.empty() || !std::ranges::all_of(names, was_pulled);
}

}  // namespace

Draft::~Draft() {
  if (lock_) std::ignore = remove_tree(path_);
}

Result<Image> ImageStore::read_image(const std::string& id) const {
  const auto record = read_state_file(folder(id) / kRecord);
  return record ? Result{from_json<Image>(*record)} : record.error();
}

Result<ImageStore::Names> ImageStore::read_names() const {
  Names names;
  const auto record = read_state_file(names_file());
  if (!record && record.error().is(ErrorKind::kDamaged))
    return Error{record.error().message + "; remove that file, and pull or import the images again"};
  if (!record) return record.error().is_errno(ENOENT) ? Result<Names>{names} : record.error();
  for (const auto& [name, id] : JsonView{*record}["names"].entries()) {
    if (is_id(id.string()) && has(id.string())) names.emplace(name, id.text());
  }
  return names;
}

Result<std::optional<Image>> ImageStore::find(const std::string& name) const {
  const auto names = read_names();
  if (!names) return names.error();
  const auto found = names->find(name);
  if (found == names->end()) return std::optional<Image>{};
  auto image = read_image(found->second);
  if (!image) return Error{image.error().message + "; run `podkeeper image remove " + found->second + "`"};
  const auto reference = ImageReference::parse(name).value_or({});
  for (const auto& [other, id] : *names) {
    if (id == image->id && other.starts_with(reference.is_pinned() ? name : reference.repository() + "@"))
      image->digest = other;
  }
  ::utimensat(AT_FDCWD, folder(found->second).c_str(), nullptr, 0);
  return std::optional{std::move(*image)};
}

Result<std::vector<StoredImage>> ImageStore::list() const {
  const auto names = read_names();
  if (!names) return names.error();
  // The test for a running container takes an image's lock, which a concurrent removal would mistake for a container's.
  const auto lock = lock_folder(root_, LOCK_EX);
  std::vector<StoredImage> images;
  for (const std::string& id : list_directory(root_).value_or({})) {
    struct stat info{};
    if (!is_id(id) || ::stat(folder(id).c_str(), &info) != 0) continue;
    StoredImage image{.id = id,
                      .bytes = read_image(id).value_or({}).bytes,
                      .last_used = WallTime{std::chrono::seconds{info.st_mtim.tv_sec} + Duration{info.st_mtim.tv_nsec}},
                      .is_running = !lock_folder(folder(id), LOCK_EX | LOCK_NB)};
    for (const auto& [name, named] : *names) {
      if (named == id) image.names.push_back(name);
    }
    image.is_imported = path_exists(folder(id) / kImportedMark) || has_unpulled_name(image.names);
    images.push_back(std::move(image));
  }
  std::ranges::sort(images, {}, &StoredImage::last_used);
  return images;
}

Result<Draft> ImageStore::begin_draft() const {
  sweep();
  if (const auto made = make_directories(drafts()); !made) return made.error();
  // No sweep may come between the making and the locking.
  const auto store_lock = lock_folder(root_, LOCK_EX);
  if (!store_lock) return store_lock.error();
  const Path path = drafts() / random_uuid();
  const auto made = make_directories(path);
  auto lock = made ? lock_folder(path, LOCK_EX) : made.error();
  if (!lock) return lock.error();
  return Draft{path, std::move(*lock)};
}

Result<void> ImageStore::add(const Image& image, const Path& unpacked) const {
  if (auto written = write_durably(unpacked / kRecord, state_file_text(to_json(image))); !written) return written;
  const auto opened = open_file(unpacked, O_RDONLY | O_DIRECTORY);
  if (!opened) return opened.error();
  // Or a power cut could leave an image whose files are empty.
  if (::syncfs(opened->get()) != 0) return os_error("sync", unpacked);
  const bool is_there = ::rename(unpacked.c_str(), folder(image.id).c_str()) == 0 || errno == ENOTEMPTY;
  return is_there ? Result<void>{} : os_error("store", folder(image.id));
}

Result<void> ImageStore::change_names(const std::string& id, const std::vector<std::string>& names) const {
  const auto lock = lock_folder(root_, LOCK_EX);
  const auto old = lock ? read_names() : lock.error();
  if (!old) return old.error();
  Names changed = *old;
  for (const std::string& name : names) changed[name] = id;
  if (changed == *old && !names.empty()) return {};
  json::object record;
  for (const auto& [name, named] : changed) {
    if (!named.empty()) object_at(record, "names")[name] = named;
  }
  return write_durably(names_file(), state_file_text(std::move(record)));
}

Result<void> ImageStore::mark_imported(const std::string& id) const {
  return write_durably(folder(id) / kImportedMark, "");
}

Result<void> ImageStore::give_names(const std::string& id, const std::vector<std::string>& names) const {
  ::utimensat(AT_FDCWD, folder(id).c_str(), nullptr, 0);
  return change_names(id, names);
}

Result<void> ImageStore::drop_name(const std::string& name) const { return change_names("", {name}); }

Result<void> ImageStore::remove(const std::string& id) const {
  std::optional<Draft> removed;
  if (const auto store_lock = lock_folder(root_, LOCK_EX); store_lock) {
    auto lock = lock_folder(folder(id), LOCK_EX | LOCK_NB);
    if (!lock)
      return lock.error().is_errno(EWOULDBLOCK) ? Error{"a container runs on it", ErrorKind::kInUse} : lock.error();
    const Path aside = drafts() / random_uuid();
    if (auto made = make_directories(drafts()); !made) return made;
    if (::rename(folder(id).c_str(), aside.c_str()) != 0) return os_error("remove", folder(id));
    // The rename is synced, so that a power cut cannot bring the image back without its files.
    ::fsync(store_lock->get());
    removed.emplace(aside, std::move(*lock));
  } else {
    return store_lock.error();
  }
  removed.reset();
  // A failure is harmless, since read_names() skips the names of a missing image.
  std::ignore = change_names("", {});
  return {};
}

void ImageStore::sweep() const {
  std::list<Draft> abandoned;
  const auto store_lock = lock_folder(root_, LOCK_EX);
  for (const std::string& name : list_directory(drafts()).value_or({})) {
    if (auto lock = lock_folder(drafts() / name, LOCK_EX | LOCK_NB))
      abandoned.emplace_back(drafts() / name, std::move(*lock));
  }
}

}  // namespace podkeeper::runtime
