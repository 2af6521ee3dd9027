#pragma once

#include "agent/state_dir.h"
#include "api/http_client.h"

namespace podkeeper::agent {

// How a node that has joined a cluster reaches its coordinator, and proves who it is.
struct Membership {
  std::string node_name;
  std::string address;
  std::string pin;  // Base64, as is the secret.
  std::string key;
  std::string certificate;
  WallTime renew_at;
  std::string token_digest;  // A token is used once, so that a deleted node does not join again by itself.
  std::string unused_secret;

  // Absent if it has never joined.
  static Result<std::optional<Membership>> load(const StateDir& state);
  // Ready to join with the token, unless that has been used. The key is on disk before the coordinator learns of it.
  Result<Membership> with_token(std::string_view text, const std::string& name, const StateDir& state) const;
  Result<api::Endpoint> endpoint() const;

  static void fields(auto& self, auto visit) {
    visit("nodeName", self.node_name);
    visit("address", self.address);
    visit("pin", self.pin);
    visit("key", self.key);
    visit("certificate", self.certificate);
    visit("renewAt", self.renew_at);
    visit("tokenDigest", self.token_digest);
    visit("unusedSecret", self.unused_secret);
  }
};

}  // namespace podkeeper::agent
