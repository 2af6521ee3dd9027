#include "agent/settings/node_facts.h"

#include <sys/utsname.h>

namespace podkeeper::agent {
namespace {

std::string first_line_of(const Path& path) {
  return repair_utf8(trim(split(read_file(path).value_or(""), '\n').front()));
}

SystemInfo read_system_info() {
  utsname names{};
  ::uname(&names);
  const std::string machine = names.machine;
  auto release = read_file("/etc/os-release");
  if (!release) release = read_file("/usr/lib/os-release");
  return {.architecture = machine == "x86_64" ? "amd64" : (machine == "aarch64" ? "arm64" : machine),
          .kernel = names.release,
          .distribution = distribution_named_in(release.value_or("")),
          .machine_id = first_line_of("/etc/machine-id"),
          .system_uuid = first_line_of("/sys/class/dmi/id/product_uuid"),
          .release = PODKEEPER_RELEASE};
}

}  // namespace

std::string distribution_named_in(std::string_view os_release) {
  constexpr std::string_view kKey = "PRETTY_NAME=";
  for (const std::string_view line : split(os_release, '\n')) {
    if (!line.starts_with(kKey)) continue;
    std::string_view name = trim(line.substr(kKey.size()));
    if (name.size() > 1 && name.front() == name.back() && (name.front() == '"' || name.front() == '\''))
      name = name.substr(1, name.size() - 2);
    return repair_utf8(name);
  }
  return "Linux";
}

const SystemInfo& system_info() {
  static const SystemInfo info = read_system_info();
  return info;
}

}  // namespace podkeeper::agent
