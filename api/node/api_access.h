// How a pod gets at the API: the volume that the coordinator adds to it, and the tokens that go into its volumes.
#pragma once

#include "base/json.h"

namespace podkeeper::api {

inline constexpr std::string_view kApiAccessPrefix = "kube-api-access-";
inline constexpr const char* kApiAccessFolder = "/var/run/secrets/kubernetes.io/serviceaccount";
inline constexpr const char* kRootCertificateMap = "kube-root-ca.crt";
// In the query of a node's request for its assignments. A node of release 0.1 refuses any pod that has a token.
inline constexpr const char* kTakesTokens = "tokens";

// Of a volume or of a mount.
inline bool is_api_access(JsonView item) { return item["name"].text().starts_with(kApiAccessPrefix); }

// The serviceAccountToken sources of all its projected volumes.
inline std::vector<JsonView> token_sources_of(JsonView pod) {
  std::vector<JsonView> found;
  for (const JsonView volume : pod["spec"]["volumes"].items()) {
    for (const JsonView source : volume["projected"]["sources"].items()) {
      if (source["serviceAccountToken"]) found.push_back(source["serviceAccountToken"]);
    }
  }
  return found;
}

struct Token {
  std::string terms;
  std::string text;

  // Sources that ask for the same share a token.
  static std::string terms_of(JsonView source) {
    return source["expirationSeconds"].spelling() + " " + source["audience"].string();
  }
  bool operator==(const Token&) const = default;

  static void fields(auto& self, auto visit) {
    visit("terms", self.terms);
    visit("text", self.text);
  }
};

// A node keeps these in memory alone.
struct PodTokens {
  std::string pod;            // Its uid.
  std::vector<Token> tokens;  // None while its ServiceAccount is missing.

  static void fields(auto& self, auto visit) {
    visit("pod", self.pod);
    visit("tokens", self.tokens);
  }
};

}  // namespace podkeeper::api
