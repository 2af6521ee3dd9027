#include "runtime/images/layout.h"

#include <fcntl.h>

#include <algorithm>

#include "runtime/images/digest.h"
#include "runtime/images/reference.h"
#include "runtime/images/tar_filter.h"

namespace podkeeper::runtime {
namespace {

constexpr std::size_t kLargestDocument = 4U << 20U;
constexpr std::string_view kConfigType = "application/vnd.oci.image.config.v1+json";
constexpr std::string_view kLayerType = "application/vnd.oci.image.layer.v1.tar";

enum class Compression : std::uint8_t { kNone, kGzip, kOther };

Result<Compression> compression_of(const Path& layer) {
  constexpr std::size_t kTarMagicOffset = 257;
  const auto file = open_file(layer, O_RDONLY);
  if (!file) return file.error();
  std::string start(512, '\0');
  if (::read(file->get(), start.data(), start.size()) < 0) return os_error("read", layer);
  if (start.starts_with("\x1f\x8b")) return Compression::kGzip;
  // zstd, xz and bzip2. A tar file begins with a name, which could look like the last.
  const bool is_other = start.starts_with("\x28\xb5\x2f\xfd") || start.starts_with("\xfd\x37zXZ") ||
                        (start.starts_with("BZh") && !start.substr(kTarMagicOffset).starts_with("ustar"));
  return is_other ? Compression::kOther : Compression::kNone;
}

json::value descriptor_of(std::string_view type, std::string_view digest, const Path& file) {
  std::error_code unknown;
  return {{"mediaType", type}, {"digest", digest}, {"size", std::filesystem::file_size(file, unknown)}};
}

Result<void> write_document(const Path& path, const json::value& document) {
  return write_file(path, to_text(document), O_CREAT | O_TRUNC);
}

}  // namespace

Result<json::value> read_image_document(const Path& path) {
  const auto text = read_file(path, kLargestDocument);
  return text ? parse_json(*text) : text.error();
}

Result<Path> Layout::blob(JsonView descriptor) const {
  const std::string_view digits = digits_of_digest(descriptor["digest"].text());
  if (digits.empty()) return Error{"it has a digest that is not SHA-256"};
  return blobs() / digits;
}

Result<json::value> Layout::add_document(const json::value& document, std::string_view type) const {
  const std::string digest = digest_of(to_text(document));
  const Path path = blobs() / digits_of_digest(digest);
  if (const auto written = write_document(path, document); !written) return written.error();
  return descriptor_of(type, digest, path);
}

Result<void> Layout::publish(json::value config, json::array layers) const {
  auto manifest = add_document({{"schemaVersion", 2}, {"config", std::move(config)}, {"layers", std::move(layers)}},
                               "application/vnd.oci.image.manifest.v1+json");
  if (!manifest) return manifest.error();
  object_at(*manifest, "annotations")["org.opencontainers.image.ref.name"] = "image";
  if (auto written = write_document(folder_ / "oci-layout", json::object{{"imageLayoutVersion", "1.0.0"}}); !written)
    return written;
  return write_document(folder_ / "index.json", {{"schemaVersion", 2}, {"manifests", json::array(1, *manifest)}});
}

Result<bool> Layout::label() const {
  const auto manifest = read_image_document(downloaded_manifest());
  const auto config = manifest ? blob(JsonView{*manifest}["config"]) : manifest.error();
  if (!config) return config.error();
  bool is_readable = true;
  json::array layers;
  for (const JsonView layer : JsonView{*manifest}["layers"].items()) {
    const auto file = blob(layer);
    const auto compression = file ? compression_of(*file) : file.error();
    if (!compression) return compression.error();
    is_readable = is_readable && *compression != Compression::kOther;
    // skopeo, which decompresses the other kinds, goes by the content too.
    const std::string type = std::string{kLayerType} + (*compression == Compression::kNone ? "" : "+gzip");
    layers.push_back(descriptor_of(type, layer["digest"].text(), *file));
  }
  const auto published =
      publish(descriptor_of(kConfigType, JsonView{*manifest}["config"]["digest"].text(), *config), std::move(layers));
  return published ? Result<bool>{is_readable} : published.error();
}

Result<void> Layout::simplify_layers(const Supervisor& supervise) const {
  const auto manifest = read_image_document(downloaded_manifest());
  const auto config_file = manifest ? blob(JsonView{*manifest}["config"]) : manifest.error();
  auto config = config_file ? read_image_document(*config_file) : config_file.error();
  if (!config) return config.error();
  // umoci can no longer check this, and the image's id stands for these layers.
  const std::vector<JsonView> originals = JsonView{*manifest}["layers"].items();
  if (!std::ranges::equal(originals, JsonView{*config}["rootfs"]["diff_ids"].strings(), {},
                          [](JsonView layer) { return layer["digest"].string(); }))
    return Error{"its layers are not those that its configuration lists"};

  json::array layers;
  json::array digests;
  for (const JsonView original : originals) {
    const auto file = blob(original);
    const auto digest = file ? simplify_tar(*file, folder_ / "layer", supervise) : file.error();
    if (!digest) return digest.error();
    const Path place = blobs() / digits_of_digest(*digest);
    if (::rename((folder_ / "layer").c_str(), place.c_str()) != 0) return os_error("create", place);
    layers.push_back(descriptor_of(kLayerType, *digest, place));
    digests.emplace_back(*digest);
  }
  object_at(*config, "rootfs")["diff_ids"] = std::move(digests);
  const auto described = add_document(*config, kConfigType);
  return described ? publish(*described, std::move(layers)) : described.error();
}

}  // namespace podkeeper::runtime
