// Why the API says no, as Kubernetes' Status tells it.
#pragma once

#include "api/http/http.h"

namespace podkeeper::coordinator {

struct ApiError {
  int code;
  std::string message;
  std::string reason;  // If it is not the usual one for the code.
  manifests::ObjectKey object;
  manifests::Diagnostics causes;

  json::value status() const;
  api::Response response() const { return api::json_response(status(), code); }
};

template <class T>
using ApiResult = Result<T, ApiError>;

ApiError not_found(const manifests::ObjectKey& key);
ApiError already_exists(const manifests::ObjectKey& key);
ApiError conflict(const manifests::ObjectKey& key, const std::string& why);
ApiError forbidden(const manifests::ObjectKey& key, const std::string& why);
ApiError invalid(const manifests::ObjectKey& key, manifests::Diagnostics findings);
ApiError invalid(const manifests::ObjectKey& key, const std::string& field, const std::string& why);
ApiError unsaved(const Error& error);
ApiError unavailable(std::string_view why);
ApiError outcome_unknown(const std::string& why);

}  // namespace podkeeper::coordinator
