#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace podkeeper::runtime {

struct PullRequest {
  std::string name;
  std::vector<std::string> logins;  // Each is "user:password". They are tried in turn.
  bool is_insecure = false;
  std::int64_t bytes_to_spare = 0;  // On the disk, where taking them would get pods evicted.

  auto operator<=>(const PullRequest&) const = default;

  static void fields(auto& self, auto visit) {
    visit("name", self.name);
    visit("logins", self.logins);
    visit("isInsecure", self.is_insecure);
    visit("bytesToSpare", self.bytes_to_spare);
  }
};

}  // namespace podkeeper::runtime
