#pragma once

#include "agent/settings/state_dir.h"
#include "api/http/http_client.h"
#include "api/node/join_token.h"

namespace podkeeper::agent {

// How a node that has joined a cluster reaches its coordinators, and proves who it is.
struct Membership {
  std::string node_name;
  std::string address;
  std::vector<std::string> coordinators;  // Those that it has learnt of since.
  std::string pin;                        // Base64.
  std::string key;
  std::string certificate;
  WallTime renew_at;
  std::string token_digest;  // A token is used once, so that a deleted node does not join again by itself.
  std::string secret;        // Until it has joined.

  // Absent if it has never joined.
  static Result<std::optional<Membership>> load(const StateDir& state);
  // What it will be if the token is taken. Only the key is stored meanwhile, so that a lost reply costs nothing.
  static Result<Membership> apply_with(const api::JoinToken& token, const std::string& name, const StateDir& state);
  Result<std::vector<api::Endpoint>> endpoints() const;

  static void fields(auto& self, auto visit) {
    visit("nodeName", self.node_name);
    visit("address", self.address);
    visit("coordinators", self.coordinators);
    visit("pin", self.pin);
    visit("key", self.key);
    visit("certificate", self.certificate);
    visit("renewAt", self.renew_at);
    visit("tokenDigest", self.token_digest);
  }
};

struct Memberships {
  std::optional<Membership> held;
  std::optional<Membership> sought;

  // If not, the coordinator is this machine's.
  bool any() const { return held || sought; }
};

// The socket of this machine's coordinator, and then, if that is one of several, where the others are.
std::vector<api::Endpoint> local_endpoints(const StateDir& state, const std::vector<std::string>& known_addresses = {});

// A member's coordinators, or else local_endpoints().
Result<std::vector<api::Endpoint>> endpoints_of_node(const StateDir& state);
// Those that are up, and then a few that were: if these fail, the others may be back.
std::vector<std::string> with_earlier(std::vector<std::string> addresses, const std::vector<std::string>& earlier);

// As when one line is pasted on every machine, the coordinator's too.
bool is_own_token(const api::JoinToken& token, const StateDir& state);

}  // namespace podkeeper::agent
