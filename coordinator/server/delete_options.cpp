#include "coordinator/server/delete_options.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::string_view kDeleteOptions =
    "apiVersion dryRun gracePeriodSeconds ignoreStoreReadErrorWithClusterBreakingPotential kind orphanDependents "
    "preconditions propagationPolicy";
// What a query may have besides, with which clients choose objects and the form of the answer.
constexpr std::string_view kOtherParameters =
    "allowWatchBookmarks continue fieldManager fieldSelector fieldValidation labelSelector limit pretty "
    "resourceVersion resourceVersionMatch sendInitialEvents timeout timeoutSeconds watch";

ApiError unknown_option(std::string_view name, std::string_view known, const ObjectKey& key) {
  return invalid(key, printable(name), "is not an option of a deletion" + suggestion(name, words(known)));
}

ApiResult<void> check_field_names(JsonView options, std::string_view known, const ObjectKey& key) {
  if (options && !options.value().is_object())
    return ApiError{400, "the options and their preconditions must be objects"};
  for (const auto& [field, value] : options.entries()) {
    if (!has_word(known, field)) return unknown_option(field, known, key);
  }
  return {};
}

}  // namespace

ApiResult<Deletion> read_delete_options(JsonView body, const api::Request& request, const StoredObject& object) {
  const ObjectKey& key = object.key;
  const std::string parameters = std::string{kDeleteOptions} + " " + std::string{kOtherParameters};
  for (const auto& [name, value] : request.query) {
    if (!name.empty() && !has_word(parameters, name)) return unknown_option(name, parameters, key);
  }
  if (const auto known = check_field_names(body, kDeleteOptions, key); !known) return known.error();
  if (const auto known = check_field_names(body["preconditions"], "resourceVersion uid", key); !known)
    return known.error();
  for (const auto& [field, wanted] : body["preconditions"].entries()) {
    if (wanted && wanted.text() != object.metadata()[field].text())
      return conflict(key, "its " + printable(field) + " is not the one in the preconditions");
  }

  const auto option = [&](const char* name) {
    return body[name] ? body[name].spelling() : std::string{request.parameter(name)};
  };
  std::string policy = option("propagationPolicy");
  if (!policy.empty() && policy != "Background" && policy != "Foreground" && policy != "Orphan")
    return invalid(key, "propagationPolicy", "must be one of Background, Foreground, Orphan");
  if (body["orphanDependents"] || request.query.contains("orphanDependents")) {
    const std::optional<bool> orphans = api::parse_flag(option("orphanDependents"));
    if (!orphans) return invalid(key, "orphanDependents", "must be true or false");
    if (!policy.empty() && *orphans != (policy == "Orphan"))
      return invalid(key, "orphanDependents", "contradicts propagationPolicy; give only one of them");
    if (*orphans) policy = "Orphan";
  }
  // Kubernetes keeps this old default for Jobs. kubectl and Helm always name a policy.
  if (policy.empty() && option("orphanDependents").empty() && object.kind.runs_once) policy = "Orphan";
  const auto grace = parse_integer(option("gracePeriodSeconds"));
  if (!grace && !option("gracePeriodSeconds").empty())
    return invalid(key, "gracePeriodSeconds", "must be a whole number");
  return Deletion{grace, policy == "Orphan" ? kOrphanFinalizer : (policy == "Foreground" ? kForegroundFinalizer : ""),
                  request.query.contains("dryRun") || (body["dryRun"] && body["dryRun"].value() != json::array{})};
}

}  // namespace podkeeper::coordinator
