#pragma once

#include "api/net/address.h"

namespace podkeeper::api {

// All that a machine needs to join, as one string without spaces.
struct JoinToken {
  Address address;
  std::string pin;     // The fingerprint of the cluster's authority.
  std::string secret;  // Only the coordinator can read it.

  // The message never quotes the text.
  static Result<JoinToken> parse(std::string_view text);
  std::string text() const;
};

}  // namespace podkeeper::api
