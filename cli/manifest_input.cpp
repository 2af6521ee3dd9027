#include "cli/manifest_input.h"

#include "agent/directory_watch.h"
#include "cli/terminal.h"

namespace podkeeper::cli {
namespace {

Result<std::string> read_input(const std::string& name) {
  std::error_code ignored;
  if (name != "-" && !std::filesystem::is_fifo(name, ignored)) return manifests::read_trusted_file(name);
  auto bytes = name == "-" ? read_all(STDIN_FILENO, "standard input", manifests::kLargestFile)
                           : read_file(name, manifests::kLargestFile);
  if (!bytes && bytes.error().code == EFBIG) return Error{"the input is larger than the limit of 4 MiB"};
  return bytes;
}

}  // namespace

std::vector<std::string> manifest_names(const std::string& operand) {
  auto names = list_directory(operand);
  if (!names) return {operand};
  std::erase_if(*names, [](const std::string& name) { return !agent::is_manifest_name(name); });
  if (names->empty()) print_error(printable(operand) + ": warning: holds no *.yaml, *.yml or *.json file\n");
  for (std::string& name : *names) name = Path{operand} / name;
  return *names;
}

manifests::ManifestFile read_manifests(const std::string& name, const manifests::Reading& reading) {
  const auto bytes = read_input(name);
  return bytes ? manifests::parse_manifests(*bytes, reading)
               : manifests::ManifestFile{.diagnostics = {{.message = bytes.error().message}}};
}

}  // namespace podkeeper::cli
