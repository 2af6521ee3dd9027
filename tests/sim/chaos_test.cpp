// Seeded stories of a cluster that suffers failures, and is then healed. SimulatedWorld holds them to its invariants.
// PODKEEPER_SEED=N replays one, and PODKEEPER_SEEDS=COUNT runs that many from there.
#include <thread>

#include <gmock/gmock.h>

#include "base/os/host.h"
#include "tests/simulator/simulated_cluster.h"
#include "tests/simulator/simulated_world.h"
#include "tests/support/web_server.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;

constexpr int kTroubles = 6;

class Story {
 public:
  // One story in four is about Jobs and daemons, and the others are about StatefulSets; one of those with moves and
  // rolls.
  Story(unsigned seed, bool has_fence)
      : world_{{.seed = seed, .largest_drift = 5}}, has_tasks_{seed / 2 % 4 == 3}, has_maintenance_{seed / 2 % 4 == 2} {
    for (SimulatedMachine& machine : world_.machines()) {
      machine.node().has_fence = has_fence;
      // From a program that stops at once to one that has to be killed.
      machine.node().usual_program.lingers = std::array<Duration, 3>{0s, 2s, kForever}.at(below(3));
      machine.node().program_for = [this](const std::string& pod) -> std::optional<Program> {
        if (!pod.starts_with("task")) return std::nullopt;
        return Program{.runs_for = world_.time().up_to(20s),
                       .exit_code = pod.starts_with("task-cron") || below(8) > 0 ? 0 : 1};
      };
    }
  }

  // Throws at the first thing that is wrong.
  void add() {
    has_tasks_ ? set_up_tasks() : set_up();
    for (int count = 0; count < kTroubles; ++count) {
      if (has_maintenance_) maintain();
      // Some come in the midst of what the one before set off.
      world_.advance(world_.time().up_to(std::array<Duration, 4>{50ms, 3s, 30s, 45s}.at(below(4))));
      if (below(3) == 0) {
        note("the leader is about to lose its lease");
        world_.coordinator().lose_lease(true);
      }
      below(4) == 0 ? trouble_cluster() : trouble_machine(any_machine());
      if (has_tasks_ && takes_writes()) trouble_tasks();
    }
    world_.advance(world_.time().up_to(45s));
    heal();
  }

  const std::vector<std::string>& log() const { return log_; }
  int leader_changes() { return world_.coordinator().leader_changes(); }
  int moves() const { return world_.moves(); }
  const std::vector<Happening>& history() const { return world_.history(); }

 private:
  int below(int limit) { return world_.time().below(limit); }
  SimulatedMachine& any_machine() { return *std::next(world_.machines().begin(), below(3)); }
  void note(const std::string& what) { log_.push_back(format_duration(world_.time().now()) + " " + what); }
  // Most troubles pass by themselves, some before anything has been moved and some after.
  void after_a_while(const std::string& what, std::function<void()> remedy) {
    world_.time().after(world_.time().up_to(below(2) == 0 ? 25s : 90s), [this, what, remedy = std::move(remedy)] {
      note(what);
      remedy();
    });
  }

  void set_up() {
    const auto member = [](const char* name) {
      return pod(name)
          .metadata("annotations", "{podkeeper/network: pod}")
          .grace(4s)
          .with("resources", "{requests: {cpu: 1500m}}");
    };
    const auto keeper = [&](const char* name) {
      return member(name).with("volumeMounts", "[{name: data, mountPath: /data}]");
    };
    static const std::string kLeased =
        with_failover(keeper("db").in_set("StatefulSet", 2, with_claim("shared")), "20s");
    static const std::array kOthers{
        keeper("log").in_set("StatefulSet", 1, with_claim("shared", "podManagementPolicy: Parallel")),
        // Its priority gets it back onto its node, whatever has moved there.
        with_failover(
            keeper("log").priority_class("system-cluster-critical").in_set("StatefulSet", 1, with_claim("local")),
            "20s")};
    static const std::string kStateless = member("web").in_set("ReplicaSet", 1);
    for (const std::string& set :
         {kLeased, kOthers.at(has_maintenance_ ? 1 : below(2)), kStateless, service("db"), service("web")})
      world_.apply(set);
    // Until the operator has had an answer.
    world_.advance(45ms);
  }

