#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/process/accounts.h"

namespace podkeeper::runtime {

// Go's name for this processor, which is the one that images use, and for the variant that all such processors run.
#if defined(__x86_64__)
inline constexpr std::string_view kArchitecture = "amd64";
inline constexpr std::string_view kBaseVariant = "v1";
#elif defined(__aarch64__)
inline constexpr std::string_view kArchitecture = "arm64";
inline constexpr std::string_view kBaseVariant = "v8";
#else
inline constexpr std::string_view kArchitecture;
inline constexpr std::string_view kBaseVariant;
#endif

// All that there is to know of an unpacked image without looking into its files.
struct Image {
  std::string id;      // The digits of its configuration's digest.
  std::string digest;  // "repository@sha256:…" of the name that it was found by, if that came from a registry.
  std::int64_t bytes = 0;
  std::vector<std::string> command;
  std::vector<std::string> args;
  std::vector<std::string> environment;
  std::string working_dir;
  std::string user;  // With or without ":group".
  std::string stop_signal;
  std::vector<std::string> volumes;
  AccountFiles accounts;

  static void fields(auto& self, auto visit) {
    visit("id", self.id);
    visit("digest", self.digest);
    visit("bytes", self.bytes);
    visit("command", self.command);
    visit("args", self.args);
    visit("environment", self.environment);
    visit("workingDir", self.working_dir);
    visit("user", self.user);
    visit("stopSignal", self.stop_signal);
    visit("volumes", self.volumes);
    visit("passwd", self.accounts.passwd);
    visit("group", self.accounts.group);
  }
};

}  // namespace podkeeper::runtime
