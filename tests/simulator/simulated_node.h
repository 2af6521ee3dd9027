#pragma once

#include <map>
#include <memory>
#include <ostream>
#include <random>

#include "agent/node/node.h"
#include "tests/support/pod_builder.h"

namespace podkeeper::testing {

inline constexpr Duration kForever = kLongestPeriod;

// How a simulated container behaves.
struct Program {
  Duration runs_for = kForever;
  int exit_code = 0;
  Duration lingers = 0s;  // After its stop signal.
  Duration hook_takes = 0s;
  bool unkillable = false;
  Duration post_start_takes = 0s;
  int post_start_exit_code = 0;
};

struct Happening {
  Duration time;
  std::string what;

  bool operator==(const Happening&) const = default;
  friend std::ostream& operator<<(std::ostream& out, const Happening& happening) {
    return out << happening.what << " at " << happening.time / 1ms << "ms";
  }
};

inline Happening at(Duration time, std::string what) { return {time, std::move(what)}; }
inline PodBuilder pod(const std::string& name) { return {name, {"simulated"}}; }

// The real Node and the shim's real stop rule, among make-believe processes, a make-believe disk and a clock that
// jumps from one event to the next.
class SimulatedNode {
 public:
  static constexpr agent::Resources kCapacity{4000, std::int64_t{8} << 30U, std::int64_t{100} << 30U};

  struct RunningPod {
    std::string uid;
    std::string name;
    std::int64_t cpu = 0;
    std::string folder;  // Of its first mount.
    std::optional<Ipv4> address;
  };

  explicit SimulatedNode(const std::string& settings = "", std::string name = "");

  void run(const PodBuilder& pod, Program program = {});
  // For "POD/CONTAINER", in place of its pod's program. The timeline then has the container's name before each word.
  void set_program(const std::string& container, Program program) { programs_[container] = program; }
  void set_program_of_running(const std::string& pod, Program program);
  void set_verdict(const std::string& pod, agent::ProbeKind kind, agent::ProbeResult::Verdict verdict) {
    verdicts_[{pod, kind}] = verdict;
  }
  // What the agent's tick does. `usage` is by the pod's name.
  void survey(const agent::Levels& levels, const std::map<std::string, agent::PodUsage>& usage = {});
  void declare(const std::string& yaml);
  void remove(const std::string& name, const std::string& kind = "Pod");
  void shut_down();
  void cancel();
  void advance(Duration duration);

  void crash_agent();
  void start_agent();
  void freeze_agent() { is_frozen_ = node_ != nullptr; }
  void thaw_agent();
  // Until an agent is started.
  void power_off();
  void crash_pod(const std::string& name);
  void kill_shim(const std::string& name);
  void reboot();
  void soft_reboot();
  void set_disk_full(bool full) { disk_full_ = full; }
  // From now on each message and write takes a random time, up to this.
  void set_latency(Duration longest, unsigned seed);

  // For what connects an agent to a coordinator. An effect waits for a frozen agent, and is lost if there is none.
  void deliver_to_agent(std::function<void()> effect);
  void wake_agent_at(Instant time) { alarm_ = time; }
  agent::Node& node() { return *node_; }
  std::function<void()> on_agent_start;
  std::function<void(const agent::Actions&)> on_step;
  std::function<void(const std::string& pod, const std::string& what)> on_happening;
  Program usual_program;
  // If it gives one for a pod's name, that is the pod's program.
  std::function<std::optional<Program>(const std::string& pod)> program_for;
  agent::ProbeResult::Verdict usual_verdict{};
  bool has_fence = true;
  Duration requests_take{};  // Those that are in flight when a pod leaves its Services.
  bool syncs_fail = false;
  std::set<std::string> registry;  // The full names of its images.
  Duration pull_takes{};

