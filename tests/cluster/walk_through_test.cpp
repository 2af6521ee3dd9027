// Runs the commands of docs/cluster.md on three machines, each a network namespace. Their /etc/podkeeper is a folder of
// the test's, and it stands in for systemctl.
#include <regex>

#include <fmt/core.h>

#include "tests/cluster/fixture.h"

namespace podkeeper::testing {
namespace {

class WalkThrough : public MachineTest {
 protected:
  static Argv on(const std::string& machine, Argv argv) {
    argv.insert(argv.begin(), {"nsenter", "--net=/run/netns/" + machine});
    return argv;
  }

  void restart(const std::string& machine) {
    RealNode& own = node(machine);
    coordinators_.erase(machine);
    Process& coordinator = coordinators_.try_emplace(machine, on(machine, own.command({"coordinator"}))).first->second;
    await("the coordinator", [&] { return coordinator.has_exited() || own.cli({"get", "nodes"}).code == 0; });
    own.launch(on(machine, own.command({"agent", "--manifests", own.manifests()})));
  }

  std::string type_on(const std::string& machine, std::string script) {
    RealNode& own = node(machine);
    script = std::regex_replace(script, std::regex{"/etc/podkeeper/"}, own.path("").native());
    script = std::regex_replace(script, std::regex{"TOKEN"}, token_);
    const std::string preamble = fmt::format("cd {}; export HOME=$PWD PATH={}:$PATH; podkeeper() {{ {} \"$@\"; }}\n",
                                             own.path("").native(), build_dir().native(), join(own.command({}), " "));
    const Finished finished = run(on(machine, {"bash", "-ec", preamble + script}));
    if (finished.code != 0) throw std::runtime_error{script + finished.err};
    if (finished.out.starts_with("pk1.")) token_ = trim(finished.out);
    return finished.out;
  }

  std::string follow(const std::string& machine, const std::string& block) {
    const std::string_view restarting = "systemctl restart podkeeper\n";
    const auto place = block.find(restarting);
    if (place == std::string::npos) return type_on(machine, block);
    type_on(machine, block.substr(0, place));
    restart(machine);
    return type_on(machine, block.substr(place + restarting.size()));
  }

 private:
  std::map<std::string, Process> coordinators_;
  std::string token_;
};

TEST_F(WalkThrough, WorksAsWritten) {
  if (!path_exists(build_dir() / "kubectl")) GTEST_SKIP() << "needs kubectl 1.34; see ./dev test";
  cluster.emplace();
  shell(R"(ip link add switch up type bridge
    for n in 1 2 3; do
      ip netns add vm$n; ip link add port$n up master switch type veth peer eth0 netns vm$n
      ip -n vm$n addr add 10.0.0.$n/24 dev eth0; ip -n vm$n link set eth0 up; ip -n vm$n link set lo up
    done)");
  for (const char* machine : {"vm1", "vm2", "vm3"}) restart(machine);

  const std::string page = must(read_file(source_dir() / "docs/cluster.md"));
  const std::regex block{R"(```sh\n# On (.*)\n([^`]*)```\n(\n```\n([^`]*)```)?)"};
  int shown = 0;
  for (std::sregex_iterator match{page.begin(), page.end(), block}; match != std::sregex_iterator{}; ++match) {
    const std::string machines = (*match)[1];
    for (const std::string_view word : words(machines)) {
      const std::string output = word.starts_with("vm") ? follow(std::string{word}, (*match)[2]) : "";
      if (!(*match)[4].matched) continue;
      EXPECT_THAT(output, EndsWith((*match)[4].str()));
      ++shown;
    }
  }
  EXPECT_EQ(shown, 2);
  EXPECT_THAT(node("vm1").output({"get", "nodes", "-o", "wide"}), ContainsRegex("vm3 +Ready .* 10.0.0.3"));
}

}  // namespace
}  // namespace podkeeper::testing