  void set_up_tasks() {
    const auto member = [](const char* name) { return pod(name).grace(4s); };
    const std::string mode = below(2) == 0 ? "completionMode: Indexed" : "podReplacementPolicy: Failed";
    const std::string limits = below(2) == 0 ? "{maxUnavailable: 2}" : "{maxUnavailable: 0, maxSurge: 1}";
    world_.apply(member("task").in_job("{completions: 12, parallelism: 3, backoffLimit: 99, " + mode + "}"));
    world_.apply(member("task-plain").in_job("{completions: 8, parallelism: 2, backoffLimit: 99}"));
    world_.apply(
        member("task-cron").in_cron_job("* * * * *", "{successfulJobsHistoryLimit: 0, concurrencyPolicy: Replace}"));
    world_.apply(member("daemon").in_daemon_set("{updateStrategy: {rollingUpdate: " + limits + "}}"));
    world_.apply(member("web").in_set("ReplicaSet", 3) + "---\n" + disruption_budget("web", "minAvailable: 2"));
    world_.advance(45ms);
  }

  void restart(const std::string& set) {
    note(set + " restarted");
    json::value change;
    object_at(object_at(object_at(object_at(change, "spec"), "template"), "metadata"), "annotations")["at"] =
        std::to_string(log_.size());
    world_.patch(set, change);
  }

  // The next trouble then falls into one of its steps.
  void maintain() {
    world_.advance(5s);
    if (!takes_writes() || world_.field("pvc/data-log-0", "status.phase") != "Bound") return;
    if (const int choice = below(6); choice == 0) {
      note("the roll is cancelled");
      world_.cancel_roll();
    } else if (choice < 3) {
      note("a roll is asked for: " +
           world_.roll({.moves_volumes = true, .allows_outage = true, .timeout = 2min}).refusal);
    } else {
      const std::string to = any_machine().name();
      note("log-0 is to move to " + to);
      world_.move("data-log-0", to);
    }
    world_.advance(world_.time().up_to(below(2) == 0 ? 8s : 40s));
  }

  void trouble_tasks() {
    if (below(3) == 0) return restart("ds/daemon");
    note("some pods are evicted");
    std::vector<std::string> names;
    for (const auto* listed : world_.coordinator().cluster().list("Pod")) names.push_back(listed->key.name);
    for (const std::string& name : names) {
      if (below(2) == 0) continue;
      const auto answer = serve_operator(world_.coordinator().registry(),
                                         {"POST", "/api/v1/namespaces/default/pods/" + name + "/eviction"});
      require(answer || answer.error().code == 429, name, "could not be evicted");
    }
  }

