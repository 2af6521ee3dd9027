#pragma once

#include <string>
#include <vector>

#include "tests/support/real_node.h"

namespace podkeeper::testing {

struct Figure {
  std::string what;
  double value = 0;
  std::string unit;
  double floor = 0;
  std::string floor_name;
  double limit = 0;  // The target, in the figure's unit.
};
using Figures = std::vector<Figure>;

Figures measure_start();
Figures measure_shutdown();
Figures measure_idle();
Figures measure_probes();
Figures measure_validation();
Figures measure_cluster();
Figures measure_hand_over();
Figures measure_move();
Figures measure_roll();
Figures measure_scale();
Figures measure_sets();
Figures measure_endpoints();
Figures measure_network();
Figures measure_wireguard();
Figures measure_images();
Figures measure_etcd();
Figures measure_crowd();
Figures measure_jobs();
Figures measure_lifecycles();
Figures measure_peers();
// Only inside the guest.
json::object run_contest(std::string_view contender);

inline constexpr int kSimulatedNodes = 10;
// A ReplicaSet of 500.
json::value set_to_bind(const std::string& name);
// On a new cluster; in milliseconds.
double bind_replicas(const std::string& settings);

// The C library's quickest way. Returns the pid.
int spawn_bare(Argv argv);
// From a manifest's arrival to its program's first instruction; in milliseconds.
double time_drop(const RealNode& node, const PodBuilder& pod);
// One durable write of a record's size, then a bare spawn.
double start_floor(const RealNode& node, const std::string& name);
// Shuts down a node that has one tier, and takes about that long; in milliseconds.
double worst_kill_lateness(const RealNode& node, Duration longest_grace);
// A figure of smaps_rollup, summed.
double kibibytes(const std::vector<int>& pids, const std::string& key);
// Of all its threads.
Duration cpu_time(int pid);

inline double in_millis(Duration duration) { return in_seconds(duration) * 1000; }
double median(std::vector<double> samples);
// Lets the disk and the processors fall quiet. Nothing is being waited for.
void rest(Duration duration);
// /var/tmp, since /tmp may be in memory, where a durable write costs nothing.
inline constexpr const char* kOnDisk = "/var/tmp";

inline std::string pod_name(int number) { return "p" + std::to_string(number); }

}  // namespace podkeeper::testing
