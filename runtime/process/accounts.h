#pragma once

#include "runtime/process/spawn.h"

namespace podkeeper::runtime {

// The files themselves are read, as container runtimes do: a name service may be slow, or be one of the pods.
struct AccountFiles {
  std::string passwd;
  std::string group;
};

struct Account {
  Identity identity;
  std::string home = "/";
};

// `credentials` names a user.
Result<Account> find_account(const Credentials& credentials, const AccountFiles& files);
// By its name or its number.
Result<gid_t> find_group(std::string_view group, const AccountFiles& files);

}  // namespace podkeeper::runtime
