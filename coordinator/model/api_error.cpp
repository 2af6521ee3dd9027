#include "coordinator/model/api_error.h"

#include <fmt/core.h>

namespace podkeeper::coordinator {
namespace {

// deployments.apps "web"
std::string title(const ObjectKey& key) {
  const Kind& kind = key.traits();
  return fmt::format("{}{}{} \"{}\"", kind.plural, kind.group().empty() ? "" : ".", kind.group(), printable(key.name));
}

std::string_view usual_reason(int code) {
  switch (code) {
    case 400: return "BadRequest";
    case 401: return "Unauthorized";
    case 403: return "Forbidden";
    case 404: return "NotFound";
    case 405: return "MethodNotAllowed";
    case 409: return "Conflict";
    case 410: return "Expired";
    case 413: return "RequestEntityTooLarge";
    case 415: return "UnsupportedMediaType";
    case 422: return "Invalid";
    case 429: return "TooManyRequests";
    case 503: return "ServiceUnavailable";
    default: return "InternalError";
  }
}

}  // namespace

json::value ApiError::status() const {
  json::object status{{"kind", "Status"},
                      {"apiVersion", "v1"},
                      {"metadata", json::object{}},
                      {"status", "Failure"},
                      {"message", repair_utf8(message)},
                      {"reason", reason.empty() ? usual_reason(code) : reason},
                      {"code", code}};
  const Kind* kind = manifests::find_kind(object.kind);
  if (kind == nullptr && causes.empty()) return status;
  json::object& details = object_at(status, "details");
  if (kind != nullptr) {
    details = {{"name", printable(object.name)},
               {"group", kind->group()},
               {"kind", causes.empty() ? kind->plural : kind->name}};
  }
  for (const manifests::Diagnostic& cause : causes) {
    array_at(details, "causes")
        .push_back(
            {{"reason", cause_reason}, {"field", printable(cause.field)}, {"message", printable(cause.message)}});
  }
  return status;
}

ApiError not_found(const ObjectKey& key) { return {404, title(key) + " not found", "", key}; }

ApiError already_exists(const ObjectKey& key) { return {409, title(key) + " already exists", "AlreadyExists", key}; }

ApiError conflict(const ObjectKey& key, const std::string& why) {
  return {409, "Operation cannot be fulfilled on " + title(key) + ": " + why, "", key};
}

ApiError forbidden(const ObjectKey& key, const std::string& why) {
  return {403, title(key) + " is forbidden: " + why, "", key};
}

ApiError invalid(const ObjectKey& key, Diagnostics findings) {
  std::erase_if(findings, [](const auto& finding) { return finding.severity != manifests::Severity::kError; });
  std::vector<std::string> parts;
  for (const manifests::Diagnostic& finding : findings)
    parts.push_back(printable(finding.field + ": " + finding.message));
  return {422, fmt::format("{} {} is invalid: {}", key.kind, quote(key.name), join(parts, "; ")), "", key,
          std::move(findings)};
}

ApiError invalid(const ObjectKey& key, const std::string& field, const std::string& why) {
  return invalid(key, {{.field = field, .message = why}});
}

ApiError invalid_option(const std::string& name, const std::string& why) {
  return {.code = 422, .message = "the option " + name + " " + why, .causes = {{.field = name, .message = why}}};
}

ApiError unsaved(const Error& error) {
  return {error.is_errno(ENOSPC) ? 507 : 500, "nothing was changed: " + error.message};
}

ApiError unavailable(std::string_view why) { return {503, "nothing was changed: " + std::string{why}}; }

ApiError outcome_unknown(const std::string& why) {
  return {503, "the request may or may not have taken effect: " + why};
}

}  // namespace podkeeper::coordinator
