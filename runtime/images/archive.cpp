#include "runtime/images/archive.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

#include "base/text.h"
#include "runtime/images/index.h"
#include "runtime/images/reference.h"

namespace podkeeper::runtime {
namespace {

constexpr const char* kArchive = "archive";

struct Entry {
  std::string source;  // For skopeo.
  std::vector<std::string> names;
  json::value descriptor;  // In an OCI archive's index.
};

// The tools read it more than once, so what comes through a pipe is kept.
Result<void> provide(const Path& file, const Path& place, const PullObserver& observer) {
  const auto from = file == "-" ? UniqueFd{::dup(STDIN_FILENO)} : open_file(file, O_RDONLY);
  if (!from) return from.error();
  if (struct stat info{}; file != "-" && ::fstat(from->get(), &info) == 0 && S_ISREG(info.st_mode)) {
    std::error_code failed;
    std::filesystem::create_symlink(std::filesystem::canonical(file, failed), place, failed);
    return failed ? os_error("read", file, failed.value()) : Result<void>{};
  }
  const auto to = open_file(place, O_WRONLY | O_CREAT);
  if (!to) return to.error();
  for (std::array<char, 65536> buffer; !observer.is_cancelled();) {
    const ssize_t count = ::read(from->get(), buffer.data(), buffer.size());
    if (count <= 0) return count == 0 ? Result<void>{} : os_error("read", file);
    if (auto written = write_all(to->get(), place, {buffer.data(), static_cast<std::size_t>(count)}); !written)
      return written;
  }
  return Error{"it was interrupted", ErrorKind::kInterrupted};
}

// skopeo 1.9 loses the beginning of an archive that it has to gunzip itself.
Result<void> gunzip(const ImageImporter& importer) {
  const Path archive = importer.folder() / kArchive;
  const auto file = open_file(archive, O_RDONLY);
  std::string magic(2, '\0');
  if (!file || ::read(file->get(), magic.data(), magic.size()) < 0) return os_error("read", "it");
  if (magic != "\x1f\x8b") return {};
  if (::rename(archive.c_str(), (archive.native() + ".gz").c_str()) != 0) return os_error("rename", archive);
  // If the archive is a link, gzip removes only the link.
  const auto ran = importer.run({{"gzip", "--decompress", "--force", kArchive + std::string{".gz"}}});
  return ran ? Result<void>{} : ran.error();
}

Result<json::value> read_member(const ImageImporter& importer, const std::string& name) {
  const auto extract = [&](const std::string& spelling) {
    return importer.run({{"tar", "--extract", "--to-stdout", "--occurrence", "-f", kArchive, spelling}});
  };
  auto text = extract(name);
  if (!text) text = extract("./" + name);
  return text ? parse_json(*text) : text.error();
}

Result<std::vector<Entry>> entries_of(const ImageImporter& importer) {
  std::vector<Entry> entries;
  const json::value saved = read_member(importer, "manifest.json").value_or({});
  for (const JsonView image : JsonView{saved}.items())
    entries.push_back({"docker-archive:archive:@" + std::to_string(entries.size()), image["RepoTags"].strings()});
  if (!entries.empty()) return entries;

  const auto index = read_member(importer, "index.json");
  const auto images = index ? JsonView{*index}["manifests"].items() : std::vector<JsonView>{};
  if (images.empty()) {
    return Error{"it is not a whole archive of `docker save`, nor an OCI one" +
                 (index ? "" : " (" + index.error().message + ")")};
  }
  for (const JsonView image : images) {
    const std::string label = image["annotations"]["org.opencontainers.image.ref.name"].string();
    std::string name = image["annotations"]["io.containerd.image.name"].string();
    // Otherwise it is a tag alone.
    if (name.empty() && label.find_first_of(":/") != std::string::npos) name = label;
    entries.push_back({"oci:source", {}, image.value()});
    if (!name.empty()) entries.back().names = {name};
  }
  return entries;
}

// skopeo chooses among an archive's images by a label that several may have, so it is shown one at a time.
Result<void> select_in_index(const Entry& entry, const ImageImporter& importer) {
  const Path source = importer.folder() / "source";
  if (!path_exists(source)) {
    const auto made = make_directories(source);
    const auto ran = made ? importer.run({{"tar", "--extract", "--no-same-owner", "--no-same-permissions", "-C",
                                           "source", "-f", kArchive}})
                          : made.error();
    if (!ran) return ran.error();
  }
  json::value alone = entry.descriptor;
  // An image for another system is refused later, by its configuration.
  if (alone.is_object()) alone.as_object().erase("platform");
  const auto image = choose_from_index(
      json::value(json::object{{"manifests", json::array(1, alone)}}), [&](const std::string& digest) {
        return read_member(importer, "blobs/sha256/" + std::string{digits_of_digest(digest)});
      });
  if (!image) return image.error();
  if (auto removed = remove_tree(source / "index.json"); !removed) return removed;
  return write_file(source / "index.json", to_text({{"schemaVersion", 2}, {"manifests", json::array(1, *image)}}),
                    O_CREAT | O_EXCL);
}

Result<void> settle_names(std::vector<Entry>& entries, const std::string& given) {
  if (!given.empty() && entries.size() > 1) return Error{"it has " + counted(entries.size(), "image") + " for --name"};
  for (Entry& entry : entries) {
    if (!given.empty()) entry.names = {given};
    if (entry.names.empty()) {
      return Error{entries.size() == 1 ? "it has no name for its image; give one with --name"
                                       : "one of its images has no name; tag that, or save it alone and use --name"};
    }
    for (std::string& name : entry.names) {
      const auto reference = ImageReference::parse(name);
      if (!reference) return reference.error();
      if (reference->is_pinned() && !given.empty()) return Error{"--name takes a tag, and no digest"};
      name = reference->text();
    }
  }
  return {};
}

}  // namespace

Result<void> import_images(const ImageStore& store, const Path& file, const std::string& name,
                           const PullObserver& observer) {
  const auto importer = ImageImporter::begin(store, observer);
  if (!importer) return importer.error();
  if (auto provided = provide(file, importer->folder() / kArchive, observer); !provided) return provided;
  if (auto plain = gunzip(*importer); !plain) return plain;
  auto entries = entries_of(*importer);
  if (observer.is_cancelled()) return Error{"it was interrupted", ErrorKind::kInterrupted};
  if (!entries) return entries.error();
  if (auto settled = settle_names(*entries, name); !settled) return settled;
  for (const Entry& entry : *entries) {
    if (auto shown = entry.descriptor.is_null() ? Result<void>{} : select_in_index(entry, *importer); !shown)
      return shown;
    const auto downloaded = importer->download({entry.source});
    const auto id = downloaded ? importer->take() : downloaded.error();
    if (!id) return id.error();
    if (auto marked = store.mark_imported(*id); !marked) return marked;
    if (auto named = store.give_names(*id, entry.names); !named) return named;
    for (const std::string& each : entry.names) observer.report_step("Imported " + std::string{familiar_name(each)});
  }
  return {};
}

}  // namespace podkeeper::runtime
