// What an agent and a shim say to each other. Every request may be repeated, and every report gives whole statuses,
// so a restarted agent takes the same path as one that never stopped.
#pragma once

#include <csignal>

#include "base/ipv4.h"
#include "runtime/protocol/lease.h"
#include "runtime/protocol/run_status.h"
#include "runtime/protocol/sandbox_spec.h"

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
  // For log shippers, unless empty: the container's folder, and the link to the run's file. A shim of release 0.1
  // publishes nothing.
  std::string published_directory;
  std::string published_link;

  static void fields(auto& self, auto visit) {
    visit("directory", self.directory);
    visit("maxFileBytes", self.max_file_bytes);
    visit("maxFiles", self.max_files);
    visit("publishedDirectory", self.published_directory);
    visit("publishedLink", self.published_link);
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

// A pod's volumes. Those that exist already have their files brought up to date.
struct VolumesRequest {
  std::vector<Volume> volumes;
  std::vector<std::string> secrets;  // To be blanked out of all text that the shim reports.

  static void fields(auto& self, auto visit) {
    visit("volumes", self.volumes);
    visit("secrets", self.secrets);
  }
};

struct LeaseRequest {
  Lease lease;
  std::vector<std::string> cgroups;  // Of all the pod's containers.

  static void fields(auto& self, auto visit) {
    visit("lease", self.lease);
    visit("cgroups", self.cgroups);
  }
};

struct PodAddress {
  Ipv4 address;
  std::string host_name;
  std::string network_socket;  // Of podkeeper-network.

  static void fields(auto& self, auto visit) {
    visit("address", self.address);
    visit("hostName", self.host_name);
    visit("keeperSocket", self.network_socket);
  }
};

// Replaces the file overrides of every running container.
struct FileOverridesRequest {
  std::vector<FileOverride> file_overrides;

  static void fields(auto& self, auto visit) { visit("covers", self.file_overrides); }
};

// Asks for a report once the connections that these TCP ports have now are closed.
struct DrainRequest {
  std::vector<int> ports;
  Instant until;

  static void fields(auto& self, auto visit) {
    visit("ports", self.ports);
    visit("until", self.until);
  }
};

struct Sysctl {
  std::string path;  // Within /proc/sys.
  std::string value;

  static void fields(auto& self, auto visit) {
    visit("path", self.path);
    visit("value", self.value);
  }
};

// A container's `stdin`, `stdinOnce` and `tty`.
struct ConsoleOptions {
  bool has_input = false;
  bool input_once = false;
  bool has_terminal = false;

  static void fields(auto& self, auto visit) {
    visit("hasInput", self.has_input);
    visit("inputOnce", self.input_once);
    visit("hasTerminal", self.has_terminal);
  }
};

// Ignored unless the container's last run has finished and has a lower number. One that is still waiting for its
// volumes or its network when another agent attaches is dropped.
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
  VolumesRequest storage;
  SandboxSpec sandbox;
  Credentials credentials;
  Privileges privileges;
  std::optional<HookCommand> post_start;
  std::optional<LeaseRequest> lease;      // Sent here too, so that no container runs without its lease.
  std::optional<PodAddress> network;      // The same for all of a pod. Absent for the host's.
  bool has_own_ipc = false;               // Likewise.
  std::vector<Sysctl> sysctls;            // Likewise. Only those of the two namespaces above.
  bool message_from_log = false;          // If it fails and leaves none.
  std::optional<ConsoleOptions> console;  // A shim of release 0.1 runs the container without it.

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
    visit("storage", self.storage);
    visit("sandbox", self.sandbox);
    visit("credentials", self.credentials);
    visit("privileges", self.privileges);
    visit("postStart", self.post_start);
    visit("lease", self.lease);
    visit("network", self.network);
    visit("hasOwnIpc", self.has_own_ipc);
    visit("sysctls", self.sysctls);
    visit("messageFromLog", self.message_from_log);
    visit("console", self.console);
  }
};

// Only the first one for a run starts the hook; later ones can tighten the times.
struct StopRequest {
  std::string container;
  int run = 0;
  StopTimes times;
  std::optional<HookCommand> pre_stop;
  bool unhealthy = false;

