#include <map>

#include "agent/directory_watch.h"
#include "agent/settings.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "manifests/manifest_file.h"
#include "manifests/yaml_reader.h"

namespace podkeeper::cli {
namespace {

// Unlike the agent, this may be given a pipe.
Result<std::string> read_input(const std::string& name) {
  std::error_code ignored;
  if (name != "-" && !std::filesystem::is_fifo(name, ignored)) return manifests::read_trusted_file(name);
  auto bytes = name == "-" ? read_all(STDIN_FILENO, "standard input", manifests::kLargestFile)
                           : read_file(name, manifests::kLargestFile);
  if (!bytes && bytes.error().code == EFBIG) return Error{"the input is larger than the limit of 4 MiB"};
  return bytes;
}

using Definitions = std::map<manifests::ObjectKey, std::string>;

bool validate_file(const std::string& name, const agent::HostImages& images, Definitions& definitions) {
  const auto bytes = read_input(name);
  const auto image_rule = [&](std::string_view image) { return images.fault(image); };
  manifests::ManifestFile file = bytes ? manifests::parse_manifests(*bytes, image_rule)
                                       : manifests::ManifestFile{.diagnostics = {{.message = bytes.error().message}}};
  std::vector<std::string> objects;
  for (const manifests::Object& object : file.objects) {
    objects.push_back(object.key().describe());
    const auto [first, is_new] = definitions.emplace(object.key(), name + ":" + std::to_string(object.line));
    if (!is_new)
      file.diagnostics.push_back({manifests::Severity::kError, object.line, "metadata.name",
                                  objects.back() + " is already defined in " + first->second});
  }
  for (const manifests::Diagnostic& diagnostic : file.diagnostics) print_error(diagnostic.format(name) + "\n");
  if (has_errors(file.diagnostics)) return false;
  print(printable(name) + ": " + paint(Colour::kGreen, "valid") +
        (objects.empty() ? "" : " (" + join(objects, ", ") + ")") + "\n");
  return true;
}

}  // namespace

Outcome validate(const Arguments& arguments) {
  const agent::HostImages images = agent::read_settings(arguments.config).settings.host_images;
  bool valid = true;
  for (const std::string& operand : arguments.operands) {
    // Only the files of one directory can clash.
    Definitions definitions;
    auto names = list_directory(operand);
    if (!names) {
      valid = validate_file(operand, images, definitions) && valid;
      continue;
    }
    std::erase_if(*names, [](const std::string& name) { return !agent::is_manifest_name(name); });
    if (names->empty()) print_error(printable(operand) + ": warning: holds no *.yaml, *.yml or *.json file\n");
    for (const std::string& name : *names) valid = validate_file(Path{operand} / name, images, definitions) && valid;
  }
  return valid ? 0 : 1;
}

}  // namespace podkeeper::cli
