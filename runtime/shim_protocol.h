// What an agent and a shim say to each other. Every request may be repeated, and every report gives whole statuses,
// so a restarted agent takes the same path as one that never stopped.
#pragma once

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "runtime/run_status.h"

namespace podkeeper::runtime {

// Shims outlive upgrades: raise this when a request gains a meaning that an older shim would miss.
inline constexpr int kShimProtocolVersion = 1;

// The shim inherits its listening socket as this descriptor.
inline constexpr int kShimListenerFd = 3;

struct CgroupSetting {
  std::string file;
  std::string value;

  bool operator==(const CgroupSetting&) const = default;

  static void fields(auto& self, auto visit) {
    visit("file", self.file);
    visit("value", self.value);
  }
};

struct LogOptions {
  std::string directory;
  std::int64_t max_file_bytes = 0;
  int max_files = 0;

  static void fields(auto& self, auto visit) {
    visit("directory", self.directory);
    visit("maxFileBytes", self.max_file_bytes);
    visit("maxFiles", self.max_files);
  }
};

// Ignored unless the container's last run has finished and has a lower number.
struct StartRequest {
  std::string container;
  int run = 0;
  std::vector<std::string> argv;
  std::vector<std::string> environment;
  std::string working_dir;
  std::string cgroup;  // Empty: track the process group instead.
  std::vector<CgroupSetting> cgroup_settings;
  LogOptions log;
  int stop_signal = SIGTERM;
  Duration grace{};  // Used only if the shim itself is told to terminate.

  static void fields(auto& self, auto visit) {
    visit("container", self.container);
    visit("run", self.run);
    visit("argv", self.argv);
    visit("environment", self.environment);
    visit("workingDir", self.working_dir);
    visit("cgroup", self.cgroup);
    visit("cgroupSettings", self.cgroup_settings);
    visit("log", self.log);
    visit("stopSignal", self.stop_signal);
    visit("grace", self.grace);
  }
};

struct HookCommand {
  std::vector<std::string> argv;
  // A helper of ours gets this environment, and runs outside the container so that it cannot exhaust its memory.
  std::vector<std::string> helper_environment;

  static void fields(auto& self, auto visit) {
    visit("argv", self.argv);
    visit("helperEnvironment", self.helper_environment);
  }
};

// Only the first one for a run starts the hook; later ones can tighten the times.
struct StopRequest {
  std::string container;
  int run = 0;
  StopTimes times;
  std::optional<HookCommand> pre_stop;

  static void fields(auto& self, auto visit) {
    visit("container", self.container);
    visit("run", self.run);
    visit("times", self.times);
    visit("preStop", self.pre_stop);
  }
};

struct ShimRequest {
  std::optional<StartRequest> start;
  std::optional<StopRequest> stop;
  bool exit = false;  // Acknowledges every exit code.

  static void fields(auto& self, auto visit) {
    visit("start", self.start);
    visit("stop", self.stop);
    visit("exit", self.exit);
  }
};

// The first on a connection has each container's last two runs, oldest first; later ones have those that changed.
struct ShimReport {
  int version = kShimProtocolVersion;
  std::vector<RunStatus> runs;
  bool leaving = false;  // It will start nothing more.

  static void fields(auto& self, auto visit) {
    visit("version", self.version);
    visit("runs", self.runs);
    visit("leaving", self.leaving);
  }
};

}  // namespace podkeeper::runtime
