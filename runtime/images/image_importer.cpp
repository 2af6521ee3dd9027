#include "runtime/images/image_importer.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include <algorithm>

#include <fmt/core.h>

#include "base/os/host.h"
#include "base/text.h"
#include "runtime/images/reference.h"

namespace podkeeper::runtime {
namespace {

// The blobs of the layout, as skopeo is told of them.
constexpr const char* kDownload = "dir:layout/blobs/sha256";
constexpr std::size_t kLargestAccounts = 1U << 20U;
constexpr std::size_t kLongestToolError = 1024;

// tar has its fatal error first; skopeo last, as `time=… level=fatal msg="…"`; and umoci last, after a cross mark.
std::string extract_error(std::string_view errors) {
  constexpr std::string_view kMessage = "level=fatal msg=";
  const std::size_t start = errors.rfind(kMessage);
  const auto lines = split(trim(errors), '\n');
  std::string text{trim(errors.starts_with("tar") ? lines.front() : lines.back())};
  if (start != std::string::npos) {
    const auto parsed = parse_json(trim(errors.substr(start + kMessage.size())));
    if (parsed) text = join(words(JsonView{*parsed}.text()), " ");
  }
  // skopeo puts this misleading prefix before any failure to reach an image.
  if (const auto end = text.find("\": "); text.starts_with("Error parsing image name") && end != std::string::npos)
    text.erase(0, end + 3);
  if (constexpr std::string_view kCross = "⨯ "; text.starts_with(kCross)) text.erase(0, kCross.size());
  return repair_utf8(text.substr(0, kLongestToolError));
}

std::int64_t free_bytes(const Path& path) {
  std::error_code unknown;
  return static_cast<std::int64_t>(
      std::min<std::uintmax_t>(std::filesystem::space(path, unknown).available, INT64_MAX));
}

Result<Image> read_configuration(const Layout& layout) {
  const auto manifest = read_image_document(layout.downloaded_manifest());
  const auto file = manifest ? layout.blob(JsonView{*manifest}["config"]) : manifest.error();
  const auto document = file ? read_image_document(*file) : file.error();
  if (!document) return document.error();
  const std::string_view system = JsonView{*document}["os"].text();
  const std::string_view architecture = JsonView{*document}["architecture"].text();
  const bool fits =
      architecture == kArchitecture || kArchitecture.empty() || (architecture == "386" && kArchitecture == "amd64");
  if (system != "linux" || !fits) {
    return Error{fmt::format("it is for {}, and this machine is linux/{}",
                             quote(fmt::format("{}/{}", system, architecture)), kArchitecture)};
  }
  const JsonView config = JsonView{*document}["config"];
  std::vector<std::string> volumes;
  for (const auto& [path, nothing] : config["Volumes"].entries()) volumes.emplace_back(path);
  return Image{.id = std::string{digits_of_digest(JsonView{*manifest}["config"]["digest"].text())},
               .command = config["Entrypoint"].strings(),
               .args = config["Cmd"].strings(),
               .environment = config["Env"].strings(),
               .working_dir = config["WorkingDir"].string(),
               .user = config["User"].string(),
               .stop_signal = config["StopSignal"].string(),
               .volumes = std::move(volumes)};
}

// A link stays in the image, and a device or a pipe is not opened.
Result<std::string> read_inside(const Path& root, const Path& path) {
  const auto top = open_file(root, O_PATH | O_DIRECTORY);
  if (!top) return top.error();
  const UniqueFd file = open_resolved(top->get(), path, O_PATH, RESOLVE_IN_ROOT);
  if (struct stat info{}; !file || ::fstat(file.get(), &info) != 0 || !S_ISREG(info.st_mode)) return std::string{};
  auto text = read_file(path_through(file), kLargestAccounts);
  if (!text && text.error().is_errno(EFBIG))
    return Error{"its " + path.native() + " is larger than the limit of 1 MiB"};
  return text;
}

}  // namespace

std::vector<std::string> registry_variables() {
  std::vector<std::string> variables;
  for (const char* name : {"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy", "HOME",
                           "SSL_CERT_FILE", "SSL_CERT_DIR", "REGISTRY_AUTH_FILE", "XDG_RUNTIME_DIR"}) {
    if (const std::string value = environment_variable(name); !value.empty())
      variables.push_back(fmt::format("{}={}", name, value));
  }
  return variables;
}

Result<void> require_image_tools(const std::vector<std::string>& names) {
  std::vector<std::string> missing = names;
  std::erase_if(missing, [](const std::string& name) { return !find_tool(name).empty(); });
  if (missing.empty()) return {};
  return Error{fmt::format("images need programs that are missing here; install {}", join(missing, " and ")),
               ErrorKind::kMissingTool};
}

Result<ImageImporter> ImageImporter::begin(const ImageStore& store, PullObserver observer,
                                           std::int64_t bytes_to_spare) {
  if (const auto present = require_image_tools({"skopeo", "umoci"}); !present) return present.error();
  if (::geteuid() != 0) return Error{"only root can unpack an image"};
  auto draft = store.begin_draft();
  if (!draft) return draft.error();
  ImageImporter importer{store, std::move(*draft), std::move(observer)};
  const std::int64_t room = free_bytes(importer.folder());
  importer.bytes_to_spare_ = room > bytes_to_spare ? bytes_to_spare : room / 2;
  return importer;
}

Result<void> ImageImporter::check_room() const {
  if (free_bytes(folder()) >= bytes_to_spare_) return {};
  return Error{"it would leave less than " + format_bytes(bytes_to_spare_) +
               " of the disk free; make room, or lower the setting evictionHard"};
}

Result<void> ImageImporter::check_may_continue() const {
  return observer_.is_cancelled() ? Error{"it was interrupted", ErrorKind::kInterrupted} : check_room();
}

Result<std::string> ImageImporter::run(Tool tool) const {
  // The tools cannot take a path with a colon, so they are given relative ones.
  tool.working_dir = folder();
  tool.environment = registry_variables();
  tool.kept_open = draft_.lock();
  tool.extract_error = extract_error;
  tool.supervise = [this, own = std::move(tool.supervise)]() -> Result<void> {
    const auto allowed = check_may_continue();
    return own && allowed ? own() : allowed;
  };
  return run_tool(tool);
}

Result<void> ImageImporter::copy(const std::vector<std::string>& source, const std::string& input) const {
  Tool tool{.argv = {"skopeo", "--tmpdir", folder(), "copy", "--remove-signatures"},
            .input = input,
            .shows_output = observer_.shows_progress};
  tool.argv.insert(tool.argv.end(), source.begin(), source.end());
  tool.supervise = [this, bytes = std::int64_t{}, since = monotonic_now()]() mutable -> Result<void> {
    if (const auto now = measure_tree(folder()).bytes; std::exchange(bytes, now) != now) since = monotonic_now();
    if (monotonic_now() - since < kLongestStall) return {};
    return Error{"nothing has arrived for " + format_duration(kLongestStall)};
  };
  const auto copied = run(std::move(tool));
  return copied ? Result<void>{} : copied.error();
}

Result<void> ImageImporter::clear() const {
  for (const char* earlier : {"layout", "converted", "unpacked"}) {
    if (auto removed = remove_tree(folder() / earlier); !removed) return removed;
  }
  return make_directories(layout().blobs());
}

Result<void> ImageImporter::download(std::vector<std::string> source, const std::string& input) const {
  if (auto cleared = clear(); !cleared) return cleared;
  source.emplace_back(kDownload);
  if (auto copied = copy(source, input); !copied) return copied;
  // Docker's first format has no configuration to unpack it by.
  const json::value manifest = read_image_document(layout().downloaded_manifest()).value_or({});
  return JsonView{manifest}["schemaVersion"].integer() == 1 ? convert({kDownload, "--format=oci"}) : Result<void>{};
}

// Replaces the download by what `skopeo copy` makes of it.
Result<void> ImageImporter::convert(std::vector<std::string> how) const {
  how.emplace_back("dir:converted");
  Result<void> done = copy(how, "");
  if (done) done = remove_tree(layout().blobs());
  if (done && ::rename((folder() / "converted").c_str(), layout().blobs().c_str()) != 0)
    return os_error("create", layout().blobs());
  return done;
}

Result<void> ImageImporter::decompress() const {
  const auto converted = convert({"oci:layout:image", "--dest-decompress"});
  const auto labelled = converted ? layout().label() : converted.error();
  return labelled ? Result<void>{} : labelled.error();
}

Result<std::string> ImageImporter::take() const {
  const auto image = read_configuration(layout());
  if (!image) return image.error();
  if (const auto unpacked = store_.has(image->id) ? Result<void>{} : unpack(*image); !unpacked) return unpacked.error();
  return image->id;
}

Result<void> ImageImporter::run_umoci() const {
  Result<void> ready = remove_tree(folder() / "unpacked");
  if (ready) ready = make_directories(folder() / "unpacked");
  const auto ran =
      ready ? run({{"umoci", "raw", "unpack", "--image", "layout:image", "unpacked/rootfs"}}) : ready.error();
  return ran ? Result<void>{} : ran.error();
}

Result<void> ImageImporter::unpack(Image image) const {
  observer_.report_step("Unpacking");
  const auto is_readable = layout().label();
  if (!is_readable) return is_readable.error();
  Result<void> unpacked = *is_readable ? Result<void>{} : decompress();
  if (unpacked) unpacked = run_umoci();
  // Such layers are rare, and to look for them beforehand would double the work for every image.
  if (!unpacked && unpacked.error().message.find("unknown typeflag") != std::string::npos) {
    unpacked = remove_tree(folder() / "unpacked");
    if (unpacked) unpacked = decompress();
    if (unpacked) unpacked = layout().simplify_layers([this] { return check_may_continue(); });
    if (unpacked) unpacked = run_umoci();
  }
  if (!unpacked) return unpacked;
  const Path root = folder() / "unpacked/rootfs";
  const auto passwd = read_inside(root, "/etc/passwd");
  const auto group = passwd ? read_inside(root, "/etc/group") : passwd;
  if (!group) return group.error();
  image.accounts = {*passwd, *group};
  image.bytes = measure_tree(root).bytes;
  // The layout is removed first, so that it need not be synced.
  if (auto removed = remove_tree(folder() / "layout"); !removed) return removed;
  if (auto room = check_room(); !room) return room;
  return store_.add(image, root.parent_path());
}

}  // namespace podkeeper::runtime
