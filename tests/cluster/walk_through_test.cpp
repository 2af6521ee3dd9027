// Runs the commands of docs/cluster.md and docs/high-availability.md on three machines, each a network namespace. Their
// homes and their /etc are folders of the test's, and it stands in for systemctl, apt-get and scp.
#include <regex>

#include <fmt/core.h>

#include "tests/cluster/fixture.h"
#include "tests/support/real_etcd.h"

namespace podkeeper::testing {
namespace {

class WalkThrough : public MachineTest {
 protected:
  void SetUp() override {
    if (!path_exists(build_dir() / "kubectl")) GTEST_SKIP() << "needs kubectl 1.34; see ./dev test";
    MachineTest::SetUp();
    if (IsSkipped()) return;
    cluster.emplace();
    shell(R"(ip link add switch up type bridge
      for n in 1 2 3; do
        ip netns add vm$n; ip link add port$n up master switch type veth peer eth0 netns vm$n
        ip -n vm$n addr add 10.0.0.$n/24 dev eth0; ip -n vm$n link set eth0 up; ip -n vm$n link set lo up
      done)");
    for (const char* machine : {"vm1", "vm2", "vm3"}) systemctl(machine, "restart podkeeper");
  }

  // Returns how many outputs it shows.
  int follow_page(const std::string& name) {
    const std::string page = must(read_file(source_dir() / "docs" / name));
    const std::regex block{R"(```sh\n# On (.*)\n([^`]*)```\n(\n```\n([^`]*)```)?)"};
    int shown = 0;
    for (std::sregex_iterator match{page.begin(), page.end(), block}; match != std::sregex_iterator{}; ++match) {
      const std::string machines = (*match)[1];
      for (const std::string_view word : words(machines)) {
        const std::string output = word.starts_with("vm") ? follow(std::string{word.substr(0, 3)}, (*match)[2]) : "";
        if (!(*match)[4].matched) continue;
        EXPECT_THAT(output, EndsWith((*match)[4].str()));
        ++shown;
      }
    }
    return shown;
  }

 private:
  void systemctl(const std::string& machine, const std::string& command) {
    RealNode& own = node(machine);
    if (command == "restart --no-block etcd") {
      const std::string line = fmt::format("set -a; . {}; exec {}", own.path("etc/default/etcd").native(),
                                           (build_dir() / "servers/usr/bin/etcd").native());
      etcd_.try_emplace(machine, in_network(machine, {"sh", "-c", line}));
      const auto serves = [](const auto& member) {
        return member.second.err().find("serving client") != std::string::npos;
      };
      return await("etcd", [&] { return etcd_.size() < 3 || std::ranges::all_of(etcd_, serves); });
    }
    if (const auto running = coordinators_.extract(machine); running && !running.mapped().has_exited()) {
      running.mapped().signal(SIGTERM);
      running.mapped().wait();
    }
    if (command == "stop podkeeper-coordinator") return;
    ASSERT_EQ(command, "restart podkeeper");
    Process& coordinator =
        coordinators_.try_emplace(machine, in_network(machine, own.command({"coordinator"}))).first->second;
    await("the coordinator", [&] { return coordinator.has_exited() || own.cli({"get", "nodes"}).code == 0; });
    own.launch(in_network(machine, own.command({"agent", "--manifests", own.manifests()})));
  }

  std::string type_on(const std::string& machine, std::string script) {
    RealNode& own = node(machine);
    const std::string home = own.path("");
    for (const auto& [written, meant] :
         std::vector<std::array<std::string, 2>>{{"/etc/podkeeper/", home},
                                                 {"/etc/(default/etcd|etcd)|/var/lib/etcd", home + "$&"},
                                                 {"-o etcd", ""},
                                                 {"TOKEN", token_},
                                                 {"ADDRESS", "10.0.0." + machine.substr(2)}})
      script = std::regex_replace(script, std::regex{written}, meant);
    const std::string preamble = fmt::format(
        R"(cd {}; export HOME=$PWD PATH={}:$PATH; podkeeper() {{ {} "$@"; }}
        apt-get() {{ mkdir -p etc/default; }}
        scp() {{ case ${{!#}} in *2:) to={} ;; *3:) to={} ;; esac; cp "${{@:1:$#-1}}" "$to"; }}
        )",
        home, build_dir().native(), join(own.command({}), " "), node("vm2").path("").native(),
        node("vm3").path("").native());
    const Finished finished = run(in_network(machine, {"bash", "-ec", preamble + script}));
    if (finished.code != 0) throw std::runtime_error{script + finished.err};
    if (finished.out.starts_with("pk1.")) token_ = trim(finished.out);
    return finished.out;
  }

  std::string follow(const std::string& machine, const std::string& block) {
    std::smatch command;
    if (!std::regex_search(block, command, std::regex{"systemctl (.*)\n"})) return type_on(machine, block);
    type_on(machine, command.prefix());
    systemctl(machine, command[1]);
    return follow(machine, command.suffix());
  }

  std::map<std::string, Process> coordinators_;
  std::map<std::string, Process> etcd_;
  std::string token_;
};

TEST_F(WalkThrough, WorksAsWritten) {
  EXPECT_EQ(follow_page("cluster.md"), 2);
  EXPECT_THAT(node("vm1").output({"get", "nodes", "-o", "wide"}), ContainsRegex("vm3 +Ready .* 10.0.0.3"));

  EXPECT_EQ(follow_page("high-availability.md"), 1);
  EXPECT_THAT(node("vm3").output({"get", "leases", "-n", "kube-system"}), ContainsRegex("10.0.0.[23]:7443"));
}

}  // namespace
}  // namespace podkeeper::testing
