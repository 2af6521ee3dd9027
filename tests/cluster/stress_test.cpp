// Kills agents, shims and the coordinator at seeded moments, while pods come and go. PODKEEPER_KILLS=COUNT runs for
// longer, and PODKEEPER_SEED=N differently.
#include <sys/syscall.h>

#include <random>
#include <thread>

#include <fmt/core.h>

#include "base/os/host.h"
#include "tests/cluster/fixture.h"

namespace podkeeper::testing {
namespace {

constexpr std::array kNodes{"a", "b"};

std::int64_t setting(const char* name, std::int64_t usual) {
  return parse_integer(environment_variable(name)).value_or(usual);
}

class Stress : public MachineTest {
 protected:
  // Each holds a lock on its name for as long as any of its processes lives.
  PodBuilder pod(const std::string& name) {
    const std::string line = fmt::format("exec 9>{0}/$POD; flock -n 9 || echo $POD >>{0}/twice; sleep 1000 & exec {1}",
                                         locks.path().native(), join(node().puppet("$POD", {"linger=20"}), " "));
    return PodBuilder{name, {"sh", "-c", line}}
        .grace(1s)
        .with("env", "[{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]")
        .with("volumeMounts", "[{name: scratch, mountPath: /run/scratch}]")
        .spec("volumes", "[{name: scratch, emptyDir: {medium: Memory}}]");
  }

  void scale(const std::string& set, std::size_t count) {
    std::ignore = cluster->send(
        api::json_request("PATCH", "/apis/apps/v1/namespaces/default/" + set, {{"spec", {{"replicas", count}}}}));
  }

  void churn() {
    const std::string file = "own" + std::to_string(random() % 3);
    switch (random() % 6) {
      case 0: return scale("replicasets/web", random() % 5);
      case 1: return scale("statefulsets/db", 1 + random() % 3);
      case 2:
        return void(cluster->send({"DELETE", "/api/v1/namespaces/default/pods/db-" + std::to_string(random() % 3)}));
      case 3: return node().write(pod(file).metadata("annotations", "{podkeeper/network: pod}").version(random() % 9));
      case 4: return node().remove(file);
      default:
        const std::string name = "m" + std::to_string(++writes_);
        if (api::document_of(cluster->send(api::json_request("POST", kConfigMaps, from_yaml(config_map(name, "{}"))))))
          acknowledged.push_back(name);
    }
  }

  // Zero if that node has no shim.
  int choose_victim() {
    RealNode& machine = node(kNodes.at(random() % 2));
    const std::vector<int> shims = machine.shim_pids();
    switch (random() % 3) {
      case 0: return cluster->coordinator().pid();
      case 1: return machine.agent().pid();
      default: return shims.empty() ? 0 : shims.at(random() % shims.size());
    }
  }

  bool kill_one_under_churn() {
    const int victim = choose_victim();
    // By a descriptor, since a shim may end meanwhile and its pid become another's.
    const UniqueFd process{static_cast<int>(::syscall(SYS_pidfd_open, victim, 0))};
    bool has_killed = false;
    std::jthread killer{[&, delay = random() % 60'000 * 1us] {
      std::this_thread::sleep_for(delay);
      has_killed = ::syscall(SYS_pidfd_send_signal, process.get(), SIGKILL, nullptr, 0) == 0;
    }};
    for (int count = 0; count < 4; ++count) {
      churn();
      // The delays only pick the moments.
      std::this_thread::sleep_for(random() % 30'000 * 1us);
    }
    killer.join();
    if (victim == cluster->coordinator().pid()) {
      cluster->coordinator().wait();
      cluster->start_coordinator();
    }
    for (const char* name : kNodes) {
      if (victim != node(name).agent().pid()) continue;
      node(name).agent().wait();
      node(name).start_agent();
    }
    return has_killed;
  }

  std::size_t living_puppets() {
    const Journal journal = cluster->journal();
    return std::ranges::count_if(journal.entries(), [](const Journal::Entry& entry) {
      return entry.event.ends_with(" start") && is_running(entry.pid) &&
             read_file(fmt::format("/proc/{}/comm", entry.pid)).value_or("") == "puppet\n";
    });
  }

  // Descriptors, mounts and devices.
  std::vector<std::size_t> holdings() {
    std::vector<std::size_t> counts{split(must(read_file("/proc/self/mountinfo")), '\n').size(),
                                    split(shell("ip -o link show type veth"), '\n').size()};
    for (const int pid : {cluster->coordinator().pid(), node("a").agent().pid(), node("b").agent().pid()})
      counts.push_back(must(list_directory(fmt::format("/proc/{}/fd", pid))).size());
    return counts;
  }

  TempDir locks;
  std::mt19937 random{static_cast<unsigned>(setting("PODKEEPER_SEED", 1))};
  std::vector<std::string> acknowledged;

 private:
  int writes_ = 0;
};

TEST_F(Stress, KillsLeaveNoOrphanSecondCopyLostWriteOrLeak) {
  start("a b", "listen: 127.0.0.1:7443\ncrashLoopBackOff: {maxContainerRestartPeriod: 1s}\n");
  const std::vector<std::size_t> at_rest = holdings();
  cluster->apply(pod("web").in_set("ReplicaSet", 2) + "---\n" + pod("db").in_set("StatefulSet", 3));
  for (std::int64_t left = setting("PODKEEPER_KILLS", 60); left > 0;) left -= kill_one_under_churn() ? 1 : 0;

  for (const char* file : {"own0", "own1", "own2"}) node().remove(file);
  scale("replicasets/web", 3);
  scale("statefulsets/db", 3);
  await("just the six pods to run", [&] {
    const std::string listing = node().output({"get", "pods", "--no-headers"});
    return std::ranges::count(words(listing), "1/1") == 6 && split(trim(listing), '\n').size() == 6 &&
           living_puppets() == 6;
  });
  node().output({"delete", "rs/web", "sts/db"});
  for (const char* name : kNodes) await("the node to clear up", [&] { return node(name).leftovers().empty(); });
  await("all that the pods held to be let go",
        [&] { return std::ranges::equal(holdings(), at_rest, std::less_equal{}); });

  EXPECT_EQ(living_puppets(), 0U);
  EXPECT_EQ(read_file(locks / "twice").value_or(""), "");
  EXPECT_THAT(acknowledged, Not(IsEmpty()));
  for (const std::string& name : acknowledged)
    EXPECT_EQ(must(cluster->send({.path = fmt::format("{}/{}", kConfigMaps, name)})).status, 200) << name;
  RecordProperty("starts", std::ranges::count_if(cluster->journal().events(),
                                                 [](const std::string& event) { return event.ends_with(" start"); }));
}

}  // namespace
}  // namespace podkeeper::testing
