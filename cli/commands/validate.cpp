#include <map>

#include "agent/settings/settings.h"
#include "cli/clients/manifest_input.h"
#include "cli/commands/commands.h"
#include "cli/output/terminal.h"
#include "runtime/images/reference.h"

namespace podkeeper::cli {
namespace {

using Definitions = std::map<manifests::ObjectKey, std::string>;

bool validate_file(const std::string& name, const agent::HostImages& images, Definitions& definitions) {
  const auto image_error = [&](std::string_view image) {
    const auto reference = runtime::ImageReference::parse(image);
    return reference || images.serves(image) ? "" : reference.error().message + ", so the pod will not start";
  };
  manifests::ManifestFile file = read_manifests(name, {image_error});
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
    const auto names = manifest_names(operand, arguments.recursive);
    if (!names) print_failure(names.error().message);
    valid = valid && names;
    for (const std::string& name : names.value_or({})) valid = validate_file(name, images, definitions) && valid;
  }
  return valid ? 0 : 1;
}

}  // namespace podkeeper::cli
