#pragma once

#include <string>
#include <vector>

#include "tests/support/real_node.h"

namespace podkeeper::testing {

struct Figure {
  std::string what;
  double value;
  std::string unit;
  double floor;
  std::string floor_name;
  double limit;  // The target, in the figure's unit.
};
using Figures = std::vector<Figure>;

Figures measure_start();
Figures measure_shutdown();
Figures measure_idle();
Figures measure_probes();
Figures measure_validation();
Figures measure_cluster();
Figures measure_hand_over();
Figures measure_scale();
Figures measure_network();
Figures measure_images();
Figures measure_etcd();

inline constexpr int kSimulatedNodes = 10;
// A ReplicaSet of 500.
json::value set_to_bind(const std::string& name);
// On a new cluster; in milliseconds.
double bind_replicas(const std::string& settings);

// One durable write of a record's size, then the C library's quickest spawn.
double start_floor(const RealNode& node, const std::string& name);
// A figure of smaps_rollup, summed.
double kibibytes(const std::vector<int>& pids, const std::string& key);

inline double in_millis(Duration duration) { return in_seconds(duration) * 1000; }
double median(std::vector<double> samples);
// Lets the disk and the processors fall quiet. Nothing is being waited for.
void rest(Duration duration);
// /var/tmp, since /tmp may be in memory, where a durable write costs nothing.
inline constexpr const char* kOnDisk = "/var/tmp";

}  // namespace podkeeper::testing