  void trouble_machine(SimulatedMachine& machine) {
    SimulatedNode& node = machine.node();
    const auto begin = [&](const char* what) { note(machine.name() + ": " + what); };
    const auto until_revived = [&] {
      after_a_while(machine.name() + " is back", [&machine] { revive(machine.node()); });
    };
    switch (below(12)) {
      case 0:
      case 1:
      case 2: {
        const Cut cut =
            std::array<Cut, 5>{{{}, {}, {true, false, false}, {false, true, true}, {false, false, true}}}.at(below(5));
        begin(cut.requests ? "is not heard" : (cut.replies ? "hears nothing" : "has a stale feed"));
        machine.cut(cut);
        return after_a_while(machine.name() + " is reconnected", [&machine] { machine.restore_link(); });
      }
      case 3:
        begin("agent frozen");
        node.freeze_agent();
        return until_revived();
      case 4:
        begin("agent killed");
        node.crash_agent();
        return until_revived();
      case 5:
        begin("power cut");
        node.power_off();
        give_proof_later(machine);
        return until_revived();
      case 6: begin("rebooted"); return node.reboot();
      case 7:
        for (const auto& pod : node.running_pods()) {
          begin((pod.name + " crashes, or its shim does").c_str());
          below(2) == 0 ? node.crash_pod(pod.name) : node.kill_shim(pod.name);
        }
        return;
      case 8:
        begin("syncs fail");
        node.syncs_fail = true;
        return until_revived();
      case 9: return lose_records(machine);
      default:
        if (!node.agent_runs()) return;
        begin("shuts down");
        node.shut_down();
        if (below(2) == 0) return until_revived();
        world_.time().after(world_.time().up_to(12s), [this, &machine] {
          note(machine.name() + " is off");
          machine.node().power_off();
        });
        return until_revived();
    }
  }

  // Its pods are moved while it can write nothing down, and then its agent starts afresh with no network.
  void lose_records(SimulatedMachine& machine) {
    note(machine.name() + ": disk full");
    machine.node().set_disk_full(true);
    for (const auto& pod : machine.view().running_pods()) {
      if (takes_writes() && world_.coordinator().cluster().find_uid(pod.uid) != nullptr)
        world_.remove("pod/" + pod.name);
    }
    after_a_while(machine.name() + " has room, a new agent and no network", [this, &machine] {
      if (is_healed_) return;
      machine.cut();
      machine.node().crash_agent();
      revive(machine.node());
    });
  }

  bool takes_writes() { return world_.coordinator().is_up() && !world_.coordinator().is_disk_full; }

  static void revive(SimulatedNode& node) {
    node.set_disk_full(false);
    node.syncs_fail = false;
    node.thaw_agent();
    if (!node.agent_runs()) node.start_agent();
    node.cancel();
  }

  // The operator tells the truth, and the machine may yet come back without a network.
  void give_proof_later(SimulatedMachine& machine) {
    world_.time().after(20s + world_.time().up_to(10s), [this, &machine] {
      const std::string node = "node/" + machine.name();
      if (is_healed_ || !machine.node().is_off() || !takes_writes() || world_.find(node) == nullptr ||
          world_.find(node)->condition("Ready").status != "Unknown")
        return;
      static const json::value kTaint =
          from_yaml("{spec: {taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute}]}}");
      note(machine.name() + " is declared dead");
      below(2) == 0 ? world_.remove(node) : world_.patch(node, kTaint);
      if (below(2) == 0) machine.cut();
    });
  }

  void trouble_cluster() {
    SimulatedCoordinator& coordinator = world_.coordinator();
    const int choice = below(7);
    if (choice == 6) {
      note("coordinator's disk full");
      coordinator.is_disk_full = true;
      return after_a_while("coordinator has room", [&coordinator] { coordinator.is_disk_full = false; });
    }
    if (choice < 2) {
      note(choice == 0 ? "coordinator killed" : "coordinator paused");
      choice == 0 ? coordinator.kill(below(2) == 0) : coordinator.pause();
      return after_a_while("coordinator is back", [&coordinator] {
        coordinator.start();
        coordinator.resume();
      });
    }
    if (!coordinator.is_up() || has_tasks_) return;
    if (choice < 4) {
      const int replicas = 1 + below(3);
      note("db scaled to " + std::to_string(replicas));
      world_.patch("sts/db", {{"spec", {{"replicas", replicas}}}});
    } else if (choice == 4) {
      restart("sts/db");
    } else if (const std::string name = below(2) == 0 ? "pod/db-0" : "pod/log-0"; world_.find(name) != nullptr) {
      note(name + " deleted");
      world_.remove(name);
    }
  }

