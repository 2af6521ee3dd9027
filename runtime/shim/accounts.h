#pragma once

#include "runtime/spawn.h"

namespace podkeeper::runtime {

struct Account {
  std::optional<Identity> identity;  // Absent if it is the shim's own.
  std::string home = "/";
};

// Reads the files themselves, as container runtimes do: a name service may be slow, or be one of the pods.
Result<Account> find_account(const Credentials& credentials);

}  // namespace podkeeper::runtime
