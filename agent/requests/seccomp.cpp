#include "agent/requests/seccomp.h"

#include <algorithm>

#include "runtime/images/image.h"

namespace podkeeper::agent {
namespace {

bool applies(JsonView rule, const std::vector<std::string>& capabilities) {
  const auto is_held = [&](const std::string& name) { return std::ranges::count(capabilities, name) > 0; };
  const auto has_ours = [](JsonView list) { return std::ranges::count(list.strings(), runtime::kArchitecture) > 0; };
  const JsonView wanted = rule["includes"];
  const JsonView unwanted = rule["excludes"];
  return (wanted["arches"].items().empty() || has_ours(wanted["arches"])) && !has_ours(unwanted["arches"]) &&
         std::ranges::all_of(wanted["caps"].strings(), is_held) &&
         std::ranges::none_of(unwanted["caps"].strings(), is_held);
}

json::object pick(JsonView from, std::initializer_list<const char*> fields) {
  json::object picked;
  for (const char* field : fields) {
    if (from[field]) picked[field] = from[field].value();
  }
  return picked;
}

}  // namespace

Result<json::value> seccomp_filter(std::string_view profile, const std::vector<std::string>& capabilities) {
  const json::value parsed = parse_json(profile).value_or({});
  const JsonView written = parsed;
  if (!written["defaultAction"]) return Error{std::string{kSeccompProfile} + " is missing, or no seccomp profile"};
  json::object filter = pick(written, {"defaultAction", "defaultErrnoRet"});
  const JsonView family = written["archMap"].item_with(
      "architecture", runtime::kArchitecture == "amd64" ? "SCMP_ARCH_X86_64" : "SCMP_ARCH_AARCH64");
  if (family && !runtime::kArchitecture.empty()) {
    array_at(filter, "architectures").push_back(family["architecture"].value());
    for (const JsonView older : family["subArchitectures"].items())
      array_at(filter, "architectures").push_back(older.value());
  }
  for (const JsonView rule : written["syscalls"].items()) {
    if (applies(rule, capabilities))
      array_at(filter, "syscalls").push_back(pick(rule, {"names", "action", "args", "errnoRet"}));
  }
  return json::value(std::move(filter));
}

}  // namespace podkeeper::agent
