// Why the API says no, as Kubernetes' Status tells it.
#pragma once

#include "api/http/http.h"

namespace podkeeper::coordinator {

struct Refusal {
  int code;
  std::string message;
  std::string reason;  // If it is not the usual one for the code.
  manifests::ObjectKey object;
  manifests::Diagnostics causes;

  json::value status() const;
  api::Response response() const { return api::json_response(status(), code); }
};

template <class T>
using Answer = Result<T, Refusal>;

Refusal not_found(const manifests::ObjectKey& key);
Refusal already_exists(const manifests::ObjectKey& key);
Refusal conflict(const manifests::ObjectKey& key, const std::string& why);
Refusal forbidden(const manifests::ObjectKey& key, const std::string& why);
Refusal invalid(const manifests::ObjectKey& key, manifests::Diagnostics findings);
Refusal invalid(const manifests::ObjectKey& key, const std::string& field, const std::string& why);
Refusal unsaved(const Error& error);
Refusal in_doubt(const std::string& why);

}  // namespace podkeeper::coordinator