  // Remedies and power-offs that are still due may come after the first round.
  void heal() {
    is_healed_ = true;
    note("healing");
    world_.coordinator().lose_lease(false);
    std::string unrest;
    int quiet_rounds = 0;
    for (int round = 0; round < 60 && quiet_rounds < 2; ++round) {
      world_.coordinator().is_disk_full = false;
      world_.coordinator().start();
      world_.coordinator().resume();
      for (SimulatedMachine& machine : world_.machines()) {
        machine.restore_link();
        revive(machine.node());
        const coordinator::StoredObject* node = world_.coordinator().cluster().find_node(machine.name());
        if (node != nullptr && node->spec()["taints"].item_with("key", "node.kubernetes.io/out-of-service"))
          world_.patch("node/" + machine.name(), {{"spec", {{"taints", nullptr}}}});
      }
      world_.advance(7s);
      unrest = world_.unrest();
      quiet_rounds = unrest.empty() ? quiet_rounds + 1 : 0;
    }
    if (!unrest.empty()) throw std::runtime_error{"it never converged: " + unrest};
  }

  SimulatedWorld world_;
  bool has_tasks_;
  bool has_maintenance_;
  std::vector<std::string> log_;
  bool is_healed_ = false;
};

// Empty if all went well.
std::string problem_in(unsigned seed, bool has_fence) {
  Story story{seed, has_fence};
  try {
    story.add();
    return "";
  } catch (const std::runtime_error& error) {
    return "PODKEEPER_SEED=" + std::to_string(seed) + ": " + error.what() + "\n" + join(story.log(), "\n") + "\n" +
           PrintToString(story.history().size() <= 30 ? story.history()
                                                      : std::vector(story.history().end() - 30, story.history().end()));
  }
}

TEST(Chaos, NoStoryBreaksAnInvariantAndEachConvergesOnceHealed) {
  const auto chosen = parse_integer(environment_variable("PODKEEPER_SEED"));
  const std::int64_t first = chosen.value_or(1);
  const std::int64_t count = parse_integer(environment_variable("PODKEEPER_SEEDS")).value_or(chosen ? 1 : 1000);
  // Stories share nothing, so the even and the odd seeds run side by side.
  const auto tell_every_other = [end = first + count](std::int64_t seed) {
    for (int failures = 0; seed < end && failures < 2; seed += 2) {
      const std::string problem = problem_in(seed, true);
      if (!problem.empty()) ADD_FAILURE() << problem;
      failures += problem.empty() ? 0 : 1;
    }
  };
  const std::jthread other_half{tell_every_other, first + 1};
  tell_every_other(first);
}

TEST(Chaos, WithoutTheFenceItFindsTheDoubleCopy) {
  std::string problem;
  for (unsigned seed = 1; seed <= 100 && problem.empty(); ++seed) problem = problem_in(seed, false);
  EXPECT_THAT(problem, ContainsRegex("^PODKEEPER_SEED=[0-9]+: db-[0-9] runs twice"));
}

TEST(Chaos, LeadersChangeAndVolumesMoveAndNodesAreRolledInTheStories) {
  int changes = 0;
  int moves = 0;
  std::int64_t reboots = 0;
  for (unsigned seed = 1; seed <= 20; ++seed) {
    Story story{seed, true};
    story.add();
    changes += story.leader_changes();
    moves += story.moves();
    reboots += std::ranges::count_if(story.history(),
                                     [](const Happening& each) { return each.what.starts_with("reboot of"); });
  }
  EXPECT_GT(changes, 10);
  EXPECT_GT(moves, 2);
  EXPECT_GT(reboots, 2);
}

TEST(Chaos, ASeedAlwaysTellsTheSameStory) {
  const auto history_of = [](unsigned seed) {
    Story story{seed, true};
    story.add();
    return story.history();
  };
  EXPECT_EQ(history_of(7), history_of(7));
  EXPECT_NE(history_of(7), history_of(8));
}

}  // namespace
}  // namespace podkeeper::testing