  static void fields(auto& self, auto visit) {
    visit("container", self.container);
    visit("run", self.run);
    visit("times", self.times);
    visit("preStop", self.pre_stop);
    visit("unhealthy", self.unhealthy);
  }
};

// Runs a command as part of a container, until it ends or the connection does. Descriptors that come with the request
// are its standard streams; without them, its output is in the result.
struct ExecRequest {
  std::string container;
  std::vector<std::string> argv;
  bool terminal = false;

  static void fields(auto& self, auto visit) {
    visit("container", self.container);
    visit("argv", self.argv);
    visit("terminal", self.terminal);
  }
};

// Attaches a client to a container's main process. Three pipes come with the request, as for an exec, and the shim
// copies between them and the container's streams. It ends with an ExecResult that has an error or the code 0. A shim
// of release 0.1 answers at once, with neither.
struct ConsoleRequest {
  std::string container;
  bool has_input = false;

  static void fields(auto& self, auto visit) {
    visit("container", self.container);
    visit("hasInput", self.has_input);
  }
};

struct WindowSize {
  std::uint16_t rows = 0;
  std::uint16_t columns = 0;

  static void fields(auto& self, auto visit) {
    visit("rows", self.rows);
    visit("columns", self.columns);
  }
};

// With neither an error nor an exit code, the container ended first.
struct ExecResult {
  std::string error;
  std::optional<int> exit_code;
  std::string output;

  static void fields(auto& self, auto visit) {
    visit("error", self.error);
    visit("exitCode", self.exit_code);
    visit("output", self.output);
  }
};

// A connection begins with `attach`, which makes it the agent's, or with `exec`, `console` or `freeze_until`, which is
// then all that it is for. Any other first request gets an empty ExecResult.
struct ShimRequest {
  bool attach = false;
  std::optional<ExecRequest> exec;
  std::optional<ConsoleRequest> console;
  // Freezes the containers' cgroups, and is answered with the exit code 0. The shim thaws them and closes the
  // connection at that time, when the caller closes it, or when a container is to start or stop.
  std::optional<Instant> freeze_until;
  std::optional<StartRequest> start;
  std::optional<StopRequest> stop;
  std::optional<VolumesRequest> update;
  std::optional<LeaseRequest> renew;
  std::optional<FileOverridesRequest> file_override;
  std::optional<DrainRequest> drain;
  std::optional<WindowSize> window;  // After `console`.
  bool resized = false;              // After `exec`: its terminal has another size.
  bool exit = false;                 // Acknowledges every exit code.

  static void fields(auto& self, auto visit) {
    visit("attach", self.attach);
    visit("exec", self.exec);
    visit("console", self.console);
    visit("freezeUntil", self.freeze_until);
    visit("start", self.start);
    visit("stop", self.stop);
    visit("update", self.update);
    visit("renew", self.renew);
    visit("cover", self.file_override);
    visit("drain", self.drain);
    visit("window", self.window);
    visit("resized", self.resized);
    visit("exit", self.exit);
  }
};

// A start that failed before it had a process, and so is not counted as a run. Without a container, a failed update.
struct MountFailure {
  std::string container;
  std::string message;
  bool is_of_network = false;

  static void fields(auto& self, auto visit) {
    visit("container", self.container);
    visit("message", self.message);
    visit("isOfNetwork", self.is_of_network);
  }
};

// The first on a connection has each container's last two runs, oldest first; later ones have those that changed.
struct ShimReport {
  int version = kShimProtocolVersion;
  std::vector<RunStatus> runs;
  std::vector<MountFailure> mount_failures;
  // Containers that were not started, since the lease ran out or a stop came first.
  std::vector<std::string> fenced_starts;
  std::vector<std::string> log_problems;  // Why a container's log is not published. Each is sent once.
  bool leaving = false;                   // It will start nothing more.
  bool drained = false;
  std::optional<bool> is_frozen;  // In the first report, and at each change.

  static void fields(auto& self, auto visit) {
    visit("version", self.version);
    visit("runs", self.runs);
    visit("mountFailures", self.mount_failures);
    visit("fencedStarts", self.fenced_starts);
    visit("logProblems", self.log_problems);
    visit("leaving", self.leaving);
    visit("drained", self.drained);
    visit("isFrozen", self.is_frozen);
  }
};

}  // namespace podkeeper::runtime
