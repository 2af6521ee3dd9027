#pragma once

#include "agent/pod/config_store.h"
#include "agent/settings/node_facts.h"
#include "runtime/images/image.h"
#include "runtime/images/pull_request.h"

namespace podkeeper::agent {

enum class PullPolicy : std::uint8_t { kAlways, kIfNotPresent, kNever };

// What one start of a container asks of the store and the registry.
struct ImageQuery {
  runtime::PullRequest pull;
  PullPolicy policy = PullPolicy::kAlways;
  bool wants_seccomp = false;
  std::string secrets_error;  // Why one of the imagePullSecrets was of no use.

  bool operator==(const ImageQuery&) const = default;

  // The container's image has a valid name.
  static ImageQuery of(JsonView pod, JsonView container, const ConfigStore& config, const NodeFacts& node);
};

struct ImageAnswer {
  runtime::Image image;
  std::string seccomp_profile;  // In the format of Docker and Podman.
  std::string pull_failure;     // Set if it is the copy that ran before, since the pull has failed.
};

bool wants_seccomp(JsonView pod, JsonView container);

}  // namespace podkeeper::agent
