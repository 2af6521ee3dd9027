#pragma once

#include "tests/support/pod_builder.h"
#include "tests/support/system.h"

namespace podkeeper::testing {

// Settings that serve the images nginx and redis by Debian's programs, and busybox by the host's. nginx listens on port
// 80. It answers / with its host name, /peer with its client's address, and /big with the file `big` in the folder.
std::string server_images(const Path& folder);
// It is stopped by SIGTERM, on which nginx drops whatever it is serving, and has no hook.
PodBuilder nginx_pod(const std::string& name);
// For the pods labelled app=NAME. `spec` is YAML, without its braces.
std::string service(const std::string& name, const std::string& spec = "ports: [{port: 80}]");

}  // namespace podkeeper::testing
