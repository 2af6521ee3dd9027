// Why the API says no, as Kubernetes' Status tells it.
#pragma once

#include "api/http/http.h"
#include "coordinator/model/stored_object.h"

namespace podkeeper::coordinator {

struct ApiError {
  int code;
  std::string message;
  std::string reason;  // If it is not the usual one for the code.
  ObjectKey object;
  Diagnostics causes;
  std::string_view cause_reason = "FieldValueInvalid";

  json::value status() const;
  api::Response response() const { return api::json_response(status(), code); }
};

template <class T>
using ApiResult = Result<T, ApiError>;

ApiError not_found(const ObjectKey& key);
ApiError already_exists(const ObjectKey& key);
ApiError conflict(const ObjectKey& key, const std::string& why);
ApiError forbidden(const ObjectKey& key, const std::string& why);
ApiError invalid(const ObjectKey& key, Diagnostics findings);
ApiError invalid(const ObjectKey& key, const std::string& field, const std::string& why);
// About a parameter in the query.
ApiError invalid_option(const std::string& name, const std::string& why);
ApiError unsaved(const Error& error);
ApiError unavailable(std::string_view why);
ApiError outcome_unknown(const std::string& why);

}  // namespace podkeeper::coordinator
