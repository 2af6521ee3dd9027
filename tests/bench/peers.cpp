// Holds the contest in a guest, with a boot and a real power-off for each contender.
#include <iostream>
#include <map>

#include "cli/output/terminal.h"
#include "tests/bench/bench.h"
#include "tests/bench/chart.h"
#include "tests/bench/contenders.h"
#include "tests/support/guest.h"

namespace podkeeper::testing {
namespace {

struct Measure {
  const char* key;
  const char* title;
  const char* unit;
  double times_the_kubelet = 0;  // How many times better podkeeper is to be.
  double times_systemd = 0;
};

constexpr std::array<Measure, 8> kMeasures{{{"start", "Manifest to first instruction", "ms", 100, 5},
                                            {"together", "10 at once", "ms"},
                                            {"restart", "Crash to restart", "ms", 100},
                                            {"gap", "Between shutdown tiers", "ms", 25, 1},
                                            {"lateness", "SIGKILL lateness", "ms"},
                                            {"cpu", "Idle CPU, 20 pods", "%"},
                                            {"idle", "Idle memory, RSS", "MiB", 10},
                                            {"pod", "Memory a pod, PSS", "KiB", 30}}};

// As `docker save` would write it. Without a command it only waits, which is all that the kubelet's sandbox needs.
void build_image(const TempDir& folder) {
  shell("cd " + folder.path().native() + "; mkdir root; cp " + built("puppet") + R"( root
    umoci init --layout layout; umoci new --image layout:1; umoci insert --image layout:1 root /
    umoci config --image layout:1 --config.entrypoint /puppet --config.cmd /dev/null --config.cmd pause
    skopeo copy oci:layout:1 docker-archive:puppet.tar:example.test/puppet:1)");
}

double tier_gap(const Journal& journal) {
  std::vector<double> gaps;
  for (int tier = 1; tier < kContestTiers; ++tier)
    gaps.push_back(
        journal.seconds_between(Job::of_tier(tier).name + " exit", Job::of_tier(tier + 1).name + " SIGTERM"));
  if (std::ranges::min(gaps) < 0) throw std::runtime_error{"the tiers stopped out of order"};
  return median(gaps) * 1000;
}

json::object enter(Guest& guest, const std::string& contender) {
  std::cerr << "  " << contender << '\n';
  const std::string journal = kContestJournal;
  json::object figures =
      must(parse_json(guest.sh("rm -f " + journal + "; bench --contest '" + contender +
                               "' || { journalctl -n 40 -u podkeeper -u kubelet -u containerd; exit 1; }")))
          .as_object();
  guest.go_down_and_boot("systemctl poweroff");
  figures["gap"] = tier_gap(Journal{guest.sh("cat " + journal)});
  std::cerr << "    " << to_text(figures) << '\n';
  return figures;
}

void show(const std::vector<Panel>& panels) {
  const std::vector<std::string> series{kContenders.begin(), kContenders.end()};
  cli::Table table;
  std::vector<cli::Cell> row{"FIGURE"};
  row.insert(row.end(), series.begin(), series.end());
  table.add(row);
  for (const Panel& panel : panels) {
    row = {panel.title};
    for (const double value : panel.values) row.emplace_back(format_amount(value, panel.unit));
    table.add(row);
  }
  write_text(build_dir() / "peers.svg", draw_chart(series, panels));
  cli::print(table.take() + "The chart is in build/peers.svg.\n\n");
}

}  // namespace

Figures measure_peers() {
  const Path kubelet = build_dir() / "kubelet/kubelet";
  if (!path_exists(kubelet)) throw std::runtime_error{"the kubelet comes from conda-forge; install micromamba"};
  const TempDir folder;
  build_image(folder);
  const Path tools = build_dir() / "servers/usr/bin";
  Guest guest{{.machine = {"-m", "2048", "-icount", "shift=0"},
               .programs = {built("bench"), kubelet, folder / "puppet.tar", tools / "containerd", tools / "ctr",
                            tools / "containerd-shim-runc-v2"},
               .timeout = 40min}};
  // The kubelet runs without a control plane, and so does the agent.
  guest.sh("systemctl disable --now podkeeper podkeeper-pods; systemctl mask --now podkeeper-coordinator");
  std::map<std::string, json::object> results;
  for (const char* contender : kContenders) results[contender] = enter(guest, contender);

  std::vector<Panel> panels;
  Figures figures;
  for (const Measure& measure : kMeasures) {
    const auto value = [&](const char* contender) { return results.at(contender).at(measure.key).to_number<double>(); };
    Panel& panel = panels.emplace_back(measure.title, measure.unit);
    std::ranges::transform(kContenders, std::back_inserter(panel.values), value);
    for (const auto& [peer, times] :
         {std::pair{"kubelet", measure.times_the_kubelet}, std::pair{"systemd", measure.times_systemd}}) {
      if (times > 0)
        figures.push_back({measure.title, value("podkeeper"), measure.unit, value(peer), peer, value(peer) / times});
    }
  }
  show(panels);
  return figures;
}

}  // namespace podkeeper::testing
