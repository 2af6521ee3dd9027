#include "manifests/objects/manifest_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "manifests/kinds/kind.h"
#include "manifests/objects/failover.h"
#include "manifests/validation/validate.h"
#include "manifests/yaml/yaml_text.h"

namespace podkeeper::manifests {
namespace {

constexpr std::size_t kMostDiagnostics = 1000;

json::value normalize(const Field& written, const Kind& kind, std::string_view ns = "default") {
  json::value document = conform(written, kubernetes_schema(), kind.name);
  json::object& object = document.as_object();
  object.erase("status");
  json::object& metadata = object_at(object, "metadata");
  for (const char* added_by_server : {"creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp",
                                      "generation", "managedFields", "resourceVersion", "selfLink", "uid"}) {
    metadata.erase(added_by_server);
  }
  if (!kind.namespaced) {
    metadata.erase("namespace");
  } else if (JsonView{metadata["namespace"]}.text().empty()) {
    metadata["namespace"] = ns;
  }
  if (kind.complete != nullptr) kind.complete(object);
  return document;
}

// A file has no moment of creation, so the suffix comes from the content, and stays until that changes.
void generate_name(json::value& document) {
  const JsonView metadata = JsonView{document}["metadata"];
  if (!metadata["name"].text().empty()) return;
  const std::string name = metadata["generateName"].string().substr(0, 58) + short_hash(to_text(document)).substr(0, 5);
  object_at(document.as_object(), "metadata")["name"] = name;
}

void check_images(const Field& pod_spec, const ImageRule& rule) {
  for (const Field& list : {pod_spec["initContainers"], pod_spec["containers"]}) {
    for (const Field& container : list.items()) {
      if (std::string fault = rule(container["image"].text()); !fault.empty())
        container["image"].warn(std::move(fault));
    }
  }
}

void check(const Field& normal, const Kind& kind, Venue venue) {
  validate_metadata(normal["metadata"], kind.name_rule);
  if (kind.validate != nullptr) kind.validate(normal);
  check_failover(normal, venue == Venue::kCoordinator);
  report_unsupported(normal, kubernetes_schema(), kind.name, venue);
}

std::optional<Object> read_object(const Document& written, const Reading& reading, Diagnostics& diagnostics) {
  const Field root{written.value, written.source, diagnostics};
  if (!written.value.is_object()) {
    root.error("a document must be a map with apiVersion, kind and metadata");
    return std::nullopt;
  }
  const Kind* kind = identify(root);
  if (kind == nullptr) return std::nullopt;

  json::value document = normalize(root, *kind, reading.ns);
  const Field normal{document, written.source, diagnostics};
  check(normal, *kind, kind->use == Use::kOnNode ? reading.venue : Venue::kCoordinator);
  if (reading.image_rule) check_images(kind->pod_in(normal)["spec"], reading.image_rule);
  if (has_errors(diagnostics)) return std::nullopt;
  generate_name(document);
  return Object{std::move(document), written.source.line, diagnostics};
}

// `kubectl get -o yaml` wraps what it prints in a List.
void unwrap_lists(Document document, std::vector<Document>& documents) {
  const JsonView root = document.value;
  if (!root["kind"].text().ends_with("List") || !root["items"].value().is_array())
    return documents.push_back(std::move(document));
  const SourceMap nowhere{.line = document.source.line};
  const auto found = std::ranges::find(document.source.children, "items", &SourceMap::key);
  const SourceMap* source = found == document.source.children.end() ? &nowhere : &*found;
  for (std::size_t index = 0; const JsonView item : root["items"].items()) {
    const bool has_source = index < source->children.size();
    unwrap_lists({item.value(), has_source ? source->children[index] : SourceMap{.line = source->line}}, documents);
    ++index;
  }
}

bool has_legible_name(const Document& document) {
  const std::string_view name = JsonView{document.value}["metadata"]["name"].text();
  return !name.empty() && dns_subdomain_problem(name).empty();
}

}  // namespace

bool ManifestFile::mentions(std::string_view name) const {
  const auto continues_name = [this](std::size_t at) {
    return at < broken_text.size() &&
           (std::isalnum(static_cast<unsigned char>(broken_text[at])) != 0 || broken_text[at] == '-');
  };
  for (auto at = broken_text.find(name); at != std::string::npos; at = broken_text.find(name, at + 1)) {
    if ((at == 0 || !continues_name(at - 1)) && !continues_name(at + name.size())) return true;
  }
  return false;
}

bool ManifestFile::may_hold_secret() const {
  return mentions("secret") || mentions("stringdata") ||
         std::ranges::any_of(objects, [](const Object& object) { return object.key().traits().is_secret; });
}

ObjectKey ObjectKey::of(JsonView document) {
  return {document["kind"].string(), document["metadata"]["namespace"].string(), document["metadata"]["name"].string()};
}

ManifestFile parse_manifests(std::string_view bytes, const Reading& reading) {
  ManifestFile file;
  std::vector<Document> documents;
  for (Document& document : read_yaml(bytes, file.diagnostics)) unwrap_lists(std::move(document), documents);
  if (documents.empty() && !has_errors(file.diagnostics))
    file.diagnostics.push_back({.message = "the file holds no object"});
  file.names_are_legible = !has_errors(file.diagnostics) && std::ranges::all_of(documents, has_legible_name);

  std::map<ObjectKey, int> first_lines;
  for (const Document& document : documents) {
    Diagnostics found;
    if (auto object = read_object(document, reading, found)) {
      const auto [first, is_new] = first_lines.emplace(object->key(), object->line);
      if (is_new) {
        file.objects.push_back(std::move(*object));
      } else {
        found.push_back({Severity::kError, object->line, "metadata.name",
                         first->first.describe() + " is already defined on line " + std::to_string(first->second)});
      }
    } else if (!has_errors(found)) {
      ++file.skipped;
    }
    if (file.diagnostics.size() < kMostDiagnostics || has_errors(found))
      file.diagnostics.insert(file.diagnostics.end(), found.begin(), found.end());
    if (file.diagnostics.size() >= kMostDiagnostics && has_errors(found)) break;
  }
  if (has_errors(file.diagnostics)) {
    file.objects.clear();
    Diagnostics repeated;
    file.broken_text = lower_case(prepare_yaml_text(bytes, repeated).value_or(std::string{bytes}));
  }
  std::ranges::stable_sort(file.diagnostics, {}, &Diagnostic::line);
  return file;
}

Result<std::string> read_trusted_file(const Path& path) {
  const auto unreadable = [] { return errno_error(std::string{"cannot be read: "} + std::strerror(errno), errno); };
  const Error too_large = errno_error("the file is larger than the limit of 4 MiB", EFBIG);
  // Opening a pipe or a device can block, or do worse.
  struct stat info{};
  if (::stat(path.c_str(), &info) != 0) return unreadable();
  if (!S_ISREG(info.st_mode)) return errno_error("is not a regular file", S_ISDIR(info.st_mode) ? EISDIR : EINVAL);

  const UniqueFd file{::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)};
  if (!file || ::fstat(file.get(), &info) != 0) return unreadable();
  if ((info.st_mode & S_IWOTH) != 0) {
    return errno_error("the file is world-writable, so any user could take over this machine; run chmod o-w on it",
                       EPERM);
  }
  if (std::cmp_greater(info.st_size, kLargestFile)) return too_large;
  auto bytes = read_all(file.get(), path, kLargestFile);
  if (!bytes && bytes.error().is_errno(EFBIG)) return too_large;
  return bytes;
}

Object check_object(const json::value& written, const Kind& kind) {
  const SourceMap nowhere;
  Object object;
  object.document = normalize(Field{written, nowhere, object.warnings}, kind);
  check(Field{object.document, nowhere, object.warnings}, kind, Venue::kCoordinator);
  return object;
}

json::value renormalize(const json::value& document) {
  const Kind* kind = find_kind(JsonView{document}["kind"].text());
  if (kind == nullptr) return document;
  const SourceMap nowhere;
  Diagnostics ignored;
  return normalize(Field{document, nowhere, ignored}, *kind);
}

}  // namespace podkeeper::manifests
