#pragma once

#include <functional>

#include "api/stream.h"
#include "base/files.h"
#include "coordinator/settings.h"

namespace podkeeper::coordinator {

struct Options {
  Path database;
  Path socket;                         // Whoever can open it is an administrator.
  std::optional<api::Address> listen;  // Loopback by default, on any free port if the usual one is taken.
  Settings settings;
  Duration node_certificate_lifetime{};
  // Once every file and socket is open, and before any request is read.
  std::function<Result<void>(const std::string& pin)> on_open;
  Callback on_ready;
  Callback on_tick;
};

// Runs until SIGINT or SIGTERM.
Result<void> run_coordinator(const Options& options);

}  // namespace podkeeper::coordinator
