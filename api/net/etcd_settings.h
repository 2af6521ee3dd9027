#pragma once

#include <vector>

#include "api/net/address.h"
#include "base/os/files.h"

namespace podkeeper::api {

// Where etcd is, as the settings say. Without members, the store is SQLite.
struct EtcdSettings {
  std::vector<Address> members;
  Path authority_file;  // Without it, the host's authorities are trusted.
  Path certificate_file;
  Path key_file;

  // "https://10.0.0.1:2379". The error says what is wrong with it.
  Result<void> add_member(std::string_view url);
};

}  // namespace podkeeper::api
