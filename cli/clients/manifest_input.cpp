#include "cli/clients/manifest_input.h"

#include "agent/directory/directory_watch.h"

namespace podkeeper::cli {
namespace {

Result<std::string> read_input(const std::string& name) {
  std::error_code ignored;
  if (name != "-" && !std::filesystem::is_fifo(name, ignored)) return manifests::read_trusted_file(name);
  auto bytes = name == "-" ? read_all(STDIN_FILENO, "standard input", manifests::kLargestFile)
                           : read_file(name, manifests::kLargestFile);
  if (!bytes && bytes.error().is_errno(EFBIG)) return Error{"the input is larger than the limit of 4 MiB"};
  return bytes;
}

}  // namespace

Result<std::vector<std::string>> manifest_names(const std::string& operand, bool is_recursive) {
  if (std::error_code ignored; operand == "-" || !std::filesystem::is_directory(operand, ignored))
    return std::vector{operand};
  auto listing = agent::list_manifests(operand, is_recursive);
  if (!listing) return listing.error();
  if (listing->files.empty()) {
    const bool has_deeper = !is_recursive && !agent::list_manifests(operand, true).value_or({}).files.empty();
    return Error{printable(operand) + " holds no *.yaml, *.yml or *.json file" +
                 (has_deeper ? "; add -R to read its subfolders" : "")};
  }
  for (std::string& name : listing->files) name = Path{operand} / name;
  return std::move(listing->files);
}

manifests::ManifestFile read_manifests(const std::string& name, const manifests::Reading& reading) {
  const auto bytes = read_input(name);
  return bytes ? manifests::parse_manifests(*bytes, reading)
               : manifests::ManifestFile{.diagnostics = {{.message = bytes.error().message}}};
}

}  // namespace podkeeper::cli
