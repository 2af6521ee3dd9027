// bench [NAME]...: each figure beside its floor from the same run. docs/benchmarks.md has the names and the method.
#include <algorithm>
#include <iostream>
#include <thread>

#include <fmt/core.h>

#include "cli/terminal.h"
#include "tests/bench/bench.h"

namespace podkeeper::testing {

double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples.at(samples.size() / 2);
}

void rest(Duration duration) { std::this_thread::sleep_for(duration); }

namespace {

int run_benchmarks(const std::vector<std::string>& wanted) {
  if (!enter_private_namespaces()) throw std::runtime_error{"the benchmarks need root"};
  cli::Table table;
  table.add({"FIGURE", "MEASURED", "FLOOR", "", "RATIO", "TARGET"});
  int measured = 0;
  int missed = 0;
  for (const auto& [name, measure] :
       {std::pair{"start", &measure_start}, std::pair{"shutdown", &measure_shutdown}, std::pair{"idle", &measure_idle},
        std::pair{"probes", &measure_probes}, std::pair{"validate", &measure_validation},
        std::pair{"cluster", &measure_cluster}, std::pair{"hand-over", &measure_hand_over},
        std::pair{"scale", &measure_scale}, std::pair{"network", &measure_network},
        std::pair{"images", &measure_images}, std::pair{"etcd", &measure_etcd}}) {
    if (!wanted.empty() && std::ranges::count(wanted, name) == 0) continue;
    std::cerr << "Measuring " << name << '\n';
    for (const Figure& figure : measure()) {
      const bool met = figure.value <= figure.limit;
      ++measured;
      missed += met ? 0 : 1;
      const auto amount = [&](double value) { return fmt::format("{:.3g} {}", value, figure.unit); };
      table.add({figure.what, amount(figure.value), amount(figure.floor), figure.floor_name,
                 figure.floor > 0 ? fmt::format("{:.2f}x", figure.value / figure.floor) : "", amount(figure.limit),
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
