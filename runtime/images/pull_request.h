#pragma once

#include <string>
#include <vector>

namespace podkeeper::runtime {

struct PullRequest {
  std::string name;
  std::vector<std::string> logins;  // Each is "user:password". They are tried in turn.
  bool is_insecure = false;

  auto operator<=>(const PullRequest&) const = default;

  static void fields(auto& self, auto visit) {
    visit("name", self.name);
    visit("logins", self.logins);
    visit("isInsecure", self.is_insecure);
  }
};

}  // namespace podkeeper::runtime
