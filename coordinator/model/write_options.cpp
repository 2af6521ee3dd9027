#include "coordinator/model/write_options.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::size_t kLongestManagerName = 128;

std::string manager_by_user_agent(std::string_view agent) {
  const std::string name = printable(split(agent, '/').front());
  return name.empty() ? "unknown"
                      : repair_utf8(name.substr(0, kLongestManagerName), [](char) { return std::string{}; });
}

}  // namespace

bool is_manager_name(std::string_view name) { return name.size() <= kLongestManagerName && printable(name) == name; }

ApiResult<WriteOptions> WriteOptions::parse(const api::Request& request, bool is_apply) {
  WriteOptions options{std::string{request.parameter("fieldManager")}, request.query.contains("dryRun"),
                       request.flag("force")};
  if (!is_manager_name(options.field_manager))
    return invalid_option("fieldManager", "must be at most 128 printable characters");
  if (options.field_manager.empty() && is_apply) return invalid_option("fieldManager", "is required for an apply");
  if (options.field_manager.empty()) options.field_manager = manager_by_user_agent(request.header("user-agent"));
  if (request.method == "PATCH" && !is_apply && request.query.contains("force"))
    return invalid_option("force", "may be given only for an apply");
  if (options.dry_run && request.parameter("dryRun") != "All") return invalid_option("dryRun", "must be All");

  constexpr std::array<std::string_view, 4> kValidations{"", "Strict", "Warn", "Ignore"};
  const auto* const validation = std::ranges::find(kValidations, request.parameter("fieldValidation"));
  if (validation == kValidations.end()) return invalid_option("fieldValidation", "must be one of Ignore, Strict, Warn");
  options.validation = static_cast<FieldValidation>(validation - kValidations.begin());
  return options;
}

}  // namespace podkeeper::coordinator
