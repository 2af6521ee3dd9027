// bench [NAME]...: each figure beside its floor from the same run. docs/benchmarks.md has the names and the method.
#include <algorithm>
#include <iostream>

#include <fmt/core.h>

#include "base/os/host.h"
#include "cli/output/terminal.h"
#include "tests/bench/bench.h"
#include "tests/bench/chart.h"

namespace podkeeper::testing {
namespace {

struct Benchmark {
  std::string_view name;
  Figures (*measure)();
  bool is_long = false;  // It runs only when named.
};

constexpr std::array<Benchmark, 20> kBenchmarks{{{"start", measure_start},
                                                 {"shutdown", measure_shutdown},
                                                 {"idle", measure_idle},
                                                 {"crowd", measure_crowd},
                                                 {"jobs", measure_jobs},
                                                 {"probes", measure_probes},
                                                 {"validate", measure_validation},
                                                 {"cluster", measure_cluster},
                                                 {"hand-over", measure_hand_over},
                                                 {"move", measure_move},
                                                 {"roll", measure_roll},
                                                 {"scale", measure_scale},
                                                 {"sets", measure_sets},
                                                 {"endpoints", measure_endpoints},
                                                 {"network", measure_network},
                                                 {"images", measure_images},
                                                 {"etcd", measure_etcd},
                                                 {"wireguard", measure_wireguard, true},
                                                 {"lifecycles", measure_lifecycles, true},
                                                 {"peers", measure_peers, true}}};

// One that breaks must not take the others' figures with it.
Result<Figures> run_benchmark(const Benchmark& benchmark) try {
  // New ones each time, since a benchmark leaves its hosts' interfaces behind.
  if (!enter_private_namespaces()) return Error{"it needs root"};
  return benchmark.measure();
} catch (const std::exception& error) {
  return Error{error.what()};
}

int run_benchmarks(const std::vector<std::string>& wanted) {
  if (wanted.size() == 2 && wanted[0] == "--contest" && host_name() == "guest") {
    std::cout << to_text(run_contest(wanted[1]));
    return 0;
  }
  cli::Table table;
  table.add({"FIGURE", "MEASURED", "FLOOR", "", "RATIO", "TARGET"});
  int measured = 0;
  int missed = 0;
  for (const Benchmark& benchmark : kBenchmarks) {
    if (wanted.empty() ? benchmark.is_long : std::ranges::count(wanted, benchmark.name) == 0) continue;
    std::cerr << "Measuring " << benchmark.name << '\n';
    ++measured;
    const auto figures = run_benchmark(benchmark);
    if (!figures) {
      std::cerr << "FAILED: " << figures.error().message << '\n';
      ++missed;
      continue;
    }
    for (const Figure& figure : *figures) {
      const bool met = figure.value <= figure.limit;
      missed += met ? 0 : 1;
      const auto amount = [&](double value) { return format_amount(value, figure.unit); };
      table.add({figure.what, amount(figure.value), amount(figure.floor), figure.floor_name,
                 figure.floor > 0 ? fmt::format("{:.3g}x", figure.value / figure.floor) : "", amount(figure.limit),
                 met ? cli::Cell{"met", cli::Colour::kGreen} : cli::Cell{"MISSED", cli::Colour::kRed}});
    }
  }
  if (measured == 0) throw std::runtime_error{"there is no such benchmark"};
  cli::print(table.take());
  return missed == 0 ? 0 : 1;
}

}  // namespace
}  // namespace podkeeper::testing

int main(int argc, char** argv) {
  try {
    return podkeeper::testing::run_benchmarks({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 2;
  }
}