  Moment moment() const { return {now_, WallTime{now_.time_since_epoch()}}; }
  Duration since_boot() const { return now_ - booted_at_; }
  std::optional<Duration> next_event() const;
  bool is_off() const { return is_off_; }
  // As the kernel has it.
  const runtime::NetworkPlan& network() const { return network_; }
  bool is_open() const { return opened_; }
  Duration now() const { return now_ - kEpoch; }
  bool agent_runs() const { return node_ != nullptr; }
  const agent::Node& node() const { return *node_; }
  const agent::Pod& find(const std::string& name) const;
  // A value in the pod's status, by a path like "conditions.0.type".
  std::string status(const std::string& name, const std::string& path) const;
  // "pull", "start", "preStop", "SIGTERM", "SIGKILL" and "exit"; "fenced" for the SIGTERM of a lease that has run out.
  std::vector<Happening> timeline(const std::string& name) const;
  const std::vector<std::pair<std::string, Happening>>& history() const { return history_; }
  std::vector<Duration> probe_times(const std::string& name) { return probe_times_[name]; }
  int volumes_cleared() const { return volumes_cleared_; }
  std::vector<RunningPod> running_pods() const;
  // Its place in the shutdown that is under way, unless it was stopping before that.
  const shutdown::Member* shutdown_member(const std::string& name) const;
  bool has_unsynced_writes(const std::string& uid) const { return unsynced_.contains(uid); }
  int copies_running(const std::string& name) const;
  // Containers that started although an init container before them had not succeeded under their shim.
  const std::vector<std::string>& premature_starts() const { return premature_starts_; }
  int most_copies_ever() const { return most_copies_; }
  // Shims, processes and timers.
  std::vector<std::string> leftovers() const;

 private:
  static constexpr Instant kEpoch{1h};

  struct Process {
    runtime::RunStatus status;
    std::optional<runtime::RunStatus> previous;
    Program program;
  };
  struct Shim {
    std::string pod;
    std::map<std::string, Process> processes;
    std::int64_t cpu = 0;
    std::string folder;
    std::optional<Ipv4> address;
    std::optional<runtime::Lease> lease;
    bool connected = false;

    bool is_running() const;
  };

  // Each queue keeps its order. What is on its way to an agent is lost with that agent.
  void later(const std::string& queue, std::function<void()> effect);
  void to_agent(const std::string& queue, std::function<void()> effect);
  void step_agent();
  void check_records() const;
  void follow_network();
  void perform(const agent::Action& action);
  void start_process(const std::string& uid, Shim& shim, const runtime::StartRequest& request);
  void stop_process(const std::string& uid, Shim& shim, const std::string& name, const agent::StopContainer& request);
  void pull(const agent::Pod& pod, const agent::ImageRequest& image_request);
  void run_probe(const agent::Pod& pod, const agent::RunProbe& probe);
  void renew(const std::string& uid, Shim& shim, const runtime::Lease& lease);
  void enforce_lease(const std::string& uid);
  void greet(const std::string& uid);
  void to_shim(const std::string& uid, std::function<void(Shim&)> request);
  void end_shim(const std::string& uid);
  void run_process(const std::string& uid, const std::string& container);
  std::optional<Instant> next_change(const std::string& pod, Process& process);
  void note(const std::string& pod, const std::string& container, const std::string& what);

  agent::Settings settings_;
  std::string name_;
  Instant now_ = kEpoch;
  Instant booted_at_;
  std::optional<Instant> alarm_;
  std::vector<std::function<void()>> while_frozen_;
  std::set<std::string> unsynced_;
  int boot_ = 0;
  int soft_reboots_ = 0;
  int agent_number_ = 0;
  int uids_ = 0;
  std::unique_ptr<agent::Node> node_;
  runtime::NetworkPlan network_;
  std::int64_t planned_revision_ = -1;
  bool opened_ = false;
  bool is_frozen_ = false;
  bool is_off_ = false;
  std::map<manifests::ObjectKey, agent::Declaration> directory_;
  std::map<std::string, Program> programs_;
  std::map<std::string, Shim> shims_;
  std::map<std::string, json::value> stored_pods_;
  std::map<std::string, std::pair<std::int64_t, agent::PodRecord>> requested_records_;  // With their revisions.
  std::string stored_report_;
  std::optional<shutdown::BootRecord> stored_boot_;
  shutdown::BootRecord boot_record_;
  bool disk_full_ = false;
  Duration latency_{};
  std::mt19937 random_;
  std::multimap<Instant, std::function<void()>> future_;
  std::map<std::string, Instant> queue_ends_;
  std::vector<std::pair<std::string, Happening>> history_;
  std::map<std::pair<std::string, agent::ProbeKind>, agent::ProbeResult::Verdict> verdicts_;
  std::map<std::string, std::vector<Duration>> probe_times_;
  std::vector<std::string> premature_starts_;
  int volumes_cleared_ = 0;
  int most_copies_ = 0;
};

}  // namespace podkeeper::testing
