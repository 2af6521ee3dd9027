#pragma once

#include "agent/pod/config_store.h"
#include "agent/settings/node_facts.h"
#include "runtime/images/image.h"
#include "runtime/images/pull_request.h"

namespace podkeeper::agent {

enum class PullPolicy : std::uint8_t { kAlways, kIfNotPresent, kNever };

constexpr std::array<std::string_view, 3> names_of(PullPolicy /*unused*/) {
  return {"Always", "IfNotPresent", "Never"};
}

// What one start of a container asks of the store and the registry.
struct ImageQuery {
  runtime::PullRequest pull;
  PullPolicy policy = PullPolicy::kAlways;
  bool wants_seccomp = false;
  std::string secrets_error;  // Why one of the imagePullSecrets was of no use.

  bool operator==(const ImageQuery&) const = default;

  // The container's image has a valid name.
  static ImageQuery of(JsonView pod, JsonView container, const ConfigStore& config, const NodeFacts& node);
  // What the containers of the pods among these objects would ask on this node, with the Secrets among them.
  static std::vector<ImageQuery> all_of(const std::vector<json::value>& objects, const NodeFacts& node);

  static void fields(auto& self, auto visit) {
    visit("pull", self.pull);
    visit("policy", self.policy);
  }
};

struct ImageAnswer {
  runtime::Image image;
  std::string seccomp_profile;  // In the format of Docker and Podman.
  std::string pull_failure;     // Set if it is the copy that ran before, since the pull has failed.
};

bool wants_seccomp(JsonView pod, JsonView container);

}  // namespace podkeeper::agent
